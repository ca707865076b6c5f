// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Checks each doorbell, and passes it to its queue. */
#include "sim/nic/internal.h"

static bool page_is_right(struct nic *nic, uint32_t page, uint32_t own_page, uint32_t id)
{
	if (page == own_page || nic_is(nic, NIC_ANY_DOORBELL_PAGE))
		return true;
	nic_report(nic, NIC_ERR_DOORBELL_PAGE, id, "a queue was rung through another's page");
	return false;
}

static struct nic_wq *find_wq(struct nic *nic, uint32_t page, bool send, uint32_t id)
{
	struct nic_wq *wq = nic_table_find(send ? &nic->send_queues : &nic->recv_queues, id);

	if (!wq || wq->kind == NIC_RESPONDER_SQ) {
		nic_report(nic, NIC_ERR_DOORBELL_QUEUE, id, "no such work queue can be rung");
		return NULL;
	}
	return page_is_right(nic, page, wq->doorbell_page, id) ? wq : NULL;
}

static struct nic_cq *find_cq(struct nic *nic, uint32_t page, uint32_t id)
{
	struct nic_cq *cq = nic_table_find(&nic->cqs, id);

	if (!cq) {
		nic_report(nic, NIC_ERR_DOORBELL_QUEUE, id, "no such CQ");
		return NULL;
	}
	return page_is_right(nic, page, cq->doorbell_page, id) ? cq : NULL;
}

static struct failure check_position(const struct nic_wq *wq, uint32_t head)
{
	uint32_t code = wq_is_send(wq) ? TX_MISBEHAVING_CLIENT : RX_MISBEHAVING_CLIENT;

	if (head % UNIT_BYTES || (int32_t)(head - wq->head) < 0)
		return MISTAKE(code, DOORBELL_POSITION, "a position is unaligned or moves back");
	if (head - wq->tail > wq->size_bytes)
		return MISTAKE(code, RING_OVERRUN, "WQEs were written over unfinished ones");
	return NO_FAILURE;
}

static bool count_is_right(struct nic *nic, const struct nic_wq *wq, uint32_t head, uint32_t count)
{
	if (wq->kind == NIC_REQUESTER_RQ)
		return true;
	if (wq->kind == NIC_RQ && wq->qp &&
	    (wq->qp->type == NIC_QP_RC || wq->qp->type == NIC_QP_UC))
		return count == nic_wqe_count(nic, wq, wq->head, head);
	/* DPDK gives a count for Ethernet receives, and the kernel none. */
	return !count || (!wq->qp && wq->kind == NIC_RQ);
}

/* A null count is that of a 32-bit doorbell, which has none. */
static void ring_wq(struct nic *nic, struct nic_wq *wq, uint32_t head, const uint32_t *count)
{
	struct failure failure;

	if (wq->qp && wq->qp->state == NIC_QP_ERR)
		return;
	if (wq->qp && wq->qp->state < (wq->kind == NIC_RQ ? NIC_QP_INIT : NIC_QP_RTS)) {
		nic_report(nic, NIC_ERR_DOORBELL_STATE, wq->entry.id,
			   "a queue was rung before its QP could take work");
		return;
	}
	failure = check_position(wq, head);
	if (failure.code) {
		if (wq->qp)
			nic_qp_fail(nic, wq, failure);
		else
			nic_wq_report(nic, wq, failure);
		return;
	}
	if (count && !count_is_right(nic, wq, head, *count))
		nic_report(nic, NIC_ERR_DOORBELL_COUNT, wq->entry.id,
			   "a doorbell's count is not the number of WQEs added");
	if (wq->kind == NIC_REQUESTER_RQ && count && *count && nic_breaks(nic, NIC_READ_BATCH))
		head = wq->head + (head - wq->head) / *count;
	wq->head = head;
	if (wq_is_send(wq))
		nic_schedule(nic, wq);
}

