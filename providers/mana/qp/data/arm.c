// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The arms that do not share a flush with a post. */
#include "qp/data/arm.h"

static bool try_swap(struct mana_sq *sq, uint64_t old, uint32_t psn)
{
	uint32_t arm = mana_next_arm(old, psn);

	if (!atomic_compare_exchange_strong(&sq->published, &old, mana_published(old >> 32, arm)))
		return false;
	if (!(arm & MANA_UNARMED)) {
		mana_sq_store_arm(sq, arm);
		mana_doorbell_flush();
	}
	return true;
}

/* No record before @index needs an arm. */
static bool try_arm(struct mana_rc_qp *qp, uint64_t old, uint32_t index, uint32_t needed_psn)
{
	uint32_t psn = mana_sq_signalled_psn(&qp->sq, index, old >> 32);

	if (needed_psn != MANA_UNARMED && (psn == MANA_UNARMED || is_before(needed_psn, psn)))
		psn = needed_psn;
	return try_swap(&qp->sq, old, mana_qp_may_ring(qp) ? psn : MANA_UNARMED);
}

bool mana_sq_try_rearm(struct mana_rc_qp *qp, uint64_t published, uint32_t cqe_psn,
		       uint32_t needed_psn)
{
	/*
	 * This CQE answers an earlier arm, and the pending one's is still to come. Its poster may
	 * not even have rung it yet, and would then overwrite any that we made now.
	 */
	if (!((published | cqe_psn) & MANA_UNARMED) && is_before(cqe_psn, published))
		return true;
	return try_arm(qp, published, qp->sq.progress->scanned, needed_psn);
}

void mana_sq_arm(struct mana_rc_qp *qp, uint32_t needed_psn)
{
	uint32_t retired = load_acquire(&qp->sq.progress->retired);
	uint64_t old;

	do
		old = load_acquire(&qp->sq.published);
	while ((old & MANA_UNARMED) && !try_arm(qp, old, retired, needed_psn));
}

void mana_sq_force_arm(struct mana_sq *sq, uint32_t psn)
{
	while (!try_swap(sq, load_relaxed(&sq->published), psn))
		;
}
