// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Lays out the rings of an RC or UC QP, and has the kernel make queues of them. */
#include "qp/control/control.h"

#include <unistd.h>

#include "qp/data/data.h"
#include "qp/data/sq.h"

enum queue {
	SQ,
	RESPONDER_SQ,
	MMQ,
	READ_RQ,
	RQ,
	QUEUES
};

/* A queue that the QP does not have takes 0 bytes. */
struct layout {
	uint32_t ring_bytes[QUEUES];
	uint32_t trailer_bytes; /* The SQ's rollback area. */
	uint64_t address[QUEUES];
	uint32_t id[QUEUES];
};

static void size_rings(struct layout *layout, const struct mana_rc_qp *qp, struct ibv_qp_cap cap,
		       bool extended)
{
	uint64_t sends = cap.max_send_wr;
	uint32_t *bytes = layout->ring_bytes;

	bytes[SQ] =
		mana_ring_bytes(sends * (extended ? gdma_extended_wqe_bytes(cap.max_send_sge) :
						    gdma_send_wqe_bytes(cap.max_send_sge, true)));
	bytes[RQ] =
		mana_ring_bytes((uint64_t)cap.max_recv_wr * gdma_recv_wqe_bytes(cap.max_recv_sge));
	if (qp->base.ibv.qp_type == IBV_QPT_UC) {
		bytes[MMQ] =
			GDMA_PAGE_BYTES; /* The kernel wants one, though we never post to it. */
		return;
	}
	bytes[RESPONDER_SQ] = GDMA_PAGE_BYTES;
	bytes[READ_RQ] = mana_ring_bytes(
		sends * gdma_recv_wqe_bytes(MIN(cap.max_send_sge, GDMA_MAX_RECV_SGE)));
	if (extended)
		bytes[MMQ] = mana_ring_bytes(sends * sizeof(struct gdma_mmq_wqe));
	else
		layout->trailer_bytes = sizeof(struct gdma_rollback);
}

static uint32_t buffer_bytes(const struct layout *layout, enum queue queue)
{
	return layout->ring_bytes[queue] + (queue == SQ ? layout->trailer_bytes : 0);
}

/* One allocation holds them all, each from a page boundary. */
static int place_rings(struct layout *layout, struct mana_rc_qp *qp)
{
	size_t page_bytes = getpagesize(), total_bytes = 0;
	int err;

	for (enum queue queue = 0; queue < QUEUES; queue++) {
		layout->address[queue] = total_bytes;
		total_bytes += roundup(buffer_bytes(layout, queue), page_bytes);
	}
	err = mana_buf_alloc(&qp->rings, total_bytes, MANADV_RES_TYPE_QP, to_pd(qp->base.ibv.pd),
			     NULL);
	for (enum queue queue = 0; queue < QUEUES; queue++)
		layout->address[queue] += (uintptr_t)qp->rings.data;
	return err;
}

static void set_up_rollback(const struct layout *layout, struct mana_sq *sq)
{
	/* Posting and polling store its words whether or not the device wants them. */
	if (!layout->trailer_bytes) {
		sq->progress = &sq->own_progress;
		sq->right_units = &sq->unused_right_units;
		return;
	}
	/*
	 * The rollback area starts a page that holds nothing else, so our own fields can follow it.
	 */
	sq->progress = address_to_pointer(layout->address[SQ] + layout->ring_bytes[SQ]);
	sq->progress->rollback.magic = GDMA_ROLLBACK_MAGIC;
	sq->progress->rollback.size_bytes = sizeof(struct gdma_rollback);
	sq->right_units = &sq->progress->rollback.right_units;
}

static void describe(const struct layout *layout, const enum queue *order, size_t count,
		     uint64_t *addresses, uint32_t *sizes)
{
	for (size_t i = 0; i < count; i++) {
		addresses[i] = layout->address[order[i]];
		sizes[i] = buffer_bytes(layout, order[i]);
	}
}

static void note_ids(struct layout *layout, const enum queue *order, size_t count,
		     const uint32_t *ids)
{
	for (size_t i = 0; i < count; i++)
		layout->id[order[i]] = ids[i];
}

