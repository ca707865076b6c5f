// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Queue pairs: creation, states and the way they fail. */
#include "sim/nic/internal.h"

enum {
	GSI_QPN = 1,
	ACCESS_ALL = 0xf,
	DEFAULT_MTU = 3,
	DEFAULT_TIMEOUT = 14,
	NEAR_WRAP_BYTES = 512,
	NEAR_WRAP_MESSAGES = 8,
	NEAR_WRAP_READS = 4,
};

static struct nic_table *table_of(struct nic *nic, const struct nic_wq *wq)
{
	return wq_is_send(wq) ? &nic->send_queues : &nic->recv_queues;
}

void nic_wq_attach(struct nic *nic, struct nic_wq *wq)
{
	wq->cq->users++;
	nic_table_add(table_of(nic, wq), &wq->entry);
}

void nic_wq_detach(struct nic *nic, struct nic_wq *wq)
{
	nic_unschedule(nic, wq);
	nic_table_remove(table_of(nic, wq), &wq->entry);
	wq->cq->users--;
}

void nic_wq_report(struct nic *nic, const struct nic_wq *wq, struct failure failure)
{
	if (failure.detail)
		nic_report(nic, failure.error, wq->entry.id, failure.detail);
}

static void stop(struct nic *nic, struct nic_qp *qp)
{
	for (int kind = NIC_SQ; kind <= NIC_MMQ; kind++)
		nic_unschedule(nic, &qp->queues[kind]);
	nic_timer_remove(qp);
	qp->resp.reading = false;
}

static void set_sq_psn(const struct nic *nic, struct nic_qp *qp, uint32_t psn)
{
	bool near_wrap = nic_is(nic, NIC_NEAR_WRAP);
	struct nic_requester *req = &qp->req;

	req->psn = req->unacked_psn = req->unsent_psn = psn & LOW24;
	req->fetch_ssn = req->fsn = near_wrap ? -NEAR_WRAP_MESSAGES & LOW24 : 1;
	req->fetch_rsn = near_wrap ? -NEAR_WRAP_READS & RSN_MASK : 1;
}

static void reset(struct nic *nic, struct nic_qp *qp)
{
	uint32_t start = nic_is(nic, NIC_NEAR_WRAP) ? -NEAR_WRAP_BYTES : 0;

	stop(nic, qp);
	for (int kind = 0; kind < NIC_QUEUES; kind++) {
		struct nic_wq *wq = &qp->queues[kind];

		if (!nic_breaks(nic, NIC_RESET_POSITIONS))
			wq->head = start;
		wq->tail = wq->head;
	}
	qp->state = NIC_QP_RESET;
	qp->own_peer = qp->only_wakes = false;
	qp->mtu_shift = 7 + DEFAULT_MTU;
	qp->attr = (struct nic_qp_change){
		.access = ACCESS_ALL,
		.timeout = DEFAULT_TIMEOUT,
		.max_reads = NIC_MAX_READS,
	};
	qp->req = (struct nic_requester){
		.position = qp->queues[NIC_SQ].head,
		.fetch_position = qp->queues[NIC_SQ].head,
		.fetch_read_position = qp->queues[NIC_REQUESTER_RQ].head,
		.armed_psn = UINT32_MAX,
	};
	qp->resp = (struct nic_responder){ 0 };
}

static uint32_t id_of(const struct nic_qp_attr *attr, enum nic_queue kind)
{
	if (kind <= NIC_MMQ)
		return attr->sq_id + kind;
	return attr->rq_id + (kind == NIC_REQUESTER_RQ);
}

static bool has_rollback(const struct nic *nic, const struct nic_qp_attr *attr)
{
	return attr->type == NIC_QP_RC &&
	       !(attr->fixed_wqe_bytes && nic->features & NIC_FEATURE_POW2_SQ &&
		 powerof2(attr->rings[NIC_SQ].length));
}

static uint64_t ring_bytes(const struct nic *nic, const struct nic_qp_attr *attr,
			   enum nic_queue kind)
{
	return attr->rings[kind].length -
	       (kind == NIC_SQ && has_rollback(nic, attr) ? ROLLBACK_BYTES : 0);
}

