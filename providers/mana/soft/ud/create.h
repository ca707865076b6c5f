// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Makes UD QPs. */
#ifndef MANA_SOFT_UD_CREATE_H
#define MANA_SOFT_UD_CREATE_H

#include "qp/qp.h"

/* UCX asks for 4,096 receives whatever max_qp_wr says, and no ring of the adapter limits us. */
#define MANA_UD_MAX_WR 65536

extern const struct mana_qp_ops mana_ud_ops;

#endif
