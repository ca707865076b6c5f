// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Makes up work requests, posts them by either API, and tells the reference. */
#include "tests/simulation/world.h"

#define MAX_LIST 5
/* The rest are kept for winding down. */
#define RANDOM_WRS (MAX_WRS - 96)
#define WRONG_KEY 0x7f0000

static uint32_t random_length(uint32_t most)
{
	static const uint32_t edges[] = { 0, 1, 255, 256, 257, 512, 513, 1024, 1025 };
	uint32_t edge = edges[random_below(COUNT_OF(edges))];

	return one_in(3) && edge <= most ? edge : random_below(most + 1);
}

/* Cuts the request's memory into at most @most pieces, some of which may be empty. */
static int cut_up(const struct party *party, const struct request *request, struct ibv_sge *sge,
		  uint32_t most)
{
	uint32_t key = party->end->mr->lkey ^ (request->flaw == BAD_LKEY ? WRONG_KEY : 0);
	int count = one_in(2) ? 1 : 1 + random_below(most);
	uint32_t done = 0;

	if (!request->bytes && one_in(2))
		return 0;
	for (int i = 0; i < count; i++) {
		uint32_t left = request->bytes - done;
		uint32_t bytes = i == count - 1 ? left : random_below(left / 2 + 1);

		sge[i] = (struct ibv_sge){ (uintptr_t)request->local + done, bytes, key };
		done += bytes;
	}
	return count;
}

static struct request *new_send(struct party *party, uint32_t nth)
{
	uint32_t index = party->sends.posted + nth;
	struct request *send = &party->sends.requests[index];

	require(index < MAX_WRS);
	*send = (struct request){
		.id = request_id(party, &party->sends, index),
		.opcode = IBV_WR_RDMA_WRITE,
		.signalled = true,
		.local = room_of(party, SEND_AREA, index),
		.remote = room_of(party->peer, REMOTE_AREA, index),
	};
	return send;
}

static void choose_opcode(const struct party *party, struct request *send)
{
	/* UC takes the first five, and a legacy RC QP the first seven. */
	static const enum ibv_wr_opcode opcodes[] = {
		IBV_WR_SEND,
		IBV_WR_SEND,
		IBV_WR_SEND_WITH_IMM,
		IBV_WR_RDMA_WRITE,
		IBV_WR_RDMA_WRITE_WITH_IMM,
		IBV_WR_RDMA_READ,
		IBV_WR_RDMA_READ,
		IBV_WR_SEND_WITH_INV,
		IBV_WR_LOCAL_INV,
	};
	uint32_t choices = have(EXTENDED_WQES) ? COUNT_OF(opcodes) : 7;

	send->opcode = opcodes[random_below(party->end->attr.type == IBV_QPT_UC ? 5 : choices)];
	if (send->opcode == IBV_WR_SEND_WITH_INV || send->opcode == IBV_WR_LOCAL_INV)
		send->key = make_mr(dut.pd, send->local, 1, ALL_ACCESS)->rkey;
}

static unsigned int choose_send(const struct party *party, struct request *send, uint32_t nth)
{
	const struct end *end = party->end;
	bool remote, is_inline;
	unsigned int flags = one_in(8) ? IBV_SEND_SOLICITED : 0;

	choose_opcode(party, send);
	remote = send->opcode == IBV_WR_RDMA_WRITE || send->opcode == IBV_WR_RDMA_READ;
	is_inline =
		send->opcode != IBV_WR_RDMA_READ && send->opcode != IBV_WR_LOCAL_INV && one_in(4);
	if (send->opcode != IBV_WR_LOCAL_INV)
		send->bytes = random_length(is_inline ? end->cap.max_inline_data : MAX_BYTES);
	if (world.careless && send->bytes && !is_inline && one_in(40))
		send->flaw =
			remote && end->attr.type == IBV_QPT_RC && one_in(2) ? BAD_RKEY : BAD_LKEY;

	/* A queue that filled up with unsignalled WRs might never empty. */
	if (one_in(2) || outstanding(&party->sends) + nth + 1 >= end->cap.max_send_wr)
		flags |= IBV_SEND_SIGNALED;
	send->signalled = end->attr.signal_all || (flags & IBV_SEND_SIGNALED);
	if (end->attr.type == IBV_QPT_RC && one_in(8))
		flags |= IBV_SEND_FENCE;
	return flags | (is_inline ? IBV_SEND_INLINE : 0);
}

static void encode(const struct party *party, const struct request *send, unsigned int flags,
		   struct send *to)
{
	uint32_t most = party->end->cap.max_send_sge;
	uint32_t rkey = party->peer->end->mr->rkey ^ (send->flaw == BAD_RKEY ? WRONG_KEY : 0);