static void ring_psn(struct nic *nic, uint32_t page, uint32_t id, uint32_t count, uint32_t psn)
{
	struct nic_wq *wq = nic_table_find(&nic->recv_queues, id);

	/* A poller may arm while another thread resets or destroys the QP, which is harmless. */
	if (!wq && id % 4 == 1)
		return;
	if (!wq || wq->kind != NIC_REQUESTER_RQ)
		nic_report(nic, NIC_ERR_DOORBELL_QUEUE, id, "a PSN is armed on the requester RQ");
	else if (count != 1 || psn > LOW24)
		nic_report(nic, NIC_ERR_DOORBELL_FIELD, id, "a PSN arm needs count 1 and 24 bits");
	else if (page_is_right(nic, page, wq->doorbell_page, id) && wq->qp->state == NIC_QP_RTS)
		nic_arm_psn(nic, wq->qp, psn);
}

/* Reports a doorbell that only Ethernet queues are known to take. */
static bool takes_short(struct nic *nic, bool ethernet, uint32_t id)
{
	if (ethernet || nic_is(nic, NIC_SHORT_DOORBELLS))
		return true;
	nic_report(nic, NIC_ERR_DOORBELL_OFFSET, id, "an Ethernet doorbell for an RDMA queue");
	return false;
}

bool nic_reverses_doorbells(struct nic *nic)
{
	return nic_is(nic, NIC_UNORDERED_DOORBELLS) && nic_inject(nic, 0.5);
}

void nic_doorbell(struct nic *nic, uint32_t page, uint32_t offset, uint64_t value)
{
	uint32_t id = value & LOW24, count = field(value, HIGH8), high = value >> 32;
	struct nic_wq *wq;
	struct nic_cq *cq;

	if (nic->removed)
		return;
	nic_count(nic, NIC_STAT_DOORBELLS);
	switch (offset) {
	case DB_SEND:
	case DB_RECV:
		wq = find_wq(nic, page, offset == DB_SEND, id);
		if (wq)
			ring_wq(nic, wq, high, &count);
		break;
	case DB_PSN:
		ring_psn(nic, page, id, count, high);
		break;
	case DB_CQ:
		cq = find_cq(nic, page, id);
		if (cq && count)
			nic_report(nic, NIC_ERR_DOORBELL_FIELD, id, "a CQ doorbell has a count");
		else if (cq)
			nic_cq_ring(nic, cq, high & DB_CQ_INDEX, high & DB_CQ_ARM);
		break;
	case DB_MODERATION:
		cq = find_cq(nic, page, id);
		if (cq)
			takes_short(nic, cq->ethernet, id);
		break;
	default:
		nic_report(nic, NIC_ERR_DOORBELL_OFFSET, id,
			   "no 64-bit doorbell is at this offset");
	}
}

void nic_doorbell32(struct nic *nic, uint32_t page, uint32_t offset, uint32_t value)
{
	uint32_t id = field(value, DB_SHORT_ID), step = field(value, DB_SHORT_STEP);
	struct nic_wq *wq;
	struct nic_cq *cq;

	if (nic->removed)
		return;
	nic_count(nic, NIC_STAT_DOORBELLS);
	switch (offset - DB_SHORT) {
	case DB_SEND:
	case DB_RECV:
		wq = find_wq(nic, page, offset - DB_SHORT == DB_SEND, id);
		if (wq && takes_short(nic, !wq->qp, id))
			ring_wq(nic, wq, wq->head + step, NULL);
		break;
	case DB_CQ:
		cq = find_cq(nic, page, id);
		if (cq && takes_short(nic, cq->ethernet, id))
			nic_cq_ring(nic, cq,
				    (MAX(cq->rung, cq->entries) + step) % (CQ_OWNERS * cq->entries),
				    value & DB_CQ_ARM);
		break;
	default:
		nic_report(nic, NIC_ERR_DOORBELL_OFFSET, id,
			   "no 32-bit doorbell is at this offset");
	}
}