static int kernel_create(struct mana_rc_qp *qp, struct ibv_qp_cap cap, struct uverbs_span req,
			 struct uverbs_span resp)
{
	struct mana_kernel_qp_attr attr = { .cap = cap,
					    .send_cq_handle = qp->send_cq_ring->kernel.handle,
					    .recv_cq_handle = qp->recv_cq_ring->kernel.handle };

	return mana_qp_kernel_create(&qp->base, &attr, req, resp);
}

static int create_rc(struct layout *layout, struct mana_rc_qp *qp, struct ibv_qp_cap cap,
		     bool extended)
{
	static const enum queue order[MANA_ABI_RC_QUEUES] = { SQ, RESPONDER_SQ, READ_RQ, RQ };
	struct mana_abi_rc_req req = { 0 };
	struct mana_abi_rc_resp resp = { 0 };
	struct uverbs_span req_span = { &req, offsetof(struct mana_abi_rc_req, mmq_ring) };
	int err;

	describe(layout, order, ARRAY_SIZE(order), req.ring, req.size_bytes);
	if (extended) {
		req.mmq_ring = layout->address[MMQ];
		req.mmq_size_bytes = layout->ring_bytes[MMQ];
		req.mask = MANA_IB_RC_QP_FIXED_WQE | MANA_IB_RC_MMQ_CREATE;
		req_span = UVERBS_SPAN(req);
	}
	err = kernel_create(qp, cap, req_span, UVERBS_SPAN(resp));
	note_ids(layout, order, ARRAY_SIZE(order), resp.id);
	layout->id[MMQ] = extended ? resp.mmq_id : 0;
	return err;
}

static int create_uc(struct layout *layout, struct mana_rc_qp *qp, struct ibv_qp_cap cap)
{
	static const enum queue order[MANA_ABI_UC_QUEUES] = { SQ, RQ, MMQ };
	struct mana_abi_uc_req req = { 0 };
	struct mana_abi_uc_resp resp = { 0 };
	int err;

	describe(layout, order, ARRAY_SIZE(order), req.ring, req.size_bytes);
	err = kernel_create(qp, cap, UVERBS_SPAN(req), UVERBS_SPAN(resp));
	note_ids(layout, order, ARRAY_SIZE(order), resp.id);
	/* A kernel that is too old for UC says EINVAL. */
	return err == EINVAL && !qp->base.ctx->features ? EOPNOTSUPP : err;
}

static struct mana_ring ring_of(const struct layout *layout, enum queue queue)
{
	return (struct mana_ring){ address_to_pointer(layout->address[queue]),
				   layout->ring_bytes[queue] - 1, layout->id[queue] };
}

/*
 * @cap is what the device is to provide. It differs from the application's if software fills the
 * RQ.
 */
int mana_qp_make_queues(struct mana_rc_qp *qp, struct ibv_qp_cap cap, bool extended)
{
	struct layout layout = { 0 };
	struct mana_sq *sq = &qp->sq;
	int err;

	size_rings(&layout, qp, cap, extended);
	err = place_rings(&layout, qp);
	if (err)
		return err;
	mana_sq_set_format(sq, extended ? gdma_extended_wqe_bytes(cap.max_send_sge) : 0);
	sq->opcodes = mana_send_ops(qp->base.ibv.qp_type, extended);
	set_up_rollback(&layout, sq);
	mana_qp_rewind(qp);

	err = qp->base.ibv.qp_type == IBV_QPT_RC ? create_rc(&layout, qp, cap, extended) :
						   create_uc(&layout, qp, cap);
	if (err) {
		mana_buf_free(&qp->rings);
		return err;
	}
	sq->ring = ring_of(&layout, SQ);
	sq->ring_end = mana_ring_end(&sq->ring);
	sq->max_sges = cap.max_send_sge;
	sq->read_ring = ring_of(&layout, READ_RQ);
	sq->progress->psn_doorbell = gdma_doorbell_word(sq->read_ring.id, 1, 0);
	sq->mmq = ring_of(&layout, MMQ);
	qp->rq.ring = ring_of(&layout, RQ);
	return 0;
}