	if (send->opcode == IBV_WR_RDMA_READ && most > MAX_RECV_SGE)
		most = MAX_RECV_SGE;
	prepare_send(send);
	to->wr = (struct ibv_send_wr){
		.wr_id = send->id,
		.sg_list = to->sge,
		.num_sge =
			send->opcode == IBV_WR_LOCAL_INV ? 0 : cut_up(party, send, to->sge, most),
		.opcode = send->opcode,
		.send_flags = flags,
		.imm_data = immediate_of(send->id),
		.wr.rdma = { (uintptr_t)send->remote, rkey },
	};
	if (send->key)
		to->wr.invalidate_rkey = send->key;
	trace("  %#" PRIx64 ": opcode %d, %u bytes in %d, flags %#x, flaw %d\n", send->id,
	      send->opcode, send->bytes, to->wr.num_sge, flags, send->flaw);
}

static bool post_sends(struct party *party, struct send *list, uint32_t count)
{
	struct ibv_qp *qp = party->end->qp;
	bool classic = one_in(2);
	struct ibv_send_wr *bad;
	uint32_t taken = count;
	int error;

	for (uint32_t i = 0; i + 1 < count; i++)
		list[i].wr.next = &list[i + 1].wr;
	error = classic ? ibv_post_send(qp, &list->wr, &bad) :
			  post_extended(ibv_qp_to_qp_ex(qp), &list->wr);
	if (error)
		taken = classic ? (struct send *)bad - list : 0;
	trace("%s took %u of those\n", classic ? "ibv_post_send" : "ibv_wr_complete", taken);
	note_post(party, &party->sends, classic && error ? taken + 1 : count, taken, error);
	if (uses_srq(party->peer))
		srq_note_sends(party->peer, taken);
	return !error;
}

void post_random_sends(struct party *party)
{
	uint32_t count = one_in(2) ? 1 : 1 + random_below(MAX_LIST);
	struct send list[MAX_LIST];

	if (party->sends.posted + count > RANDOM_WRS || !has_room_for_sends(party, count))
		return;
	for (uint32_t i = 0; i < count; i++) {
		struct request *send = new_send(party, i);

		encode(party, send, choose_send(party, send, i), &list[i]);
	}
	if (one_in(12)) {
		struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(party->end->qp);

		ibv_wr_start(qp);
		for (uint32_t i = 0; i < count; i++)
			add_extended(qp, &list[i].wr);
		ibv_wr_abort(qp);
		trace("ibv_wr_abort dropped those\n");
		return;
	}
	post_sends(party, list, count);
}

bool post_marker(struct party *party)
{
	struct send marker;

	encode(party, new_send(party, 0), IBV_SEND_SIGNALED, &marker);
	return post_sends(party, &marker, 1);
}

static bool post_receives(struct party *party, uint32_t count, bool careless)
{
	struct queue *queue = &party->receives;
	struct recv list[MAX_LIST];
	struct ibv_recv_wr *bad;
	uint32_t taken = count;
	int error;

	require(queue->posted + count <= MAX_WRS);
	for (uint32_t i = 0; i < count; i++) {
		struct request *receive = &queue->requests[queue->posted + i];

		*receive = (struct request){
			.id = request_id(party, queue, queue->posted + i),
			.signalled = true,
			.bytes = careless && one_in(30) ? random_length(MAX_BYTES) : MAX_BYTES,
			.local = room_of(party, RECEIVE_AREA, queue->posted + i),
		};
		if (careless && receive->bytes && one_in(60))
			receive->flaw = BAD_LKEY;
		prepare_receive(receive);
		list[i].wr = (struct ibv_recv_wr){
			.wr_id = receive->id,
			.next = i + 1 < count ? &list[i + 1].wr : NULL,
			.sg_list = list[i].sge,
			.num_sge =
				cut_up(party, receive, list[i].sge, party->end->cap.max_recv_sge),
		};
		trace("  %#" PRIx64 ": %u bytes, flaw %d\n", receive->id, receive->bytes,
		      receive->flaw);
	}
	error = uses_srq(party) ? ibv_post_srq_recv(party->end->attr.srq, &list->wr, &bad) :
				  ibv_post_recv(party->end->qp, &list->wr, &bad);
	if (error)
		taken = (struct recv *)bad - list;
	trace("the queue took %u of those\n", taken);
	if (uses_srq(party))
		srq_note_post(error ? taken + 1 : count, taken, error, world.now_ns);
	else
		note_post(party, queue, error ? taken + 1 : count, taken, error);
	take_notices();
	return !error;
}

struct party *receiver_for(struct party *party)
{
	return uses_srq(party) ? &world.srq : party;
}

void post_random_receives(struct party *party)
{
	uint32_t count = 1 + random_below(MAX_LIST);
	bool careless = world.careless && party->end->attr.type == IBV_QPT_RC;

	party = receiver_for(party);
	if (party->receives.posted + count <= RANDOM_WRS && has_room_for_receives(party, count))
		post_receives(party, count, careless);
}

bool post_roomy_receive(struct party *party)
{
	party = receiver_for(party);
	if (uses_srq(party) ? srq_is_full() :
			      outstanding(&party->receives) == party->end->cap.max_recv_wr)
		return false;
	return has_room_for_receives(party, 1) && post_receives(party, 1, false);
}
