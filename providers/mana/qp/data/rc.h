// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * RC QPs. A UC QP is the same but for what needs acknowledgements.
 *
 * Every WR has a record, which the poster writes and the poller reads. They hold different locks,
 * and each publishes a free-running count of records to the other. The rings are sized for the
 * largest WQEs, so a free record is all the room that a WR needs, unless it is staged.
 */
#ifndef MANA_QP_DATA_RC_H
#define MANA_QP_DATA_RC_H

#include "core/doorbell.h"
#include "core/pool.h"
#include "cq/room.h"
#include "qp/qp.h"

/* Where the counters that the device sees begin. One test build starts them near their wraps. */
#ifdef MANA_NEAR_WRAP
#define MANA_FIRST_POSITION UINT32_C(0xfffffe00)
#define MANA_FIRST_SSN 0xfffff8
#define MANA_FIRST_RSN 0xfffc
#else
#define MANA_FIRST_POSITION UINT32_C(0)
#define MANA_FIRST_SSN 1
#define MANA_FIRST_RSN 1
#endif
#define MANA_FIRST_FSN seq_from_number(MANA_FIRST_SSN)

/*
 * A ring of WQEs. A position counts bytes and runs free; mana_ring_at() finds its place in the
 * ring.
 */
struct mana_ring {
	char *base;
	uint32_t mask;
	uint32_t id;
};

static inline void *mana_ring_at(const struct mana_ring *ring, uint32_t position)
{
	return ring->base + (position & ring->mask);
}

static inline struct gdma_sge *mana_ring_end(const struct mana_ring *ring)
{
	return (struct gdma_sge *)(ring->base + ring->mask + 1);
}

struct mana_send_record {
	uint64_t wr_id;
	/*
	 * Laid out as the WQE's op word, with two differences. The type is the completion's opcode,
	 * and the PSN is the WR's last rather than its first. A LOCAL_INV takes no PSN, so it has
	 * the last one before it.
	 */
	uint32_t op;
	uint32_t end_position;
};

/* Marks a WR of the MMQ, in a bit that the WQE's op word leaves free. */
#define MANA_RECORD_MMQ ((uint32_t)BIT(4))
/*
 * The poller stops only at records with one of these bits. It frees the others without a
 * completion.
 */
#define MANA_RECORD_NEEDS_COMPLETION (GDMA_OP_SIGNALED | MANA_RECORD_MMQ)

struct mana_recv_record {
	uint64_t wr_id;
	uint32_t end_position;
};

/* Beside the verbs' send flags. */
#define MANA_SEND_HOLD ((uint32_t)BIT(14))	/* WRs go to the stage. */
#define MANA_SEND_AFTER_MMQ ((uint32_t)BIT(15)) /* The MMQ has had a WQE since the SQ last did. */

/* All that posting changes, so that ibv_wr_abort() can put it back. */
struct mana_sq_cursor {
	uint32_t head;
	uint32_t position;
	uint32_t newest_position;
	uint32_t psn;
	/* The SSN minus head. A LOCAL_INV takes no SSN, and a long WR several. */
	uint32_t ssn_offset;
	uint32_t flags; /* Send flags that are added to the next WR's own. */
	uint32_t read_position;
	uint32_t mmq_position;
	uint32_t newest_read; /* Its record's index. */
	uint32_t reads;	      /* The low 16 bits are the next RSN. */
};

/* A send whose WQE and record are written, except for what depends on its data. See wqe.h. */
struct mana_draft {
	struct gdma_send_head *wqe;
	struct gdma_sge *slot; /* For its first SGE. */
	struct mana_send_record *record;
	enum mana_draft_kind {
		MANA_DRAFT_NONE,
		MANA_DRAFT_SEND, /* Its SGEs go on the SQ, as a WRITE's do too. */
		MANA_DRAFT_READ,
		MANA_DRAFT_HELD, /* It has only a record, and a slot in the stage. */
	} kind;
};

/* The verbs' opcodes that take an SQ WQE are all below this. */
#define MANA_SQ_OPCODES (IBV_WR_SEND_WITH_INV + 1)

/*
 * How far the poller has come, under the send CQ's lock. Every post and poll of a legacy RC QP
 * writes the rollback area anyway, so on such a QP this struct lies after the ring and shares that
 * cache line. The device is told only of the first member.
 */
