// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The measured work. A round posts, lets the adapter complete, polls, and checks what came
 * back. Each function that has markers is kept out of line, so that a change to one cannot shift
 * the count of another.
 */
#include <unistd.h>
#include <valgrind/callgrind.h>

#include "bench/rig.h"

#define PATIENCE_MS 60000

/* Callgrind counts only what lies between a pair of markers. */
#ifdef BENCH_MARKED
#define MARKER() CALLGRIND_TOGGLE_COLLECT
#else
#define MARKER() ((void)0)
#endif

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

/* As in a real program, the choice of builders is made when compiling. Their arguments count. */
static specialised int build_as(const struct rig *rig, struct ibv_qp_ex *qp, uint64_t id,
				unsigned int count, enum ibv_wr_opcode opcode, bool one_sge)
{
	uint32_t lkey = rig->mr->lkey, rkey = rig->mr->rkey;
	uint64_t address = rig->sges[0].addr;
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
		if (one_sge)
			ibv_wr_set_sge(qp, lkey, address, MESSAGE_BYTES);
		else if (rig->row.inline_data)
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
	enum ibv_wr_opcode opcode = rig->send_wr->opcode;

	if (rig->row.sges > 1 || rig->row.inline_data)
		return build_as(rig, qp, id, count, opcode, false);
	if (opcode == IBV_WR_SEND)
		return build_as(rig, qp, id, count, IBV_WR_SEND, true);
	if (opcode == IBV_WR_RDMA_READ)
		return build_as(rig, qp, id, count, IBV_WR_RDMA_READ, true);
	return build_as(rig, qp, id, count, IBV_WR_RDMA_WRITE, true);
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

static out_of_line int repost(struct rig *rig, struct ibv_qp *qp)
{
	struct ibv_recv_wr *list = rig->recv_wr, *bad;
	unsigned int count = rig->row.round_wrs;
	struct ibv_srq *srq = rig->srq;
	int error;

	for (unsigned int i = 0; i < count; i++)
		list[i].wr_id = rig->receives_posted++;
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

static int poll_once(struct rig *rig, int count, struct ibv_wc *wc, bool receive)
{
	int taken = rig->row.new_api ? poll_new_api(rig->cq_ex, count, wc, receive) :
				       poll_classic(rig->cq, count, wc);

	rig_check(rig, taken >= 0, "the poll failed");
	return taken;
}

/* The context's thread may have taken an SRQ's message in, and be about to hand it over. */
static void wait_for_srq(const struct rig *rig)
{
	static unsigned int waited_ms;

	rig_check(rig, rig->srq && waited_ms++ < PATIENCE_MS, "a completion is missing");
	usleep(1000);
}

/* Takes the completions of the last @count WRs of this round. */
static void reap(struct rig *rig, struct lane *lane, int count, enum ibv_wc_opcode opcode)
{
	uint64_t id = rig->done + rig->row.round_wrs - count;
	bool receive = opcode == IBV_WC_RECV;
	struct ibv_wc wcs[MAX_ROUND_WRS];

	for (int taken = 0; taken < count;) {
		taken += poll_once(rig, count - taken, wcs + taken, receive);
		if (!adapter_answer_arm(rig, lane) && taken < count)
			wait_for_srq(rig);
	}
	for (const struct ibv_wc *wc = wcs; wc < wcs + count; wc++) {
		rig_check(rig, wc->status == IBV_WC_SUCCESS && wc->wr_id == id++,
			  "a completion has the wrong status or wr_id");
		rig_check(rig,
			  rig->row.new_api || (wc->opcode == opcode && wc->qp_num == lane->qp_num),
			  "a completion has the wrong opcode or QP");
		rig_check(rig, !receive || wc->byte_len == MESSAGE_BYTES,
			  "a completion has the wrong length");
	}
}

static void send_round(struct rig *rig, struct lane *lane)
{
	static const enum ibv_wc_opcode opcodes[] = {
		[IBV_WR_SEND] = IBV_WC_SEND,
		[IBV_WR_RDMA_WRITE] = IBV_WC_RDMA_WRITE,
		[IBV_WR_RDMA_READ] = IBV_WC_RDMA_READ,
	};
	int error;

	rig->buffer[0][0] = rig->done;
	error = rig->row.new_api ? post_new_api(rig, lane->qp_ex) : post_classic(rig, lane->qp);
	rig_check(rig, !error, "the post failed");
	adapter_send(rig, lane);
	reap(rig, lane, rig->row.burst ? rig->row.round_wrs : 1, opcodes[rig->send_wr->opcode]);
}

static void receive_round(struct rig *rig, struct lane *lane)
{
	uint64_t stamp = ~rig->done;

	for (unsigned int i = 0; i < rig->row.round_wrs; i++)
		adapter_receive(rig, lane, stamp);
	reap(rig, lane, rig->row.round_wrs, IBV_WC_RECV);
	rig_check(rig, rig->buffer[0][0] == stamp && rig->buffer[0][MESSAGE_WORDS - 1] == stamp,
		  "the payload is wrong");
	rig_check(rig, !repost(rig, lane->qp), "the post failed");
}

void run_rounds(struct rig *rig, unsigned int count)
{
	enum work work = rig->row.work;

	for (; count; count--, rig->done += rig->row.round_wrs) {
		struct lane *lane = &rig->lanes[rig->turn];
		struct ibv_wc wc;

		if (++rig->turn == rig->row.qps)
			rig->turn = 0;
		if (work == WORK_RECV || work == WORK_ANSWER)
			receive_round(rig, lane);
		if (work == WORK_EMPTY)
			rig_check(rig, !poll_once(rig, 1, &wc, false), "the CQ is not empty");
		else if (work != WORK_RECV)
			send_round(rig, lane);
	}
}
