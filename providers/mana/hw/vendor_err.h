// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What the device's error codes mean. */
#ifndef MANA_VENDOR_ERR_H
#define MANA_VENDOR_ERR_H

#include <infiniband/verbs.h>

/* The codes that software also gives. */
enum {
	MANA_ERR_RX_MSG_LEN_OVFL = 0x102,
	MANA_ERR_RX_ATB_SGE_ADDR_RANGE = 0x1c3,
	MANA_ERR_SW_UD_TOO_LONG = 0xffc,
	MANA_ERR_SW_UD_BAD_SGE = 0xffd,
	MANA_ERR_SW_NO_CODE = 0xffe, /* An error CQE whose code is 0. */
	MANA_ERR_SW_FLUSHED = 0xfff,
};

enum ibv_wc_status mana_vendor_err_status(uint32_t vendor_err);

#endif
