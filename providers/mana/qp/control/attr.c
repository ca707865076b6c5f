// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A QP's attributes: checks them, sends them and remembers them. The kernel driver checks nothing
 * and has no query, and what the firmware does with a bad transition is not known.
 */
#include "qp/control/control.h"

#include "libibverbs/newer_flags.h"

#define ADDRESS (IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS)
#define PATH (IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN)
#define RELIABILITY (IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC)
#define RC_ONLY (RELIABILITY | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER)
#define TUNING (IBV_QP_CUR_STATE | IBV_QP_ACCESS_FLAGS | IBV_QP_MIN_RNR_TIMER)
#define UD_ADDRESS (IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY)
#define UD_TUNING (IBV_QP_CUR_STATE | IBV_QP_QKEY)

#define KERNEL_ACCESS                                                                              \
	(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ |               \
	 IBV_ACCESS_REMOTE_ATOMIC | IBV_ACCESS_MW_BIND)
/* Accepted and not passed on: a right to what the adapter never does, and an MR's hints. */
#define IGNORED_ACCESS (VERBS_ACCESS_FLUSH | IBV_ACCESS_OPTIONAL_RANGE)

/* InfiniBand's table, without SQD and alternate paths. RESET and ERR are open from everywhere. */
static const struct transition {
	bool ud;
	enum ibv_qp_state from, to;
	int required, optional;
} transitions[] = {
	{ false, IBV_QPS_RESET, IBV_QPS_INIT, ADDRESS, 0 },
	{ false, IBV_QPS_INIT, IBV_QPS_INIT, 0, ADDRESS },
	{ false, IBV_QPS_INIT, IBV_QPS_RTR, PATH | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
	  IBV_QP_PKEY_INDEX | IBV_QP_ACCESS_FLAGS },
	{ false, IBV_QPS_RTR, IBV_QPS_RTS, IBV_QP_SQ_PSN | RELIABILITY, TUNING },
	{ false, IBV_QPS_RTS, IBV_QPS_RTS, 0, TUNING },

	{ true, IBV_QPS_RESET, IBV_QPS_INIT, UD_ADDRESS, 0 },
	{ true, IBV_QPS_INIT, IBV_QPS_INIT, 0, UD_ADDRESS },
	{ true, IBV_QPS_INIT, IBV_QPS_RTR, 0, IBV_QP_PKEY_INDEX | IBV_QP_QKEY },
	{ true, IBV_QPS_RTR, IBV_QPS_RTS, IBV_QP_SQ_PSN, UD_TUNING },
	{ true, IBV_QPS_RTS, IBV_QPS_RTS, 0, UD_TUNING },
	{ true, IBV_QPS_SQE, IBV_QPS_RTS, 0, UD_TUNING },
};

/* Returns what is wrong with an address, or NULL. */
const char *mana_address_problem(struct mana_context *ctx, const struct ibv_ah_attr *attr)
{
	if (!attr->port_num || attr->port_num > ctx->attr.orig_attr.phys_port_cnt)
		return "the address names no port of this device";
	if (!attr->is_global)
		return "RoCE needs a GRH: set is_global and a GID index";
	return NULL;
}

static const char *mask_problem(struct mana_qp *qp, enum ibv_qp_state from, enum ibv_qp_state to,
				int mask)
{
	static const struct transition bare;
	const struct transition *found = to == IBV_QPS_RESET || to == IBV_QPS_ERR ? &bare : NULL;
	int relevant = qp->ibv.qp_type == IBV_QPT_RC ? ~0 : ~RC_ONLY;
	bool ud = qp->ibv.qp_type == IBV_QPT_UD;

	for (size_t i = 0; i < ARRAY_SIZE(transitions); i++)
		if (transitions[i].ud == ud && transitions[i].from == from &&
		    transitions[i].to == to)
			found = &transitions[i];
	if (!found)
		return "there is no such transition";
	if (found->required & relevant & ~mask)
		return "the mask lacks a required attribute";
	if (mask & ~((found->required | found->optional | IBV_QP_STATE) & relevant))
		return "the mask has an attribute that does not belong";
	return NULL;
}

/* Returns what is wrong with the request, or NULL. */
const char *mana_qp_attr_problem(struct mana_qp *qp, enum ibv_qp_state from, enum ibv_qp_state to,
				 const struct ibv_qp_attr *attr, int mask)
{
	const struct ibv_device_attr *device = &qp->ctx->attr.orig_attr;
	const char *problem = mask_problem(qp, from, to, mask);

#define REJECT(bit, condition, why)                                                                \
	if (!problem && (mask & (bit)) && (condition))                                             \
	problem = (why)

	REJECT(IBV_QP_CUR_STATE, attr->cur_qp_state != from, "cur_qp_state is not the QP's state");
	REJECT(IBV_QP_PORT, !attr->port_num || attr->port_num > device->phys_port_cnt,
	       "there is no such port");
	REJECT(IBV_QP_PKEY_INDEX, attr->pkey_index, "the only pkey_index is 0");
	REJECT(IBV_QP_ACCESS_FLAGS, attr->qp_access_flags & ~(KERNEL_ACCESS | IGNORED_ACCESS),
	       "unknown access flag");
	REJECT(IBV_QP_PATH_MTU, attr->path_mtu < IBV_MTU_256 || attr->path_mtu > IBV_MTU_4096,
	       "path_mtu is no enum ibv_mtu");
	REJECT(IBV_QP_DEST_QPN, attr->dest_qp_num > GDMA_DB_ID, "dest_qp_num exceeds 24 bits");
	REJECT(IBV_QP_MAX_QP_RD_ATOMIC, attr->max_rd_atomic > device->max_qp_init_rd_atom,
	       "max_rd_atomic exceeds max_qp_init_rd_atom");
	REJECT(IBV_QP_MAX_DEST_RD_ATOMIC, attr->max_dest_rd_atomic > device->max_qp_rd_atom,
	       "max_dest_rd_atomic exceeds max_qp_rd_atom");
	REJECT(IBV_QP_MIN_RNR_TIMER, attr->min_rnr_timer > 31, "min_rnr_timer exceeds 31");
	REJECT(IBV_QP_TIMEOUT, attr->timeout > 31, "timeout exceeds 31");
	REJECT(IBV_QP_RETRY_CNT, attr->retry_cnt > 7, "retry_cnt exceeds 7");
	REJECT(IBV_QP_RNR_RETRY, attr->rnr_retry > 7, "rnr_retry exceeds 7");
#undef REJECT

	if (!problem && (mask & IBV_QP_AV))
		problem = mana_address_problem(qp->ctx, &attr->ah_attr);
	return problem;
}

