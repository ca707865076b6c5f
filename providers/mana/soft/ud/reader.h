// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Reading the socket of a UD QP. */
#ifndef MANA_SOFT_UD_READER_H
#define MANA_SOFT_UD_READER_H

#include "soft/ud/qp.h"

/* These need the receiver's lock. */
int mana_ud_start_reading(struct mana_ud_qp *ud);
void mana_ud_stop_reading(struct mana_ud_qp *ud);
void mana_ud_enter_error(struct mana_ud_qp *ud);

#endif
