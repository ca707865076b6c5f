// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The RC requester's other half: ACKs, NAKs, READ responses, timeouts and the armed PSN. */
#include "sim/nic/internal.h"

enum {
	RNR_RETRY_FOREVER = 7,
	TIMEOUT_UNIT_NS = 4096,
	HOLD_MIN_NS = 1000000,
};

static void report_progress(struct nic *nic, struct nic_qp *qp)
{
	struct nic_requester *req = &qp->req;
	uint32_t acked = sequence_add(req->unacked_psn, -1);
	bool as_nak;

	if (!req->armed || sequence_diff(acked, req->armed_psn) < 0)
		return;
	req->armed = nic_breaks(nic, NIC_ONE_ACK_CQE);
	as_nak = nic_is(nic, NIC_NAK_CQES) && nic_inject(nic, 0.25);
	nic_complete(nic, &qp->queues[NIC_REQUESTER_RQ],
		     (uint32_t[NIC_CQE_WORDS]){
			     CQE_ARMED,
			     req->msn | place(as_nak ? SYNDROME_SEQUENCE : SYNDROME_ACK, HIGH8),
			     acked,
		     });
}

void nic_arm_psn(struct nic *nic, struct nic_qp *qp, uint32_t psn)
{
	int32_t ahead = sequence_diff(psn, qp->req.unsent_psn);

	if (qp->req.armed && nic_breaks(nic, NIC_SECOND_PSN_ARM))
		return;
	if (ahead >= 1 << 22 && nic_breaks(nic, NIC_FAR_PSN_ARM))
		psn = sequence_add(qp->req.unacked_psn, -1);
	if (psn == qp->req.armed_psn && nic_is(nic, NIC_DEAF_TO_SAME_PSN))
		return;
	qp->req.armed = !(ahead > 0 && qp->req.position == qp->queues[NIC_SQ].head &&
			  nic_breaks(nic, NIC_EARLY_PSN_ARM));
	qp->req.armed_psn = psn;
	if (!nic_breaks(nic, NIC_LATE_PSN_ARM))
		report_progress(nic, qp);
}

static uint64_t timeout_ns(const struct nic_qp *qp)
{
	return (uint64_t)TIMEOUT_UNIT_NS << qp->attr.timeout;
}

void nic_retry_timer_start(struct nic *nic, struct nic_qp *qp)
{
	if (qp->attr.timeout && qp->req.unacked_psn != qp->req.unsent_psn)
		nic_timer_start(nic, qp, timeout_ns(qp));
	else
		qp->deadline = NIC_NEVER;
}

/* The InfiniBand table: 10, 20, 30, 40, 60, 80, 120 us and so on, with 0 after 31. */
static uint64_t rnr_delay_ns(uint32_t code)
{
	if (code == 1)
		return 10000;
	if (!code)
		code = 32;
	return (code & 1 ? 15000ULL : 10000ULL) << code / 2;
}

static void go_back(struct nic *nic, struct nic_qp *qp)
{
	qp->req.position = qp->queues[NIC_SQ].tail;
	qp->req.psn = qp->req.unacked_psn;
	qp->req.rewound = true;
	nic_schedule(nic, &qp->queues[NIC_SQ]);
}

static void retry(struct nic *nic, struct nic_qp *qp)
{
	if (qp->req.retries++ >= qp->attr.retry_count) {
		nic_qp_fail(nic, &qp->queues[NIC_SQ], FAILURE(TX_RETRY_LIMIT));
		return;
	}
	go_back(nic, qp);
	nic_retry_timer_start(nic, qp);
}

static void notice_loss(struct nic *nic, struct nic_qp *qp)
{
	if (!qp->req.rewound)
		retry(nic, qp);
}

/*
 * Unlike hardware, either end can lose its CPU: the peer with packets unread, or this end before it
 * has sent the packet that asks for an ACK.
 */
static bool host_is_slow(struct nic *nic, const struct nic_qp *qp)
{
	const struct nic_wq *sq = &qp->queues[NIC_SQ];

	if (!nic_wire_is_cut(nic, qp) && nic->ops.peer_busy &&
	    nic->ops.peer_busy(nic->ctx, &qp->attr.route))
		return true;
	return sq->ready && qp->req.position != sq->head;
}