static bool rings_are_legal(const struct nic *nic, const struct nic_qp_attr *attr)
{
	uint32_t needed = BIT(NIC_SQ) | BIT(NIC_RQ), optional = 0;

	if (attr->type == NIC_QP_RC)
		needed |= BIT(NIC_RESPONDER_SQ) | BIT(NIC_REQUESTER_RQ);
	if (attr->type == NIC_QP_UC || attr->fixed_wqe_bytes ||
	    (attr->type == NIC_QP_RC && nic_is(nic, NIC_LEGACY_MMQ)))
		optional = BIT(NIC_MMQ);
	for (int kind = 0; kind < NIC_QUEUES; kind++) {
		if (!attr->rings[kind].length && !(needed & BIT(kind)))
			continue;
		if (!((needed | optional) & BIT(kind)) ||
		    !nic_ring_is_legal(&attr->rings[kind], ring_bytes(nic, attr, kind)))
			return false;
		if (nic_is(nic, NIC_NO_LARGE_QUEUES) &&
		    ring_bytes(nic, attr, kind) > NIC_MAX_RING_BYTES)
			return false;
	}
	return !nic_breaks(nic, NIC_READ_RING) ||
	       attr->rings[NIC_REQUESTER_RQ].length <= RING_MIN_BYTES;
}

static bool id_is_legal(uint32_t id)
{
	return id && id <= LOW24 && !(id % 4);
}

static bool qp_attr_is_legal(const struct nic *nic, const struct nic_qp_attr *attr)
{
	uint32_t fixed = attr->fixed_wqe_bytes;

	if (attr->type < NIC_QP_GSI || attr->type > NIC_QP_UD || !id_is_legal(attr->sq_id) ||
	    !(attr->type == NIC_QP_GSI ? attr->rq_id == GSI_QPN : id_is_legal(attr->rq_id)))
		return false;
	if (!attr->send_cq || !attr->recv_cq || attr->send_cq->ethernet || attr->recv_cq->ethernet)
		return false;
	if (attr->max_send_sge > NIC_MAX_SEND_SGE || attr->max_recv_sge > NIC_MAX_RECV_SGE)
		return false;
	if (fixed && (attr->type != NIC_QP_RC || !(nic_features(nic) & NIC_FEATURE_EXTENDED_WQES) ||
		      fixed < 2 * UNIT_BYTES || fixed > SEND_WQE_MAX_BYTES || !powerof2(fixed)))
		return false;
	if (attr->msn_in_wqe && !(nic->features & NIC_FEATURE_MSN_IN_WQE))
		return false;
	return rings_are_legal(nic, attr);
}

int nic_qp_create(struct nic *nic, struct nic_qp *qp, const struct nic_qp_attr *attr)
{
	if (!qp_attr_is_legal(nic, attr))
		return EINVAL;
	for (int kind = 0; kind < NIC_QUEUES; kind++)
		if (attr->rings[kind].length &&
		    nic_table_find(kind <= NIC_MMQ ? &nic->send_queues : &nic->recv_queues,
				   id_of(attr, kind)))
			return EEXIST;

	*qp = (struct nic_qp){
		.type = attr->type,
		.fixed_wqe_bytes = attr->fixed_wqe_bytes,
		.msn_in_wqe = attr->msn_in_wqe,
		.rollback = has_rollback(nic, attr),
		.absent_mmq_id = nic_is(nic, NIC_JUNK_BITS) ? nic_random(nic) & LOW24 : 0,
	};
	for (int kind = 0; kind < NIC_QUEUES; kind++) {
		qp->queues[kind] = (struct nic_wq){
			.entry.id = id_of(attr, kind),
			.ring = nic_region_view(&attr->rings[kind]),
			.size_bytes = ring_bytes(nic, attr, kind),
			.doorbell_page = attr->doorbell_page,
			.pd = attr->pd,
			.kind = kind,
			.cq = kind == NIC_RQ || kind == NIC_RESPONDER_SQ ? attr->recv_cq :
									   attr->send_cq,
			.qp = qp,
		};
		if (qp->queues[kind].size_bytes)
			nic_wq_attach(nic, &qp->queues[kind]);
	}
	reset(nic, qp);
	return 0;
}

void nic_qp_destroy(struct nic *nic, struct nic_qp *qp)
{
	nic_release_cqes(nic);
	nic_timer_remove(qp);
	for (int kind = 0; kind < NIC_QUEUES; kind++)
		if (qp->queues[kind].size_bytes)
			nic_wq_detach(nic, &qp->queues[kind]);
}

