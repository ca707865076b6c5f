// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Posts sends.
 *
 * A *plain* WR has one SGE and no special flag. Plain WRs run through a loop that calls nothing,
 * and so saves few registers. The first WR that is not plain hands the rest of its list to the
 * general path, which checks everything and can say what is wrong.
 */
#include "qp/data/send.h"

#include "qp/data/flush.h"
#include "qp/data/inline.h"
#include "qp/data/wqe.h"

#define PLAIN_FLAGS (IBV_SEND_SIGNALED | IBV_SEND_SOLICITED)

/* PSNs compare rightly only within half their range. */
#define PSN_WINDOW (UINT32_C(1) << 23)
#define MAX_MESSAGE_PACKETS (GDMA_MAX_MESSAGE_BYTES / 256)

static uint64_t header_checks(enum ibv_wr_opcode opcode, bool extended)
{
	if (opcode == IBV_WR_RDMA_READ)
		return extended ? GDMA_HDR_CHECK_RSN : 0;
	return extended || opcode != IBV_WR_RDMA_WRITE ? GDMA_HDR_CHECK_SN : 0;
}

void mana_sq_set_mtu(struct mana_sq *sq, enum ibv_mtu mtu)
{
	bool extended = sq->wqe_bytes;

	sq->mtu_shift = mtu - IBV_MTU_256 + 8;
	sq->mtu_bytes = BIT(sq->mtu_shift);
	for (enum ibv_wr_opcode opcode = 0; opcode < MANA_SQ_OPCODES; opcode++) {
		bool long_oob = mana_has_long_oob(opcode, extended);

		sq->headers[opcode] =
			(extended ? GDMA_HDR_EXTENDED : 0) | header_checks(opcode, extended) |
			field_put(GDMA_HDR_OOB, long_oob ? GDMA_OOB_LONG : GDMA_OOB_SHORT) |
			field_put(GDMA_HDR_MTU, sq->mtu_bytes) |
			mana_header_slots(sq, opcode, 1, extended);
	}
}

/* @length is not 0. */
static inline uint32_t last_psn_of(const struct mana_sq *sq, uint32_t length)
{
	return sq->next.psn + seq_from_number((length - 1) >> sq->mtu_shift);
}

/* The caller has found a free record. */
static inline_always bool append_plain(struct mana_sq *sq, const struct ibv_send_wr *wr,
				       bool extended, bool wide)
{
	uint32_t flags = wr->send_flags, last_psn = sq->next.psn;
	struct mana_payload payload;

	if (unlikely(wr->num_sge != 1 || (flags & ~PLAIN_FLAGS) ||
		     (extended && sq->next.after_mmq)))
		return false;
	payload = (struct mana_payload){ wr->sg_list, 1, wr->sg_list->length };
	if (unlikely(payload.length - 1 >= sq->mtu_bytes)) {
		last_psn = last_psn_of(sq, payload.length);
		if (payload.length - 1 >= GDMA_MAX_MESSAGE_BYTES ||
		    is_before(sq->psn_limit, last_psn))
			return false;
	}

#define PUT(opcode) mana_put_send(sq, wr, opcode, flags, payload, last_psn, extended, false)
	if (wr->opcode == IBV_WR_RDMA_WRITE)
		PUT(IBV_WR_RDMA_WRITE);
	else if (wr->opcode == IBV_WR_SEND)
		PUT(IBV_WR_SEND);
	else if (wide && wr->opcode == IBV_WR_RDMA_READ && (sq->opcodes & BIT(IBV_WR_RDMA_READ)))
		PUT(IBV_WR_RDMA_READ);
	else if (wide && wr->opcode == IBV_WR_RDMA_WRITE_WITH_IMM)
		PUT(IBV_WR_RDMA_WRITE_WITH_IMM);
	else if (wide && wr->opcode == IBV_WR_SEND_WITH_IMM)
		PUT(IBV_WR_SEND_WITH_IMM);
	else
		return false;
#undef PUT
	return true;
}

static int refuse(struct mana_sq *sq, int err, const char *why)
{
	sq->refusal = why;
	return err;
}