struct mana_sq_progress {
	struct gdma_rollback rollback;
	atomic_uint retired;
	uint32_t scanned;      /* No record from retired up to here needs a completion. */
	atomic_uint acked_psn; /* The newest that a CQE has reported, consumed or not. */
	uint64_t psn_doorbell; /* The word that arms a PSN, with that field zero. */
};

/*
 * The send side: the SQ, the requester RQ that READs scatter through, and the MMQ.
 *
 * With many QPs, each line that a WR touches is a cache miss. So all that a SEND or WRITE of one
 * SGE needs lies in three: one that nobody writes, the poster's, and the poller's progress.
 * Constants that only the poster reads fill up its line.
 */
struct mana_sq {
	/* Set at creation, or with the MTU. */
	own_cache_line char *doorbells;
	struct mana_ring ring;
	struct mana_sq_progress *progress;
	struct mana_send_record *records;
	uint32_t record_mask;
	uint32_t min_wqe_bytes; /* Only a legacy WQE is ever larger. */
	uint64_t write_header;	/* Headers are for one SGE. */
	uint32_t *right_units;	/* The rollback area's word, or unused_right_units. */

	/* The poster's, under the lock. */
	own_cache_line _Atomic uint64_t published; /* The poller changes it too; see arm.h. */
	struct mana_lock lock;
	bool needs_more_than_sq; /* The requester RQ, the MMQ or the stage may have new WRs. */
	uint8_t min_tail_bytes;
	uint32_t head_limit; /* Posting reads the poller's counter only when head gets here. */
	uint32_t rung_position;
	uint32_t mtu_bytes;
	uint32_t unused_right_units;
	uint64_t send_header;
	struct mana_sq_cursor next;
	uint32_t psn_limit;
	uint32_t rung_reads;
	uint32_t rung_read_position;
	uint32_t rung_mmq_position;

	/* The poller's, under the send CQ's lock. */
	own_cache_line struct mana_sq_progress own_progress; /* If there is no rollback area. */
	uint32_t done_fsn;
	uint32_t retired_fsn;
	bool error_assigned; /* No later error CQE may change failed_wr. */
	uint32_t failed_wr;
	uint32_t vendor_err; /* The failed WR's, if there is one. */
	struct mana_cq_source source;

	/* More constants: first for gathers, inline data and messages of several packets. */
	/*
	 * Masks a count of extra slots: down to even on a legacy QP, and to 0 on an extended one.
	 */
	own_cache_line uint64_t growth_mask;
	size_t max_sges;
	struct gdma_sge *ring_end;
	uint64_t inline_address;
	uint32_t inline_stride;
	uint32_t inline_lkey;
	uint32_t mtu_shift;
	uint32_t opcodes; /* A bit for each opcode that the QP accepts. */
	bool extended;
	uint64_t write_imm_header;
	uint64_t read_header;
	uint32_t *read_lengths; /* One beside each record, since no CQE gives a READ's length. */
	struct mana_ring read_ring;
	struct mana_ring mmq;
	struct mana_piece inline_ring;
	struct mana_stage *stage;
};

static_assert(offsetof(struct mana_sq, next.read_position) == 2 * CACHE_LINE_BYTES,
	      "a post touches two lines");

struct mana_rq {
	/* Set at creation. */
	own_cache_line char *doorbells;
	struct mana_ring ring;
	struct mana_recv_record *records;
	uint32_t record_mask;

	/* The poster's, under the lock. */
	own_cache_line struct mana_lock lock;
	uint32_t head;
	uint32_t head_limit;
	uint32_t position;
	uint32_t rung;
	atomic_uint posted; /* For the poller. */

	/* The poller's, under the receive CQ's lock. */
	own_cache_line atomic_uint retired;
	uint32_t retired_position;
	bool error_assigned;
	uint32_t vendor_err; /* For the oldest receive. */
	struct mana_cq_source source;
};

/* An open ibv_wr_start() region, under the SQ's lock. */
struct mana_wr_batch {
	struct mana_draft draft;
	enum mana_refusal refusal;
	struct mana_sq_cursor start;
};

#define MANA_FAILURE_UNREPORTED (1U << 16)

/*
 * For a QP whose RQ is filled by software, and not by the application. That software also takes
 * the QP's receive reservation, and is the handler of its ring. All but release run under the
 * control lock.
 */
