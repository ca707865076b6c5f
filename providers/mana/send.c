// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Posts sends.
 *
 * A *plain* WR is a SEND or WRITE of one SGE with no special flag, on a queue known to have room.
 * A list of those runs through a loop that calls nothing. The first WR that is not plain hands the
 * rest of the list to the general path, which checks everything and can say what is wrong.
 */
#include "wqe.h"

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

static inline_always bool append_plain(struct mana_sq *sq, const struct ibv_send_wr *wr,
				       bool extended)
{
	uint32_t flags = wr->send_flags, last_psn = sq->next.psn;
	struct mana_payload payload;

	if (unlikely(wr->num_sge != 1 || (flags & ~PLAIN_FLAGS) ||
		     sq->next.head == sq->head_limit || (extended && sq->next.after_mmq)))
		return false;
	payload = (struct mana_payload){ wr->sg_list, 1, wr->sg_list->length };
	if (unlikely(payload.length - 1 >= sq->mtu_bytes)) {
		last_psn = last_psn_of(sq, payload.length);
		if (payload.length - 1 >= GDMA_MAX_MESSAGE_BYTES ||
		    is_before(sq->psn_limit, last_psn))
			return false;
	}

	if (likely(wr->opcode == IBV_WR_RDMA_WRITE))
		mana_put_send(sq, wr, IBV_WR_RDMA_WRITE, flags, payload, last_psn, extended, false);
	else if (likely(wr->opcode == IBV_WR_SEND))
		mana_put_send(sq, wr, IBV_WR_SEND, flags, payload, last_psn, extended, false);
	else
		return false;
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

static inline_always int append(struct mana_qp *qp, const struct ibv_send_wr *wr)
{
	struct mana_sq *sq = &qp->sq;

	if (sq->wqe_bytes ? append_plain(sq, wr, true) : append_plain(sq, wr, false))
		return 0;
	return append_any(qp, wr);
}

/* Checks @wr and writes it to the rings. The device and the poller do not learn of it yet. */
int mana_sq_append(struct mana_qp *qp, const struct ibv_send_wr *wr)
{
	return append(qp, wr);
}

static inline void publish(struct mana_sq *sq)
{
	store_relaxed(&sq->posted_psn, sq->next.psn);
	store_release(&sq->posted, sq->next.head);
}

/* Returns the doorbell for the WQEs appended so far. */
static inline uint64_t release_wqes(struct mana_sq *sq)
{
	/* A retransmission walks up to this word at any time, so the WQEs must be there first. */
	dma_write_barrier();
	__atomic_store_n(sq->right_units, sq->next.newest_position / GDMA_UNIT_BYTES,
			 __ATOMIC_RELEASE);
	sq->rung_position = sq->next.position;
	return gdma_doorbell_word(sq->ring.id, 0, sq->next.position);
}

/* Each format rings the requester RQ as its one known driver does: once per READ, or per batch. */
static void ring_reads(struct mana_qp *qp)
{
	struct mana_sq *sq = &qp->sq;

	while (sq->rung_read_position != sq->next.read_position) {
		const struct gdma_recv_head *wqe =
			mana_ring_at(&sq->read_ring, sq->rung_read_position);

		if (sq->wqe_bytes)
			sq->rung_read_position = sq->next.read_position;
		else
			sq->rung_read_position +=
				gdma_recv_wqe_bytes(field_get(GDMA_HDR_SLOTS, wqe->header));
		mana_doorbell(qp->ctx, GDMA_DB_RECV,
			      gdma_doorbell_word(sq->read_ring.id, !sq->wqe_bytes,
						 sq->rung_read_position));
	}
}

/* Tells the device of every WQE that it has not heard of. The SQ's depend on the others'. */
void mana_sq_ring(struct mana_qp *qp)
{
	struct mana_sq *sq = &qp->sq;

	if (!mana_qp_may_ring(qp))
		return;
	ring_reads(qp);
	if (sq->rung_mmq_position != sq->next.mmq_position) {
		sq->rung_mmq_position = sq->next.mmq_position;
		mana_doorbell(qp->ctx, GDMA_DB_SEND,
			      gdma_doorbell_word(sq->mmq.id, 0, sq->next.mmq_position));
	}
	if (sq->rung_position != sq->next.position)
		mana_doorbell(qp->ctx, GDMA_DB_SEND, release_wqes(sq));
}

/* Sends what was appended, unlocks, and returns @err. */
inline_never int mana_sq_finish(struct mana_qp *qp, int err)
{
	struct mana_sq *sq = &qp->sq;
	const char *refusal = sq->refusal;

	publish(sq);
	if (!mana_qp_is_direct(qp) && mana_qp_is_stopped(qp))
		mana_sq_flush_later(qp);
	mana_sq_ring(qp);
	mana_unlock(&sq->lock);
	mana_epilogue(qp->ctx);
	if (unlikely(err))
		return verbs_refuse(qp->verbs.ibv.context, err, "post send on QP %u: %s",
				    qp->verbs.ibv.qp_num, refusal);
	return 0;
}

static inline_never int post_rest(struct mana_qp *qp, struct ibv_send_wr *wr,
				  struct ibv_send_wr **bad_wr)
{
	int err = 0;

	for (; wr; wr = wr->next) {
		err = append(qp, wr);
		if (unlikely(err)) {
			*bad_wr = wr;
			break;
		}
	}
	return mana_sq_finish(qp, err);
}

static inline_never int lock_and_post(struct mana_qp *qp, struct ibv_send_wr *wr,
				      struct ibv_send_wr **bad_wr)
{
	mana_lock(&qp->sq.lock);
	return post_rest(qp, wr, bad_wr);
}

static inline_always int post_plain(struct mana_qp *qp, struct ibv_send_wr *wr,
				    struct ibv_send_wr **bad_wr, bool extended)
{
	struct mana_sq *sq = &qp->sq;
	uint64_t doorbell;

	do {
		if (!append_plain(sq, wr, extended))
			return post_rest(qp, wr, bad_wr);
	} while ((wr = wr->next));

	publish(sq);
	if (unlikely(!mana_qp_is_direct(qp)))
		return mana_sq_finish(qp, 0);
	doorbell = release_wqes(sq);
	/* The device fetches the WQEs as soon as it sees the doorbell. */
	mmio_start_barrier();
	mana_doorbell_store(qp->doorbells, GDMA_DB_SEND, doorbell);
	mana_unlock(&sq->lock);
	return 0;
}

int mana_post_send(struct ibv_qp *ibv, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr)
{
	struct mana_qp *qp = to_qp(ibv);

	if (unlikely(!wr || !mana_trylock(&qp->sq.lock)))
		return lock_and_post(qp, wr, bad_wr);
	if (qp->sq.wqe_bytes)
		return post_plain(qp, wr, bad_wr, true);
	return post_plain(qp, wr, bad_wr, false);
}
