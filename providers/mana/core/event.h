// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Async events. Each kind of queue keeps a count, @raised, of the events that name it, because
 * destroying it has to wait until they are acknowledged.
 */
#ifndef MANA_CORE_EVENT_H
#define MANA_CORE_EVENT_H

#include "core/context.h"

/* These two need the control lock. */
void mana_event_raise(struct mana_context *ctx, void *object, uint32_t *raised,
		      enum ibv_event_type type);
void mana_events_recall(struct mana_context *ctx, void *object, uint32_t *raised);

/*
 * Waits until the application has acknowledged the events that it has read. As that may be never,
 * this is a cancellation point: call it with no lock held.
 */
void mana_events_await(pthread_mutex_t *mutex, pthread_cond_t *cond, const uint32_t *acknowledged,
		       uint32_t raised);

#endif