/* Sees how far the poller has come, and moves the limits on. */
static int refresh_limits(struct mana_qp *qp)
{
	struct mana_sq *sq = &qp->sq;
	uint32_t retired = load_acquire(&sq->retired);
	uint32_t oldest_psn = sq->next.psn;

	if (load_relaxed(&qp->state) != IBV_QPS_RTS && !mana_qp_is_stopped(qp))
		return refuse(sq, EINVAL, "the QP is not in RTS or ERR");
	if (retired != sq->next.head)
		oldest_psn = mana_send_record(sq, retired)->op & SEQ_MASK;
	sq->head_limit = retired + qp->cap.max_send_wr;
	/* Allow for the oldest message's other packets, and for short WRs, which go unchecked. */
	sq->psn_limit = oldest_psn +
			seq_from_number(PSN_WINDOW - MAX_MESSAGE_PACKETS - qp->cap.max_send_wr);
	return sq->next.head == sq->head_limit ? refuse(sq, ENOMEM, "the send queue is full") : 0;
}

/* Checks all but the data, and finds room. */
static inline int admit(struct mana_qp *qp, const struct ibv_send_wr *wr)
{
	struct mana_sq *sq = &qp->sq;

	if ((unsigned int)wr->opcode >= MANA_SQ_OPCODES || !(sq->opcodes & BIT(wr->opcode))) {
		if (mana_qp_is_raw(qp))
			return refuse(sq, EOPNOTSUPP,
				      "raw packet queues are driven through manadv");
		if (wr->opcode == IBV_WR_BIND_MW)
			return refuse(sq, EOPNOTSUPP, "no known WQE binds a memory window");
		return refuse(sq, EINVAL, "this QP cannot do that opcode");
	}
	if (wr->send_flags & ~(MANA_SEND_FLAGS | IBV_SEND_INLINE))
		return refuse(sq, EINVAL, "unknown send flag");
	return sq->next.head == sq->head_limit ? refresh_limits(qp) : 0;
}

static inline_always int append_payload(struct mana_qp *qp, const struct ibv_send_wr *wr,
					struct mana_payload payload)
{
	struct mana_sq *sq = &qp->sq;
	uint32_t last_psn = last_psn_of(sq, MAX(payload.length, 1));

	if (last_psn != sq->next.psn && is_before(sq->psn_limit, last_psn) &&
	    (refresh_limits(qp) || is_before(sq->psn_limit, last_psn)))
		return refuse(sq, ENOMEM, "too many packets are outstanding");
	mana_put_send(sq, wr, wr->opcode, wr->send_flags & MANA_SEND_FLAGS, payload, last_psn,
		      sq->wqe_bytes, sq->next.after_mmq);
	return 0;
}

int mana_sq_append_inline(struct mana_qp *qp, const struct ibv_send_wr *wr,
			  const struct ibv_data_buf *pieces, size_t count)
{
	struct ibv_sge sge;
	int err = admit(qp, wr);

	if (err)
		return err;
	if (wr->opcode == IBV_WR_RDMA_READ)
		return refuse(&qp->sq, EINVAL, "a READ cannot be inline");
	if (!mana_inline_stage(qp, pieces, count, &sge))
		return refuse(&qp->sq, EINVAL, "the data is longer than max_inline_data");
	return append_payload(qp, wr,
			      sge.length ? (struct mana_payload){ &sge, 1, sge.length } :
					   mana_no_payload);
}

static inline_never int append_sges_inline(struct mana_qp *qp, const struct ibv_send_wr *wr)
{
	struct ibv_data_buf pieces[GDMA_MAX_SEND_SGE];

	for (int i = 0; i < wr->num_sge; i++)
		pieces[i] = (struct ibv_data_buf){ address_to_pointer(wr->sg_list[i].addr),
						   wr->sg_list[i].length };
	return mana_sq_append_inline(qp, wr, pieces, wr->num_sge);
}

static inline_never int append_any(struct mana_qp *qp, const struct ibv_send_wr *wr)
{
	struct ibv_sge kept[GDMA_MAX_SEND_SGE];
	struct mana_sq *sq = &qp->sq;
	struct mana_payload payload;
	int err = admit(qp, wr);

	if (err)
		return err;
	if (wr->opcode == IBV_WR_LOCAL_INV) {
		mana_put_local_inv(sq, wr);
		return 0;
	}
	if ((uint32_t)wr->num_sge > qp->cap.max_send_sge)
		return refuse(sq, EINVAL, "more SGEs than max_send_sge");
	if (wr->opcode == IBV_WR_RDMA_READ && wr->num_sge > GDMA_MAX_RECV_SGE)
		return refuse(sq, EINVAL, "more SGEs than max_sge_rd");
	if (wr->send_flags & IBV_SEND_INLINE)
		return append_sges_inline(qp, wr);
	if (!mana_payload_gather(&payload, kept, wr->sg_list, wr->num_sge, GDMA_MAX_MESSAGE_BYTES))
		return refuse(sq, EINVAL, "the message is longer than 16 MiB");
	return append_payload(qp, wr, payload);
}