static const char *state_name(enum ibv_qp_state state)
{
	static const char *const names[] = { "RESET", "INIT", "RTR", "RTS", "SQD", "SQE", "ERR" };

	return (size_t)state < ARRAY_SIZE(names) ? names[state] : "an unknown state";
}

int mana_qp_refuse_modify(struct mana_qp *qp, int err, enum ibv_qp_state from, enum ibv_qp_state to,
			  int mask, const char *why)
{
	return verbs_refuse(qp->ibv.context, err, "modify QP %u from %s to %s, mask %#x: %s",
			    qp->ibv.qp_num, state_name(from), state_name(to), mask, why);
}

void mana_qp_attr_merge(struct ibv_qp_attr *kept, const struct ibv_qp_attr *attr, int mask)
{
#define MERGE(bit, field) (kept->field = mask & (bit) ? attr->field : kept->field)
	MERGE(IBV_QP_STATE, qp_state);
	MERGE(IBV_QP_CUR_STATE, cur_qp_state);
	MERGE(IBV_QP_ACCESS_FLAGS, qp_access_flags);
	MERGE(IBV_QP_PORT, port_num);
	MERGE(IBV_QP_QKEY, qkey);
	MERGE(IBV_QP_AV, ah_attr);
	MERGE(IBV_QP_PATH_MTU, path_mtu);
	MERGE(IBV_QP_DEST_QPN, dest_qp_num);
	MERGE(IBV_QP_RQ_PSN, rq_psn);
	MERGE(IBV_QP_SQ_PSN, sq_psn);
	MERGE(IBV_QP_MAX_QP_RD_ATOMIC, max_rd_atomic);
	MERGE(IBV_QP_MAX_DEST_RD_ATOMIC, max_dest_rd_atomic);
	MERGE(IBV_QP_MIN_RNR_TIMER, min_rnr_timer);
	MERGE(IBV_QP_TIMEOUT, timeout);
	MERGE(IBV_QP_RETRY_CNT, retry_cnt);
	MERGE(IBV_QP_RNR_RETRY, rnr_retry);
#undef MERGE
	kept->rq_psn = seq_to_number(seq_from_number(kept->rq_psn));
	kept->sq_psn = seq_to_number(seq_from_number(kept->sq_psn));
}

int mana_qp_kernel_modify(struct mana_qp *qp, const struct ibv_qp_attr *given, int mask)
{
	struct ibv_qp_attr attr = { 0 };
	const struct ibv_ah_attr *ah = &attr.ah_attr;
	struct ib_uverbs_modify_qp req;

	mana_qp_attr_merge(&attr, given, mask);
	req = (struct ib_uverbs_modify_qp){
		.dest = { .flow_label = ah->grh.flow_label,
			  .dlid = ah->dlid,
			  .sgid_index = ah->grh.sgid_index,
			  .hop_limit = ah->grh.hop_limit,
			  .traffic_class = ah->grh.traffic_class,
			  .sl = ah->sl,
			  .static_rate = ah->static_rate,
			  .is_global = ah->is_global,
			  .port_num = ah->port_num },
		.qp_handle = qp->ibv.handle,
		.attr_mask = mask,
		.rq_psn = attr.rq_psn,
		.sq_psn = attr.sq_psn,
		.dest_qp_num = attr.dest_qp_num,
		.qp_access_flags = attr.qp_access_flags & KERNEL_ACCESS,
		.qp_state = attr.qp_state,
		.cur_qp_state = attr.cur_qp_state,
		.path_mtu = attr.path_mtu,
		.max_rd_atomic = attr.max_rd_atomic,
		.max_dest_rd_atomic = attr.max_dest_rd_atomic,
		.min_rnr_timer = attr.min_rnr_timer,
		.port_num = attr.port_num,
		.timeout = attr.timeout,
		.retry_cnt = attr.retry_cnt,
		.rnr_retry = attr.rnr_retry,
	};
	memcpy(req.dest.dgid, ah->grh.dgid.raw, sizeof(req.dest.dgid));
	return uverbs_cmd(&qp->ctx->kernel, IB_USER_VERBS_CMD_MODIFY_QP,
			  .request = UVERBS_SPAN(req));
}
