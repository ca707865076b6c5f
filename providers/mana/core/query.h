// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Device and port queries. */
#ifndef MANA_CORE_QUERY_H
#define MANA_CORE_QUERY_H

#include "core/context.h"

int mana_query_kernel(struct mana_context *ctx);
int mana_query_port(struct ibv_context *ibv, uint8_t port, struct ibv_port_attr *attr);

#endif