struct mana_recv_ops {
	/* Before a move to INIT, RTR or RTS. It may change what the kernel is told. */
	int (*prepare_modify)(struct mana_rc_qp *qp, enum ibv_qp_state to, struct ibv_qp_attr *attr,
			      int *mask);
	/* Stands in for the error scan, which passes over a ring that has a handler. */
	void (*look_for_error)(struct mana_rc_qp *qp);
	void (*entered_error)(struct mana_rc_qp *qp);
	void (*mute)(struct mana_rc_qp *qp, bool muted);
	/* The device has reset or destroyed the QP, which is muted. */
	void (*rewind)(struct mana_rc_qp *qp);
	void (*release)(struct mana_rc_qp *qp);
};

/* A fault may give an error CQE on each queue of a side, and the move to ERR one more. */
#define MANA_SEND_ERROR_CQES 4
#define MANA_RECV_ERROR_CQES 3

struct mana_rc_qp {
	struct mana_qp base;

	const struct mana_recv_ops *recv_ops; /* NULL if the application posts to the RQ. */
	void *recv_state;
	/* Copied from its reservations, so that a poll touches one line less. */
	struct mana_cq_ring *send_cq_ring;
	struct mana_cq_ring *recv_cq_ring;

	own_cache_line struct mana_sq sq;
	struct mana_rq rq;
	own_cache_line struct mana_wr_batch batch;

	/* From a poller to the deferred work that completes a failure. */
	own_cache_line struct mana_deferred fail;
	atomic_uint failure; /* The first vendor error, and MANA_FAILURE_UNREPORTED. */

	/* Under the control lock. */
	struct mana_cq_reservation send_reservation;
	struct mana_cq_reservation recv_reservation;
	struct mana_buf rings;
	uint32_t soft_receives; /* The depth of an RQ that has recv_ops. */
	uint16_t scanned_err;	/* The vendor error of the first error CQE that nobody polled. */
	bool fatal_raised;
};

static inline struct mana_rc_qp *to_rc_qp(struct ibv_qp *ibv)
{
	return container_of(ibv, struct mana_rc_qp, base.ibv);
}

/* Call with the last word of a new CQE of @cq, before reading the rest. */
static inline struct mana_rc_qp *mana_cq_find_qp(struct mana_cq *cq, uint32_t info)
{
	/*
	 * The device writes the owner bits last. Load them before the body, or we could pair a new
	 * owner with the body from the previous lap.
	 */
	dma_read_barrier();
	return mana_qp_table_find(&cq->ctx->qps, info);
}

static inline bool mana_qp_has_two_cqs(const struct mana_rc_qp *qp)
{
	return qp->base.ibv.send_cq != qp->base.ibv.recv_cq;
}

static inline bool mana_qp_is_stopped(struct mana_rc_qp *qp)
{
	return load_acquire(&qp->base.slow_path) & MANA_QP_STOPPED;
}

static inline bool mana_qp_may_ring(struct mana_rc_qp *qp)
{
	return !(load_relaxed(&qp->base.slow_path) & (MANA_QP_MUTED | MANA_QP_STOPPED));
}

/* How many records the poster has published. */
static inline uint32_t mana_sq_posted(struct mana_sq *sq)
{
	return load_acquire(&sq->published) >> 32;
}

static inline uint32_t mana_sq_acked_psn(const struct mana_sq *sq)
{
	return load_acquire(&sq->progress->acked_psn);
}

/* Gives up the WQEs before @position. Needs the send CQ's lock. */
static inline void mana_sq_free_wqes(struct mana_sq_progress *progress, uint32_t position)
{
	__atomic_store_n(&progress->rollback.left_units, position / GDMA_UNIT_BYTES,
			 __ATOMIC_RELEASE);
	/* The device must see that it cannot roll back to these before they are reused. */
	dma_write_barrier();
}

/* Whether @psn has reached the last packet of the WR whose record has @op. */
static inline bool mana_psn_covers(uint32_t psn, uint32_t op)
{
	return !is_before(psn | ~SEQ_MASK, op);
}

static inline struct mana_send_record *mana_send_record(const struct mana_sq *sq, uint32_t index)
{
	return &sq->records[index & sq->record_mask];
}

static inline uint32_t *mana_read_length(const struct mana_sq *sq, uint32_t index)
{
	return &sq->read_lengths[index & sq->record_mask];
}

static inline struct mana_recv_record *mana_recv_record(const struct mana_rq *rq, uint32_t index)
{
	return &rq->records[index & rq->record_mask];
}

#endif
