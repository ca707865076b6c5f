// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The measured work. A round posts, writes the CQE that the adapter would, polls, and checks what
 * came back. Callgrind counts only what lies between a pair of markers.
 */
#include <err.h>
#include <errno.h>
#include <valgrind/callgrind.h>

#include "bench/bench.h"

#ifdef BENCH_COUNTED
#define MARKER() CALLGRIND_TOGGLE_COLLECT
#else
#define MARKER() ((void)0)
#endif

static void check(const struct rig *rig, bool holds, const char *what)
{
	if (__builtin_expect(!holds, 0))
		errx(1, "%s, round %lu: %s", rig->row.name, rig->rounds, what);
}

static int post_classic(struct rig *rig, struct ibv_qp *qp)
{
	struct ibv_send_wr *bad;
	int error;

	rig->send_wr[rig->wrs_per_round - 1].wr_id = rig->rounds;
	MARKER();
	error = ibv_post_send(qp, rig->send_wr, &bad);
	MARKER();
	return error;
}

/* Unlike a prepared ibv_send_wr, the arguments of these calls are part of the count. */
static inline __attribute__((always_inline)) int
post_built(struct rig *rig, struct ibv_qp_ex *qp, enum ibv_wr_opcode opcode, unsigned int count)
{
	uint32_t lkey = rig->sge.lkey, rkey = rig->mr->rkey;
	uint64_t address = rig->sge.addr, id = rig->rounds;
	int error;

	MARKER();
	ibv_wr_start(qp);
	while (count--) {
		qp->wr_id = id;
		qp->wr_flags = count ? 0 : IBV_SEND_SIGNALED;
		if (opcode == IBV_WR_SEND)
			ibv_wr_send(qp);
		else if (opcode == IBV_WR_RDMA_READ)
			ibv_wr_rdma_read(qp, rkey, address);
		else
			ibv_wr_rdma_write(qp, rkey, address);
		ibv_wr_set_sge(qp, lkey, address, MESSAGE_BYTES);
	}
	error = ibv_wr_complete(qp);
	MARKER();
	return error;
}

static int post_new_api(struct rig *rig, struct ibv_qp_ex *qp)
{
	switch (rig->row.work) {
	case WORK_SEND:
		return post_built(rig, qp, IBV_WR_SEND, 1);
	case WORK_READ:
		return post_built(rig, qp, IBV_WR_RDMA_READ, 1);
	case WORK_LIST:
		return post_built(rig, qp, IBV_WR_RDMA_WRITE, LIST_WRS);
	default:
		return post_built(rig, qp, IBV_WR_RDMA_WRITE, 1);
	}
}

static int post_receive(struct rig *rig, struct ibv_qp *qp)
{
	struct ibv_srq *srq = rig->srq;
	struct ibv_recv_wr *bad;
	int error;

	if (srq) {
		/* The SRQ is one WR ahead. */
		rig->recv_wr.wr_id = rig->rounds + 1;
		MARKER();
		error = ibv_post_srq_recv(srq, &rig->recv_wr, &bad);
		MARKER();
	} else {
		rig->recv_wr.wr_id = rig->rounds;
		MARKER();
		error = ibv_post_recv(qp, &rig->recv_wr, &bad);
		MARKER();
	}
	return error;
}

static inline int poll_classic(struct ibv_cq *cq, struct ibv_wc *wc)
{
	int count;

	MARKER();
	count = ibv_poll_cq(cq, 1, wc);
	MARKER();
	return count;
}

/* Reads what a program needs: which WR, whether it worked, and the length of a receive. */
static inline int poll_new_api(struct ibv_cq_ex *cq, struct ibv_wc *wc, bool receive)
{
	struct ibv_poll_cq_attr attr = {};
	int error;

	MARKER();
	error = ibv_start_poll(cq, &attr);
	if (!error) {
		wc->wr_id = cq->wr_id;
		wc->status = cq->status;
		if (receive)
			wc->byte_len = ibv_wc_read_byte_len(cq);
		ibv_end_poll(cq);
	}
	MARKER();
	return error ? -(error != ENOENT) : 1;
}

static inline void reap(struct rig *rig, const struct lane *lane, enum ibv_wc_opcode opcode)
{
	bool receive = opcode == IBV_WC_RECV;
	struct ibv_wc wc;

	if (rig->row.new_api) {
		check(rig, poll_new_api(rig->cq_ex, &wc, receive) == 1, "no completion");
	} else {
		check(rig, poll_classic(rig->cq, &wc) == 1, "no completion");
		check(rig, wc.opcode == opcode && wc.qp_num == lane->qp->qp_num,
		      "the completion has the wrong opcode or QP");
	}
	check(rig, wc.status == IBV_WC_SUCCESS && wc.wr_id == rig->rounds,
	      "the completion has the wrong status or wr_id");
	check(rig, !receive || wc.byte_len == MESSAGE_BYTES, "the completion has the wrong length");
}

static void send_round(struct rig *rig, struct lane *lane)
{
	enum work work = rig->row.work;
	uint64_t doorbell;

	check(rig, !(lane->qp_ex ? post_new_api(rig, lane->qp_ex) : post_classic(rig, lane->qp)),
	      "the post failed");
	/* In either format, a WR of one SGE takes 64 bytes of the ring and here one PSN. */
	lane->sent += rig->wrs_per_round;
	doorbell = (uint64_t)(lane->sent * 64) << 32 | lane->adapter->sq.id;
	check(rig, idle_doorbell(IDLE_DB_SEND) == doorbell, "the doorbell is wrong");
	idle_acknowledge(lane->adapter, FIRST_PSN + lane->sent - 1, lane->sent);
	reap(rig, lane,
	     work == WORK_SEND ? IBV_WC_SEND :
	     work == WORK_READ ? IBV_WC_RDMA_READ :
				 IBV_WC_RDMA_WRITE);
}

static void receive_round(struct rig *rig, struct lane *lane)
{
	uint64_t *payload, stamp = ~rig->rounds;
	size_t last = MESSAGE_BYTES / sizeof(stamp) - 1;

	check(rig, !post_receive(rig, lane->qp), "the post failed");
	payload = idle_receive(lane->adapter, MESSAGE_BYTES);
	payload[0] = payload[last] = stamp;
	reap(rig, lane, IBV_WC_RECV);
	check(rig, rig->buffer[0] == stamp && rig->buffer[last] == stamp, "the payload is wrong");
}

static void empty_round(struct rig *rig)
{
	struct ibv_wc wc;

	check(rig,
	      !(rig->row.new_api ? poll_new_api(rig->cq_ex, &wc, false) :
				   poll_classic(rig->cq, &wc)),
	      "the CQ is not empty");
}

void rig_run(struct rig *rig, unsigned int count)
{
	for (; count; count--, rig->rounds++) {
		struct lane *lane = &rig->lanes[rig->turn];

		if (++rig->turn == rig->row.qps)
			rig->turn = 0;
		if (rig->row.work == WORK_EMPTY) {
			empty_round(rig);
		} else if (rig->row.work == WORK_RECV) {
			receive_round(rig, lane);
		} else if (rig->row.work == WORK_NOTHING) {
			MARKER();
			MARKER();
		} else {
			send_round(rig, lane);
		}
	}
}