void nic_timer_expired(struct nic *nic, struct nic_qp *qp)
{
	if (qp->req.rnr_wait) {
		qp->req.rnr_wait = false;
		nic_schedule(nic, &qp->queues[NIC_SQ]);
	} else if (host_is_slow(nic, qp)) {
		nic_timer_start(nic, qp, MAX(timeout_ns(qp), HOLD_MIN_NS));
	} else {
		nic_count(nic, NIC_STAT_TIMEOUTS);
		retry(nic, qp);
	}
}

/* Reads the oldest WQE again, and gives how many of its packets are acknowledged. */
static bool read_oldest(struct nic *nic, struct nic_qp *qp, struct wqe *wqe, uint32_t *acked)
{
	struct nic_wq *sq = &qp->queues[NIC_SQ];

	if (sq->tail != qp->req.fetch_position && !nic_wqe_read_send(nic, sq, sq->tail, wqe).code) {
		*acked = (qp->req.unacked_psn - wqe->psn) & LOW24;
		if (*acked < packet_count(qp, wqe->length) &&
		    wqe->size_bytes <= qp->req.fetch_position - sq->tail)
			return true;
	}
	nic_qp_fail(nic, sq,
		    MISTAKE(TX_CORRUPTED_WQE, RING_OVERRUN, "an unacknowledged WQE changed"));
	return false;
}

static void retire(struct nic *nic, struct nic_qp *qp, const struct wqe *wqe)
{
	qp->queues[NIC_SQ].tail += wqe->size_bytes;
	nic_sq_count(nic, wqe);
}

/* Acknowledges the PSNs below end, but stops at a READ: only its data can acknowledge that. */
static void acknowledge(struct nic *nic, struct nic_qp *qp, uint32_t end)
{
	struct nic_requester *req = &qp->req;

	while (req->unacked_psn != end) {
		uint32_t acked, left, step;
		struct wqe wqe;

		if (!read_oldest(nic, qp, &wqe, &acked) || wqe.type == WQE_READ)
			return;
		left = packet_count(qp, wqe.length) - acked;
		step = MIN(left, (end - req->unacked_psn) & LOW24);
		req->unacked_psn = sequence_add(req->unacked_psn, step);
		if (step == left)
			retire(nic, qp, &wqe);
	}
}

static struct failure scatter_response(struct nic *nic, struct nic_qp *qp, const struct wqe *wqe,
				       uint32_t offset, const struct packet *packet)
{
	struct nic_wq *rq = &qp->queues[NIC_REQUESTER_RQ];
	bool final = wqe->length - offset == packet->length;
	struct last_byte last = { 0 };
	struct failure failure;
	struct wqe scatter;

	if (packet->length != MIN(wqe->length - offset, 1U << qp->mtu_shift))
		return FAILURE(RX_READRESP_LEN_MISMATCH);
	if (rq->tail == qp->req.fetch_read_position ||
	    nic_wqe_read_recv(nic, rq, rq->tail, &scatter).code ||
	    scatter.sgl.length != wqe->length || scatter.psn != wqe->psn ||
	    scatter.size_bytes > qp->req.fetch_read_position - rq->tail)
		return MISTAKE(RX_MALFORMED_WQE, RING_OVERRUN, "a READ's scatter list changed");
	failure = nic_scatter(nic, rq->pd, &scatter.sgl, offset, packet->payload, packet->length,
			      final ? &last : NULL);
	if (failure.code || !final)
		return failure;
	if (!nic_breaks(nic, NIC_READ_DATA))
		last_byte_place(&last);
	rq->tail += scatter.size_bytes;
	qp->req.reads--;
	retire(nic, qp, wqe);
	return NO_FAILURE;
}

static void take_read_data(struct nic *nic, struct nic_qp *qp, const struct packet *packet)
{
	struct failure failure;
	struct wqe wqe;
	uint32_t acked;

	if (!read_oldest(nic, qp, &wqe, &acked))
		return;
	if (wqe.type != WQE_READ) {
		nic_drop(nic);
		return;
	}
	failure = scatter_response(nic, qp, &wqe, acked << qp->mtu_shift, packet);
	if (failure.code)
		nic_qp_fail(nic, &qp->queues[NIC_REQUESTER_RQ], failure);
	else
		qp->req.unacked_psn = sequence_add(qp->req.unacked_psn, 1);
}

