// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The measured work. A round posts, lets the adapter complete, polls once, and checks what came
 * back. Each function that has markers is kept out of line, so that a change to one cannot shift
 * the count of another.
 */
#include "bench/round.h"

#include <errno.h>

#include "bench/adapter.h"
#include "bench/marker.h"

#define out_of_line __attribute__((noinline))
#define specialised inline __attribute__((always_inline))

static out_of_line int post_list(struct ibv_qp *qp, struct ibv_send_wr *list)
{
	struct ibv_send_wr *bad;
	int error;

	MARKER();
	error = ibv_post_send(qp, list, &bad);
	MARKER();
	return error;
}

static int post_classic(struct rig *rig, struct ibv_qp *qp)
{
	int error = 0;

	for (unsigned int i = 0; i < rig->row.round_wrs; i++)
		rig->send_wr[i].wr_id = rig->done + i;
	if (!rig->row.burst)
		return post_list(qp, rig->send_wr);
	for (unsigned int i = 0; i < rig->row.round_wrs && !error; i++)
		error = post_list(qp, &rig->send_wr[i]);
	return error;
}

/* The usual program: it knows its opcode, and has one SGE. Its arguments are part of the count. */
static specialised int build_plain(const struct rig *rig, struct ibv_qp_ex *qp, uint64_t id,
				   enum work work, unsigned int count)
{
	uint32_t lkey = rig->mr->lkey, rkey = rig->mr->rkey;
	uint64_t address = rig->sges[0].addr;
	int error;

	MARKER();
	ibv_wr_start(qp);
	while (count--) {
		qp->wr_id = id;
		qp->wr_flags = count ? 0 : IBV_SEND_SIGNALED;
		if (work == WORK_SEND)
			ibv_wr_send(qp);
		else if (work == WORK_READ)
			ibv_wr_rdma_read(qp, rkey, address);
		else
			ibv_wr_rdma_write(qp, rkey, address);
		ibv_wr_set_sge(qp, lkey, address, MESSAGE_BYTES);
	}
	error = ibv_wr_complete(qp);
	MARKER();
	return error;
}

/* Any other row. Choosing among the builders adds a few instructions to the count. */
static out_of_line int build_any(const struct rig *rig, struct ibv_qp_ex *qp, uint64_t id,
				 unsigned int count)
{
	const struct ibv_send_wr *wr = rig->send_wr;
	int error;

	MARKER();
	ibv_wr_start(qp);
	while (count--) {
		qp->wr_id = id;
		qp->wr_flags = count ? 0 : IBV_SEND_SIGNALED;
		if (wr->opcode == IBV_WR_SEND)
			ibv_wr_send(qp);
		else if (wr->opcode == IBV_WR_SEND_WITH_IMM)
			ibv_wr_send_imm(qp, wr->imm_data);
		else if (wr->opcode == IBV_WR_RDMA_WRITE)
			ibv_wr_rdma_write(qp, wr->wr.rdma.rkey, wr->wr.rdma.remote_addr);
		else if (wr->opcode == IBV_WR_RDMA_READ)
			ibv_wr_rdma_read(qp, wr->wr.rdma.rkey, wr->wr.rdma.remote_addr);
		else
			ibv_wr_rdma_write_imm(qp, wr->wr.rdma.rkey, wr->wr.rdma.remote_addr,
					      wr->imm_data);
		if (rig->row.inline_data)
			ibv_wr_set_inline_data_list(qp, rig->row.sges, rig->pieces);
		else
			ibv_wr_set_sge_list(qp, rig->row.sges, rig->sges);
	}
	error = ibv_wr_complete(qp);
	MARKER();
	return error;
}

/* Builds @count WRs that all have @id, and signals the last. */
static out_of_line int build(const struct rig *rig, struct ibv_qp_ex *qp, uint64_t id,
			     unsigned int count)
{
	const struct row *row = &rig->row;

	if (row->sges > 1 || row->immediate || row->inline_data)
		return build_any(rig, qp, id, count);
	if (count > 1)
		return row->work == WORK_WRITE ? build_plain(rig, qp, id, WORK_WRITE, count) :
						 build_any(rig, qp, id, count);
	if (row->work == WORK_SEND)
		return build_plain(rig, qp, id, WORK_SEND, 1);
	if (row->work == WORK_READ)
		return build_plain(rig, qp, id, WORK_READ, 1);
	return build_plain(rig, qp, id, WORK_WRITE, 1);
}

static int post_new_api(struct rig *rig, struct ibv_qp_ex *qp)
{
	unsigned int count = rig->row.round_wrs;
	int error = 0;

	if (!rig->row.burst)
		return build(rig, qp, rig->done + count - 1, count);
	for (unsigned int i = 0; i < count && !error; i++)
		error = build(rig, qp, rig->done + i, 1);
	return error;
}

