// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Arms CQs. */
#include "retire.h"

/* An unread report has spent its QP's arm, so no later send could wake the sleeper. */
static void answer_unread_acks(struct mana_cq *cq)
{
	struct gdma_cqe *cqe;

	if (is_before(cq->answered, mana_cq_head(cq)))
		cq->answered = mana_cq_head(cq);
	for (; (cqe = mana_cq_peek(cq, cq->answered)); cq->answered++) {
		struct mana_qp *qp = mana_qp_table_find(&cq->ctx->qps, load_relaxed(&cqe->info));

		if (qp && cqe->type == GDMA_CQE_ACK && mana_send_cq(qp) == cq)
			mana_sq_answer(qp, cqe);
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
	/*
	 * The device ignores a repeated index and rejects one beyond its own. If neither branch
	 * applies, the last arm has not fired and still stands.
	 */
	if (is_before(cq->rung, mana_cq_head(cq)))
		mana_cq_doorbell(cq, mana_cq_head(cq), true);
	else if (mana_cq_is_written(cq, cq->rung))
		mana_cq_doorbell(cq, cq->rung + 1, true);
	answer_unread_acks(cq);
	if (ibv->channel)
		mana_cq_note_armed(cq, cq->rung);
	mana_unlock(&cq->lock);
	mana_epilogue(cq->ctx);
	return 0;
}
