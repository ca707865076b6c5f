// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The context's thread, and the descriptors that it waits on. */
#ifndef MANA_THREAD_H
#define MANA_THREAD_H

#include "core/context.h"

int mana_thread_start(struct mana_context *ctx);
void mana_thread_stop(struct mana_context *ctx);

/* For a forked child, which has the descriptors but not the thread. */
void mana_thread_close_inherited(struct mana_context *ctx);

void mana_async_event_was_read(struct ibv_context *ibv, struct ibv_async_event *event);

#endif