uint32_t nic_qp_queue_id(const struct nic_qp *qp, enum nic_queue queue)
{
	if (qp->queues[queue].size_bytes)
		return qp->queues[queue].entry.id;
	return queue == NIC_MMQ ? qp->absent_mmq_id : 0;
}

enum nic_qp_state nic_qp_state(const struct nic_qp *qp)
{
	return qp->state;
}

static bool writes_error_cqes(const struct nic *nic)
{
	return nic->error_cqes && nic_features(nic) & NIC_FEATURE_ERROR_CQES;
}

static void write_error_cqe(struct nic *nic, const struct nic_wq *wq, uint32_t code)
{
	const struct nic_qp *qp = wq->qp;
	uint32_t words[NIC_CQE_WORDS] = {
		CQE_ERROR | place(code, CQE_VENDOR_ERROR),
		qp->req.msn,
		qp->req.unacked_psn,
		qp->resp.msn,
		qp->resp.psn,
	};

	if (wq->kind == NIC_MMQ)
		words[2] = qp->req.fsn;
	else if (qp->type == NIC_QP_UC && nic_is(nic, NIC_UC_ERROR_NO_PSN))
		words[2] = nic_random(nic) & LOW24;
	nic_count(nic, NIC_STAT_ERROR_CQES);
	nic_complete(nic, wq, words);
}

void nic_qp_fail(struct nic *nic, struct nic_wq *wq, struct failure failure)
{
	struct nic_qp *qp = wq->qp;
	bool cqes = writes_error_cqes(nic);

	nic_wq_report(nic, wq, failure);
	nic_count_qp_error(nic, failure.code);
	stop(nic, qp);
	qp->state = NIC_QP_ERR;
	if (!cqes || nic_is(nic, NIC_FATAL_BEFORE_CQE))
		nic->ops.qp_fatal(nic->ctx, qp);
	if (!cqes)
		return;
	write_error_cqe(nic, wq,
			nic_breaks(nic, NIC_ERROR_CODES) ? VENDOR_ERROR_MAX : failure.code);
	for (int kind = 0; kind < NIC_QUEUES && nic_is(nic, NIC_EXTRA_ERROR_CQES); kind++)
		if (qp->queues[kind].size_bytes && &qp->queues[kind] != wq)
			write_error_cqe(nic, &qp->queues[kind], RX_NOT_EMPTY_ON_DISABLE);
	if (nic_is(nic, NIC_FATAL_AFTER_CQE))
		nic->ops.qp_fatal(nic->ctx, qp);
}

static void move_to_error(struct nic *nic, struct nic_qp *qp)
{
	bool cqes =
		qp->state != NIC_QP_ERR && nic_is(nic, NIC_CQE_ON_ERR) && writes_error_cqes(nic);

	stop(nic, qp);
	qp->state = NIC_QP_ERR;
	for (int kind = NIC_REQUESTER_RQ; cqes && kind <= NIC_RQ; kind++)
		if (qp->queues[kind].head != qp->queues[kind].tail)
			write_error_cqe(nic, &qp->queues[kind], RX_NOT_EMPTY_ON_DISABLE);
}

/* The InfiniBand table, for the attributes that every kernel forwards. */
static bool transition_is_legal(const struct nic_qp *qp, uint32_t to, uint32_t mask)
{
	const uint32_t path = NIC_QP_ROUTE | NIC_QP_MTU | NIC_QP_DEST_QPN | NIC_QP_RQ_PSN;
	bool connected = qp->type == NIC_QP_RC || qp->type == NIC_QP_UC;
	uint32_t needed = 0;

	if (qp->state == NIC_QP_INIT && to == NIC_QP_RTR) {
		needed = connected ? path : 0;
		if (qp->type == NIC_QP_RC)
			needed |= NIC_QP_MAX_DEST_READS | NIC_QP_MIN_RNR_TIMER;
	} else if (qp->state == NIC_QP_RTR && to == NIC_QP_RTS) {
		needed = NIC_QP_SQ_PSN;
		if (qp->type == NIC_QP_RC)
			needed |= NIC_QP_RETRY_COUNT | NIC_QP_RNR_RETRY;
	} else if (!(qp->state <= NIC_QP_INIT && to == NIC_QP_INIT) &&
		   !(qp->state == NIC_QP_RTS && to == NIC_QP_RTS)) {
		return false;
	}
	return (mask & (needed | path | NIC_QP_SQ_PSN)) == needed;
}

