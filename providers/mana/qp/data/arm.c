// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Arms CQs. */
#include "qp/data/arm.h"

#include "cq/ring.h"
#include "cq/source.h"
#include "qp/data/retire.h"

/* An unread ACK CQE has used up its QP's armed PSN, so no later send could wake the sleeper. */
static void rearm_for_unread_acks(struct mana_cq *cq)
{
	struct gdma_cqe *cqe;

	if (is_before(cq->rearmed, mana_cq_head(cq)))
		cq->rearmed = mana_cq_head(cq);
	for (; (cqe = mana_cq_peek(cq, cq->rearmed)); cq->rearmed++) {
		struct mana_qp *qp = mana_qp_table_find(&cq->ctx->qps, load_relaxed(&cqe->info));

		if (qp && cqe->type == GDMA_CQE_ACK && mana_send_cq(qp) == cq)
			mana_sq_rearm_psn(qp, cqe);
	}
}

/* No CQE says whether its message was solicited, so every completion counts as such. */
int mana_req_notify_cq(struct ibv_cq *ibv, int solicited_only)
{
	struct mana_cq *cq = to_cq(ibv);

	(void)solicited_only;
	if (mana_cq_is_ethernet(cq))
		return verbs_refuse(ibv->context, EOPNOTSUPP,
				    "arm CQ: raw packet queues are driven through manadv");

	mana_lock(&cq->lock);
	mana_cq_arm_ring(cq);
	rearm_for_unread_acks(cq);
	if (ibv->channel)
		mana_cq_note_armed(cq, cq->rung);
	mana_unlock(&cq->lock);
	mana_run_deferred(cq->ctx);
	return 0;
}