static void note_progress(struct nic *nic, struct nic_qp *qp)
{
	struct nic_wq *sq = &qp->queues[NIC_SQ], *mmq = &qp->queues[NIC_MMQ];
	struct nic_requester *req = &qp->req;

	req->retries = req->rnr_retries = 0;
	req->rewound = req->rnr_wait = req->rnr_probe = false;
	if (sequence_diff(req->psn, req->unacked_psn) < 0) {
		req->psn = req->unacked_psn;
		req->position = sq->tail;
	}
	nic_retry_timer_start(nic, qp);
	if (req->position != sq->head)
		nic_schedule(nic, sq);
	if (mmq->tail != mmq->head)
		nic_schedule(nic, mmq);
	report_progress(nic, qp);
}

static void take_rnr_nak(struct nic *nic, struct nic_qp *qp, uint32_t timer_code)
{
	struct nic_requester *req = &qp->req;

	nic->stats.port[NIC_PORT_RNR_NAKS_RECEIVED]++;
	if (req->rnr_wait)
		return;
	if (nic_breaks(nic, NIC_RETRANSMIT) ||
	    (qp->attr.rnr_retry != RNR_RETRY_FOREVER && req->rnr_retries++ >= qp->attr.rnr_retry)) {
		nic_qp_fail(nic, &qp->queues[NIC_SQ], FAILURE(RX_RNR_NAK));
		return;
	}
	go_back(nic, qp);
	req->retries = 0;
	req->rnr_wait = req->rnr_probe = true;
	nic_timer_start(nic, qp, rnr_delay_ns(timer_code));
}

static void take_nak(struct nic *nic, struct nic_qp *qp, uint32_t syndrome)
{
	nic->stats.port[NIC_PORT_SEQUENCE_NAKS_RECEIVED] += syndrome == SYNDROME_SEQUENCE;
	if ((syndrome & SYNDROME_KIND) == SYNDROME_RNR)
		take_rnr_nak(nic, qp, syndrome & SYNDROME_CODE);
	else if (syndrome == SYNDROME_SEQUENCE)
		notice_loss(nic, qp);
	else if (syndrome >= SYNDROME_INVALID && syndrome <= SYNDROME_OPERATION)
		nic_qp_fail(nic, &qp->queues[NIC_SQ],
			    FAILURE(RX_INVALID_REQ_NAK + syndrome - SYNDROME_INVALID));
	else
		nic_drop(nic);
}

void nic_take_response(struct nic *nic, struct nic_qp *qp, const struct packet *packet)
{
	struct nic_requester *req = &qp->req;
	bool is_data = packet_operation(packet) == PACKET_READ_RESPONSE;
	bool is_nak = !is_data && packet->syndrome & SYNDROME_KIND;
	/* A NAK or READ data also acknowledges whatever came before it. */
	uint32_t end = sequence_add(packet->psn, !is_data && !is_nak), before = req->unacked_psn;
	bool in_order;

	if (qp->state == NIC_QP_ERR ||
	    ((packet->psn - before) & LOW24) >= ((req->unsent_psn - before) & LOW24)) {
		nic_count(nic, NIC_STAT_DUPLICATES);
		return;
	}
	if (packet->flags & PACKET_ONLY)
		req->msn = packet->msn;
	acknowledge(nic, qp, end);
	in_order = req->unacked_psn == end;
	if (in_order && is_data && qp->state != NIC_QP_ERR)
		take_read_data(nic, qp, packet);
	if (qp->state == NIC_QP_ERR)
		return;

	if (req->unacked_psn != before)
		note_progress(nic, qp);
	if (!in_order) {
		nic->stats.port[is_data ? NIC_PORT_READ_PSN_MISMATCHES : NIC_PORT_IMPLICIT_NAKS]++;
		notice_loss(nic, qp);
	} else if (is_nak) {
		take_nak(nic, qp, packet->syndrome);
	}
}
