// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What the provider says that the device can do. */
#ifndef MANA_QUERY_DEVICE_H
#define MANA_QUERY_DEVICE_H

#include "core/context.h"

int mana_query_device_ex(struct ibv_context *ibv, const struct ibv_query_device_ex_input *input,
			 struct ibv_device_attr_ex *attr, size_t attr_bytes);

#endif
