// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Why a WR is refused. It is found under the queue's lock, and reported after that is dropped. */
#ifndef MANA_QP_DATA_REFUSAL_H
#define MANA_QP_DATA_REFUSAL_H

#include <infiniband/verbs.h>

enum mana_refusal {
	MANA_ACCEPTED,
	MANA_REFUSE_STATE,
	MANA_REFUSE_OPCODE,
	MANA_REFUSE_ATOMIC,
	MANA_REFUSE_INVALIDATE,
	MANA_REFUSE_BIND,
	MANA_REFUSE_FLUSH,
	MANA_REFUSE_FLAGS,
	MANA_REFUSE_FULL,
	MANA_REFUSE_PACKETS,
	MANA_REFUSE_SGES,
	MANA_REFUSE_READ_SGES,
	MANA_REFUSE_LONG_SEND,
	MANA_REFUSE_LONG_RDMA,
	MANA_REFUSE_LONG_IMMEDIATE,
	MANA_REFUSE_LONG_UC_IMMEDIATE,
	MANA_REFUSE_NO_MEMORY,
	MANA_REFUSE_INLINE_READ,
	MANA_REFUSE_INLINE_LENGTH,
	MANA_REFUSE_NO_BUILDER,
};

/* Logs the refusal, and returns its errno. */
int mana_refuse_send(struct ibv_qp *qp, enum mana_refusal refusal);

/* A receive has few reasons, so it keeps just the text. Returns @err. */
static inline int mana_note_refusal(const char **refusal, int err, const char *why)
{
	*refusal = why;
	return err;
}

#endif