/* Copies the attributes in the mask; false if one is out of range. */
static bool merge(struct nic_qp_change *attr, const struct nic_qp_change *change)
{
#define NUMBER(bit, member, min, max)                                                              \
	{                                                                                          \
		NIC_QP_##bit, &attr->member, change->member, min, max                              \
	}
	const struct {
		uint32_t bit, *to, value, min, max;
	} numbers[] = {
		NUMBER(ACCESS, access, 0, UINT32_MAX),
		NUMBER(QKEY, qkey, 0, UINT32_MAX),
		NUMBER(MTU, mtu, 1, 5),
		NUMBER(DEST_QPN, dest_qpn, 0, LOW24),
		NUMBER(TIMEOUT, timeout, 0, 31),
		NUMBER(RETRY_COUNT, retry_count, 0, 7),
		NUMBER(RNR_RETRY, rnr_retry, 0, 7),
		NUMBER(MIN_RNR_TIMER, min_rnr_timer, 0, 31),
		NUMBER(MAX_READS, max_reads, 0, NIC_MAX_READS),
		NUMBER(MAX_DEST_READS, max_dest_reads, 0, NIC_MAX_READS),
	};
#undef NUMBER

	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
		if (!(change->mask & numbers[i].bit))
			continue;
		if (numbers[i].value < numbers[i].min || numbers[i].value > numbers[i].max)
			return false;
		*numbers[i].to = numbers[i].value;
	}
	if (change->mask & NIC_QP_ROUTE)
		attr->route = change->route;
	attr->route.dest_qpn = attr->dest_qpn;
	return true;
}

static bool is_own_peer(const struct nic_qp *qp, const struct nic_qp_change *attr)
{
	return attr->dest_qpn == qp->queues[NIC_RQ].entry.id && nic_route_is_local(&attr->route);
}

static bool may_connect(const struct nic *nic, const struct nic_qp *qp,
			const struct nic_qp_change *attr)
{
	return !nic_is(nic, NIC_NO_GUEST_RDMA) &&
	       !(nic_is(nic, NIC_NO_SELF_CONNECT) && is_own_peer(qp, attr));
}

/* Changes that InfiniBand allows, but that firmware may not. */
static bool firmware_objects(const struct nic *nic, const struct nic_qp *qp,
			     const struct nic_qp_change *change)
{
	bool zero_depth = (change->mask & NIC_QP_MAX_READS && !change->max_reads) ||
			  (change->mask & NIC_QP_MAX_DEST_READS && !change->max_dest_reads);

	return (qp->type == NIC_QP_RC && zero_depth && nic_is(nic, NIC_NO_ZERO_READ_DEPTH)) ||
	       (qp->state == NIC_QP_RTS && nic_is(nic, NIC_NO_MODIFY_IN_RTS));
}

int nic_qp_modify(struct nic *nic, struct nic_qp *qp, const struct nic_qp_change *change)
{
	uint32_t to = change->mask & NIC_QP_STATE ? change->state : qp->state;
	struct nic_qp_change attr = qp->attr;

	if (to == NIC_QP_RESET || to == NIC_QP_ERR) {
		if (to == NIC_QP_RESET)
			reset(nic, qp);
		else
			move_to_error(nic, qp);
		nic_release_cqes(nic);
		return 0;
	}
	if (to > NIC_QP_ERR || !merge(&attr, change) || firmware_objects(nic, qp, change) ||
	    !(nic_is(nic, NIC_ANY_TRANSITION) || transition_is_legal(qp, to, change->mask)))
		return EINVAL;
	if (change->mask & NIC_QP_ROUTE && !may_connect(nic, qp, &attr))
		return EINVAL;

	qp->attr = attr;
	qp->state = to;
	qp->own_peer = is_own_peer(qp, &attr);
	if (change->mask & NIC_QP_ROUTE) {
		qp->only_wakes = qp->type == NIC_QP_RC && nic_route_is_local(&attr.route);
		nic_count(nic, NIC_STAT_QPS_CONNECTED);
	}
	if (change->mask & NIC_QP_MTU)
		qp->mtu_shift = 7 + attr.mtu;
	if (change->mask & NIC_QP_RQ_PSN)
		qp->resp.psn = change->rq_psn & LOW24;
	if (change->mask & NIC_QP_SQ_PSN)
		set_sq_psn(nic, qp, change->sq_psn);
	if (qp->queues[NIC_SQ].head != qp->req.position)
		nic_schedule(nic, &qp->queues[NIC_SQ]);
	return 0;
}