/* Checks @wr and writes it to the rings. The device and the poller do not learn of it yet. */
int mana_sq_append(struct mana_qp *qp, const struct ibv_send_wr *wr)
{
	struct mana_sq *sq = &qp->sq;

	if (likely(sq->next.head != sq->head_limit) &&
	    (sq->wqe_bytes ? append_plain(sq, wr, true, true) : append_plain(sq, wr, false, true)))
		return 0;
	return append_any(qp, wr);
}

/* Returns the doorbell for the WQEs appended so far. */
static inline uint64_t release_wqes(struct mana_sq *sq, const struct mana_sq_cursor *next)
{
	/* A retransmission walks up to this word at any time, so the WQEs must be there first. */
	dma_write_barrier();
	__atomic_store_n(sq->right_units, next->newest_position / GDMA_UNIT_BYTES,
			 __ATOMIC_RELEASE);
	sq->rung_position = next->position;
	return gdma_doorbell_word(sq->ring.id, 0, next->position);
}

/* @direct says that the QP has no slow-path flag. */
static inline_always void ring(struct mana_qp *qp, enum gdma_doorbell which, uint64_t word,
			       bool direct)
{
	if (direct)
		mana_doorbell_announce(qp->doorbells, which, word);
	else
		mana_doorbell(qp->ctx, which, word);
}

/* Each format rings the requester RQ as its one known driver does: once per READ, or per batch. */
static inline_always void ring_reads(struct mana_qp *qp, bool extended, bool direct)
{
	struct mana_sq *sq = &qp->sq;

	while (sq->rung_read_position != sq->next.read_position) {
		const struct gdma_recv_head *wqe =
			mana_ring_at(&sq->read_ring, sq->rung_read_position);

		if (extended)
			sq->rung_read_position = sq->next.read_position;
		else
			sq->rung_read_position +=
				gdma_recv_wqe_bytes(field_get(GDMA_HDR_SLOTS, wqe->header));
		ring(qp, GDMA_DB_RECV,
		     gdma_doorbell_word(sq->read_ring.id, !extended, sq->rung_read_position),
		     direct);
	}
}

/* Tells the device of every WQE that it has not heard of. The SQ's depend on the others'. */
static inline_always void ring_all(struct mana_qp *qp, bool direct)
{
	struct mana_sq *sq = &qp->sq;

	ring_reads(qp, sq->wqe_bytes, direct);
	if (sq->rung_mmq_position != sq->next.mmq_position) {
		sq->rung_mmq_position = sq->next.mmq_position;
		ring(qp, GDMA_DB_SEND, gdma_doorbell_word(sq->mmq.id, 0, sq->next.mmq_position),
		     direct);
	}
	if (sq->rung_position != sq->next.position)
		ring(qp, GDMA_DB_SEND, release_wqes(sq, &sq->next), direct);
}

void mana_sq_ring(struct mana_qp *qp)
{
	if (mana_qp_may_ring(qp))
		ring_all(qp, false);
}

static inline_never int finish_slowly(struct mana_qp *qp, int err)
{
	const char *refusal = qp->sq.refusal;

	if (mana_qp_is_stopped(qp))
		mana_sq_flush_later(qp);
	mana_sq_ring(qp);
	mana_unlock(&qp->sq.lock);
	mana_run_deferred(qp->ctx);
	if (err)
		return verbs_refuse(qp->verbs.ibv.context, err, "post send on QP %u: %s",
				    qp->verbs.ibv.qp_num, refusal);
	return 0;
}

/* Sends what was appended, unlocks, and returns @err. */
inline_never int mana_sq_finish(struct mana_qp *qp, int err)
{
	store_release(&qp->sq.posted, qp->sq.next.head);
	if (unlikely(!mana_qp_is_direct(qp) || err))
		return finish_slowly(qp, err);
	ring_all(qp, true);
	mana_unlock(&qp->sq.lock);
	return 0;
}

