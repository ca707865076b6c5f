// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Looks for error CQEs that nobody polls. Everything here needs the control lock. */
#ifndef MANA_QP_CONTROL_ERROR_SCAN_H
#define MANA_QP_CONTROL_ERROR_SCAN_H

#include "qp/data/qp.h"

void mana_error_scan_qp(struct mana_qp *qp);

/* Has the context's thread scan now and then, for as long as there is a QP to scan. */
void mana_error_scan_start(struct mana_context *ctx);

#endif
