// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The errno and the words for each refusal of a WR. */
#include "qp/refusal.h"

#include <stdio.h>

#include "base/util.h"
#include "libibverbs/log.h"

static const struct {
	int err;
	bool is_limit; /* Of ours or the adapter's, and no mistake of the program's. */
	const char *why;
} refusals[] = {
	[MANA_REFUSE_STATE] = { EINVAL, false, "the QP is not in RTS or ERR" },
	[MANA_REFUSE_OPCODE] = { EINVAL, false, "this QP cannot do that opcode" },
	[MANA_REFUSE_ATOMIC] = { EINVAL, true,
				 "the adapter has no atomic opcodes; do without them" },
	[MANA_REFUSE_INVALIDATE] = { EINVAL, true,
				     "only an RC QP with extended WQEs can invalidate a key" },
	[MANA_REFUSE_BIND] = { EOPNOTSUPP, true,
			       "no known WQE binds a memory window; register an MR instead" },
	[MANA_REFUSE_FLUSH] = { EOPNOTSUPP, true, "the adapter has no FLUSH; use a READ instead" },
	[MANA_REFUSE_FLAGS] = { EINVAL, false, "unknown send flag" },
	[MANA_REFUSE_FULL] = { ENOMEM, false, "the send queue is full" },
	[MANA_REFUSE_PACKETS] = { ENOMEM, true,
				  "2^23 packets are outstanding; poll first, or raise the MTU" },
	[MANA_REFUSE_SGES] = { EINVAL, false, "more SGEs than max_send_sge" },
	[MANA_REFUSE_READ_SGES] = { EINVAL, false, "more SGEs than max_sge_rd" },
	[MANA_REFUSE_LONG_SEND] = { EINVAL, true,
				    "a SEND has at most 16 MiB; use a WRITE or READ" },
	[MANA_REFUSE_LONG_RDMA] = { EINVAL, true,
				    "a WRITE or READ has at most 1 GiB; post it in parts" },
	[MANA_REFUSE_LONG_IMMEDIATE] = { EINVAL, true,
					 "a WRITE with immediate is longer than max_msg_sz, by default 16 MiB; set MANA_MAX_MESSAGE=1G if its receiver can do without byte_len" },
	[MANA_REFUSE_LONG_UC_IMMEDIATE] = { EINVAL, true,
					    "on UC a WRITE with immediate has at most 16 MiB; use RC" },
	[MANA_REFUSE_INLINE_READ] = { EINVAL, false, "a READ cannot be inline" },
	[MANA_REFUSE_INLINE_LENGTH] = { EINVAL, false, "the data is longer than max_inline_data" },
	[MANA_REFUSE_NO_BUILDER] = { EINVAL, false, "a data setter follows no builder" },
	[MANA_REFUSE_UD_OPCODE] = { EINVAL, false, "UD has only SEND and SEND_WITH_IMM" },
	[MANA_REFUSE_UD_AH] = { EINVAL, false, "it needs an AH of the QP's PD" },
	[MANA_REFUSE_UD_AH_PORT] = { EINVAL, false, "its AH is for another port" },
	[MANA_REFUSE_RAW] = { EOPNOTSUPP, true, "raw packet queues are driven through manadv" },

	[MANA_REFUSE_RECV_STATE] = { EINVAL, false, "the QP is in RESET" },
	[MANA_REFUSE_RECV_HAS_SRQ] = { EINVAL, false, "the QP takes its receives from an SRQ" },
	[MANA_REFUSE_RECV_FULL] = { ENOMEM, false, "the receive queue is full" },
	[MANA_REFUSE_RECV_SGES] = { EINVAL, false, "more SGEs than max_recv_sge" },
	[MANA_REFUSE_RECV_LENGTH] = { EINVAL, false, "the lengths add up to 4 GiB or more" },

	[MANA_REFUSE_SRQ_FULL] = { ENOMEM, false, "it is full" },
	[MANA_REFUSE_SRQ_SGES] = { EINVAL, false, "more SGEs than max_sge" },
	[MANA_REFUSE_SRQ_MEMORY] = { EINVAL, true,
				     "the CPU cannot copy to a dma-buf or to device memory; post such buffers to a QP's own receive queue" },
	[MANA_REFUSE_SRQ_MAX_BYTES] = { EINVAL, true,
					"the buffer is larger than MANA_SRQ_MAX_BYTES, which may be up to 16M" },
	[MANA_REFUSE_SRQ_KEY] = { EINVAL, true,
				  "an SGE must lie within an MR of the SRQ's PD that has IBV_ACCESS_LOCAL_WRITE; a WR that needs no buffer may have no SGE" },
	[MANA_REFUSE_SRQ_NO_ROOM] = { ENOMEM, false,
				      "no memory for the WR, or for private buffers of its size" },
};

static int refuse(struct ibv_context *ibv, const char *verb, enum mana_refusal refusal)
{
	static atomic_bool told[ARRAY_SIZE(refusals)];
	bool by_default = refusals[refusal].is_limit && !atomic_exchange(&told[refusal], true);

	verbs_log_line(ibv, VERBS_LOG_WARN, by_default, by_default ? 0 : refusals[refusal].err,
		       "%s: %s", verb, refusals[refusal].why);
	return errno = refusals[refusal].err;
}

static int refuse_on_qp(struct ibv_qp *qp, const char *kind, enum mana_refusal refusal)
{
	char verb[sizeof("post receive on QP 4294967295")];

	snprintf(verb, sizeof(verb), "post %s on QP %u", kind, qp->qp_num);
	return refuse(qp->context, verb, refusal);
}

int mana_refuse_send(struct ibv_qp *qp, enum mana_refusal refusal)
{
	return refuse_on_qp(qp, "send", refusal);
}

int mana_refuse_recv(struct ibv_qp *qp, enum mana_refusal refusal)
{
	return refuse_on_qp(qp, "receive", refusal);
}

int mana_refuse_srq_recv(struct ibv_srq *srq, enum mana_refusal refusal)
{
	return refuse(srq->context, "post to SRQ", refusal);
}
