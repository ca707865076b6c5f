// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Why a WR is refused. It is found under the queue's lock, and reported after that is dropped. */
#ifndef MANA_QP_REFUSAL_H
#define MANA_QP_REFUSAL_H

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
	MANA_REFUSE_INLINE_READ,
	MANA_REFUSE_INLINE_LENGTH,
	MANA_REFUSE_NO_BUILDER,
	MANA_REFUSE_UD_OPCODE,
	MANA_REFUSE_UD_AH,
	MANA_REFUSE_UD_AH_PORT,
	MANA_REFUSE_RAW,

	MANA_REFUSE_RECV_STATE,
	MANA_REFUSE_RECV_HAS_SRQ,
	MANA_REFUSE_RECV_FULL,
	MANA_REFUSE_RECV_SGES,
	MANA_REFUSE_RECV_LENGTH,

	MANA_REFUSE_SRQ_FULL,
	MANA_REFUSE_SRQ_SGES,
	MANA_REFUSE_SRQ_MEMORY,
	MANA_REFUSE_SRQ_MAX_BYTES,
	MANA_REFUSE_SRQ_KEY,
	MANA_REFUSE_SRQ_NO_ROOM,
};

/* These log the refusal, and return its errno. */
int mana_refuse_send(struct ibv_qp *qp, enum mana_refusal refusal);
int mana_refuse_recv(struct ibv_qp *qp, enum mana_refusal refusal);
int mana_refuse_srq_recv(struct ibv_srq *srq, enum mana_refusal refusal);

#endif