static inline_never int post_any(struct mana_qp *qp, struct ibv_send_wr *wr,
				 struct ibv_send_wr **bad_wr)
{
	int err = 0;

	while (wr && !(err = mana_sq_append(qp, wr)))
		wr = wr->next;
	if (err)
		*bad_wr = wr;
	return mana_sq_finish(qp, err);
}

static inline_never int post_past_limit(struct mana_qp *qp, struct ibv_send_wr *wr,
					struct ibv_send_wr **bad_wr)
{
	return (refresh_limits(qp) ? post_any : qp->sq.post_held)(qp, wr, bad_wr);
}

/* The copies of the plain loop, each of which hands over to the next. */
enum breadth {
	LONE,	/* One SEND or WRITE: no loop at all. */
	NARROW, /* A list of them. */
	WIDE,	/* Immediates and READs too. */
};

static inline_always int post_plain(struct mana_qp *qp, struct ibv_send_wr *wr,
				    struct ibv_send_wr **bad_wr, bool extended,
				    enum breadth breadth, mana_post_fn *narrow, mana_post_fn *wide)
{
	struct mana_sq *sq = &qp->sq;

	if (breadth == LONE && wr->next)
		return narrow(qp, wr, bad_wr);
	do {
		if (unlikely(sq->next.head == sq->head_limit))
			return (breadth == WIDE ? post_any : post_past_limit)(qp, wr, bad_wr);
		if (!append_plain(sq, wr, extended, breadth == WIDE))
			return (breadth == WIDE ? post_any : wide)(qp, wr, bad_wr);
	} while (breadth != LONE && (wr = wr->next));

	struct mana_sq_cursor next = sq->next;

	store_release(&sq->posted, next.head);
	if (unlikely(!mana_qp_is_direct(qp)))
		return finish_slowly(qp, 0);
	if (breadth == WIDE)
		ring_reads(qp, extended, true);
	ring(qp, GDMA_DB_SEND, release_wqes(sq, &next), true);
	mana_unlock(&sq->lock);
	return 0;
}

#define POSTER(name, ...)                                                                          \
	static inline_never int name(struct mana_qp *qp, struct ibv_send_wr *wr,                   \
				     struct ibv_send_wr **bad_wr)                                  \
	{                                                                                          \
		return post_plain(qp, wr, bad_wr, __VA_ARGS__);                                    \
	}

POSTER(post_legacy_wide, false, WIDE, NULL, NULL)
POSTER(post_legacy_list, false, NARROW, NULL, post_legacy_wide)
POSTER(post_legacy, false, LONE, post_legacy_list, post_legacy_wide)
POSTER(post_extended_wide, true, WIDE, NULL, NULL)
POSTER(post_extended_list, true, NARROW, NULL, post_extended_wide)
POSTER(post_extended, true, LONE, post_extended_list, post_extended_wide)

static inline_never int post_contended(struct mana_qp *qp, struct ibv_send_wr *wr,
				       struct ibv_send_wr **bad_wr)
{
	mana_lock_contended(&qp->sq.lock);
	return qp->sq.post_held(qp, wr, bad_wr);
}

/*
 * A poller on another core takes three of the lines that a post writes. Stores would win them back
 * one after the other, so ask for them together.
 */
static int post_locking(struct mana_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr)
{
	prefetch_for_write(&qp->sq.posted);
	prefetch_for_write(qp->sq.right_units);
	if (unlikely(!mana_grab(&qp->sq.lock)))
		return post_contended(qp, wr, bad_wr);
	prefetch_for_write(mana_send_record(&qp->sq, qp->sq.next.head));
	return qp->sq.post_held(qp, wr, bad_wr);
}

/* @wqe_bytes is 0 for the legacy format. */
void mana_sq_set_format(struct mana_sq *sq, uint32_t wqe_bytes)
{
	sq->wqe_bytes = wqe_bytes;
	sq->post_held = wqe_bytes ? post_extended : post_legacy;
	sq->post = sq->lock.elided ? sq->post_held : post_locking;
}

int mana_post_send(struct ibv_qp *ibv, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr)
{
	struct mana_qp *qp = to_qp(ibv);

	return likely(wr) ? qp->sq.post(qp, wr, bad_wr) : 0;
}
