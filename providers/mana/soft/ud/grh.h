// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The GRH that starts every UD receive buffer. */
#ifndef MANA_SOFT_UD_GRH_H
#define MANA_SOFT_UD_GRH_H

#include <infiniband/verbs.h>

#include "soft/ud/header.h"
#include "soft/ud/socket.h"

void mana_ud_grh_write(struct ibv_grh *grh, const struct mana_ud_path *path,
		       const struct mana_ud_header *header);
uint8_t mana_ud_service_level(const struct mana_ud_path *path);

#endif
