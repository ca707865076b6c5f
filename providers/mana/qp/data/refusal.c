// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The errno and the words for each refusal of a send. */
#include "qp/data/refusal.h"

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
	[MANA_REFUSE_NO_MEMORY] = { ENOMEM, false, "no memory to split a WR" },
	[MANA_REFUSE_INLINE_READ] = { EINVAL, false, "a READ cannot be inline" },
	[MANA_REFUSE_INLINE_LENGTH] = { EINVAL, false, "the data is longer than max_inline_data" },
	[MANA_REFUSE_NO_BUILDER] = { EINVAL, false, "a data setter follows no builder" },
};

int mana_refuse_send(struct ibv_qp *qp, enum mana_refusal refusal)
{
	static atomic_bool told[ARRAY_SIZE(refusals)];
	bool by_default = refusals[refusal].is_limit && !atomic_exchange(&told[refusal], true);

	verbs_log_line(qp->context, VERBS_LOG_WARN, by_default,
		       by_default ? 0 : refusals[refusal].err, "post send on QP %u: %s", qp->qp_num,
		       refusals[refusal].why);
	return errno = refusals[refusal].err;
}