static out_of_line int post_receives(struct rig *rig, struct ibv_qp *qp)
{
	struct ibv_recv_wr *list = rig->recv_wr, *bad;
	unsigned int count = rig->row.round_wrs;
	struct ibv_srq *srq = rig->srq;
	int error;

	for (unsigned int i = 0; i < count; i++)
		list[i].wr_id = rig->done + rig->srq_lead + i;
	if (srq) {
		MARKER();
		error = ibv_post_srq_recv(srq, list, &bad);
		MARKER();
	} else {
		MARKER();
		error = ibv_post_recv(qp, list, &bad);
		MARKER();
	}
	return error;
}

static out_of_line int poll_classic(struct ibv_cq *cq, int count, struct ibv_wc *wc)
{
	MARKER();
	count = ibv_poll_cq(cq, count, wc);
	MARKER();
	return count;
}

/* Reads what a program needs: which WR, whether it worked, and the length of a receive. */
static specialised int read_completions(struct ibv_cq_ex *cq, int count, struct ibv_wc *wc,
					bool receive)
{
	struct ibv_poll_cq_attr attr = {};
	int error, taken = 0;

	MARKER();
	error = ibv_start_poll(cq, &attr);
	if (!error) {
		do {
			wc[taken].wr_id = cq->wr_id;
			wc[taken].status = cq->status;
			if (receive)
				wc[taken].byte_len = ibv_wc_read_byte_len(cq);
		} while (++taken < count && !ibv_next_poll(cq));
		ibv_end_poll(cq);
	}
	MARKER();
	return error && error != ENOENT ? -1 : taken;
}

static out_of_line int poll_new_api(struct ibv_cq_ex *cq, int count, struct ibv_wc *wc,
				    bool receive)
{
	if (count > 1)
		return read_completions(cq, count, wc, receive);
	return receive ? read_completions(cq, 1, wc, true) : read_completions(cq, 1, wc, false);
}

static int poll_once(struct rig *rig, int count, struct ibv_wc *wc)
{
	if (rig->row.new_api)
		return poll_new_api(rig->cq_ex, count, wc, rig->row.work == WORK_RECV);
	return poll_classic(rig->cq, count, wc);
}

/* Takes the completions of the last @count WRs of this round. */
static void reap(struct rig *rig, const struct lane *lane, int count)
{
	static const enum ibv_wc_opcode opcodes[] = {
		[WORK_SEND] = IBV_WC_SEND,
		[WORK_WRITE] = IBV_WC_RDMA_WRITE,
		[WORK_READ] = IBV_WC_RDMA_READ,
		[WORK_RECV] = IBV_WC_RECV,
	};
	uint64_t id = rig->done + rig->row.round_wrs - count;
	struct ibv_wc wcs[MAX_ROUND_WRS];

	for (int taken = 0;; adapter_continue(rig)) {
		int more = poll_once(rig, count - taken, wcs + taken);

		rig_check(rig, more >= 0, "the poll failed");
		taken += more;
		if (taken == count)
			break;
	}
	for (const struct ibv_wc *wc = wcs; wc < wcs + count; wc++) {
		rig_check(rig, wc->status == IBV_WC_SUCCESS && wc->wr_id == id++,
			  "a completion has the wrong status or wr_id");
		rig_check(rig,
			  rig->row.new_api || (wc->opcode == opcodes[rig->row.work] &&
					       wc->qp_num == lane->qp_num),
			  "a completion has the wrong opcode or QP");
		rig_check(rig, rig->row.work != WORK_RECV || wc->byte_len == MESSAGE_BYTES,
			  "a completion has the wrong length");
	}
}

static void send_round(struct rig *rig, struct lane *lane)
{
	rig->buffer[0][0] = rig->done;
	rig_check(rig,
		  !(lane->qp_ex ? post_new_api(rig, lane->qp_ex) : post_classic(rig, lane->qp)),
		  "the post failed");
	adapter_send(rig, lane);
	reap(rig, lane, rig->row.burst ? rig->row.round_wrs : 1);
}

static void receive_round(struct rig *rig, struct lane *lane)
{
	uint64_t stamp = ~rig->done;

	rig_check(rig, !post_receives(rig, lane->qp), "the post failed");
	adapter_receive(rig, lane, stamp);
	reap(rig, lane, rig->row.round_wrs);
	rig_check(rig, rig->buffer[0][0] == stamp && rig->buffer[0][MESSAGE_WORDS - 1] == stamp,
		  "the payload is wrong");
}

void run_rounds(struct rig *rig, unsigned int count)
{
	for (; count; count--, rig->done += rig->row.round_wrs) {
		struct lane *lane = &rig->lanes[rig->turn];
		struct ibv_wc wc;

		if (++rig->turn == rig->row.qps)
			rig->turn = 0;
		if (rig->row.work == WORK_EMPTY) {
			rig_check(rig, !poll_once(rig, 1, &wc), "the CQ is not empty");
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
