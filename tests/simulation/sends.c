// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Makes up sends, posts them by either API, and tells the reference. */
#include <sys/param.h>

#include "tests/simulation/world.h"
#include "tests/ud/fixture.h"

/* Each message to the SRQ takes one of the same MAX_WRS, or two if the wire repeats it. */
#define MAX_SRQ_MESSAGES 192
/* The least MTU of an Ethernet port. */
#define MAX_DATAGRAM_BYTES 1024
#define WRONG_KEY 0x7f0000

uint32_t random_length(uint32_t most)
{
	static const uint32_t edges[] = { 0, 1, 255, 256, 257, 512, 513, 1024, 1025 };
	uint32_t edge = edges[random_below(COUNT_OF(edges))];

	return one_in(3) && edge <= most ? edge : random_below(most + 1);
}

static const struct ibv_mr *mr_of(const struct party *party, const struct request *request)
{
	return is_long(request) ? world.long_mr : party->end->mr;
}

int cut_up(const struct party *party, const struct request *request, struct ibv_sge *sge,
	   uint32_t most)
{
	uint32_t key = mr_of(party, request->forwards ?: request)->lkey ^
		       (request->flaw == BAD_LKEY ? WRONG_KEY : 0);
	int count = one_in(2) ? 1 : 1 + random_below(most);
	uint32_t done = 0;

	if (!request->bytes && one_in(2))
		return 0;
	for (int i = 0; i < count; i++) {
		uint32_t left = request->bytes - done;
		uint32_t bytes = i == count - 1 ? left : random_below(left / 2 + 1);

		sge[i] = (struct ibv_sge){ (uintptr_t)buffer_of(request) + done, bytes, key };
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
		.opcode = is_ud(party) ? IBV_WR_SEND : IBV_WR_RDMA_WRITE,
		.signalled = true,
		.local = room_of(party, SEND_AREA, index),
		.remote = room_of(party->peer, REMOTE_AREA, index),
	};
	return send;
}

static void choose_opcode(const struct party *party, struct request *send)
{
	/* UD takes the first three, UC five, and a legacy RC QP seven. */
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

	if (!is_reliable(party))
		choices = is_ud(party) ? 3 : 5;
	send->opcode = opcodes[random_below(choices)];
	if (send->opcode == IBV_WR_SEND_WITH_INV || send->opcode == IBV_WR_LOCAL_INV)
		send->key = make_mr(dut.pd, send->local, 1, ALL_ACCESS)->rkey;
}

static uint32_t longest(const struct party *party)
{
	return is_ud(party) ? MAX_DATAGRAM_BYTES : MAX_BYTES;
}

/* There is memory for few, so none is wasted on a queue that is full. */
static bool chooses_long(const struct party *party, const struct request *send)
{
	if (!world.long_mr ||
	    index_of(send->id) - party->sends.finished >= party->end->cap.max_send_wr)
		return false;
	return party->end->send_cq == world.unpolled_sends || one_in(8);
}

static uint32_t random_long_length(void)
{
	uint32_t messages = one_in(4) ? 2 : 1;

	return messages * MAX_MESSAGE_BYTES + (one_in(4) ? 1 : random_below(8192));
}

/* The last READ before @send, if it is outstanding and nothing else sends what it fetches. */
static struct request *read_to_forward(struct party *party, struct request *send)
{
	for (struct request *earlier = send - 1;
	     earlier >= party->sends.requests + party->sends.finished && !earlier->forwards;
	     earlier--)
		if (earlier->opcode == IBV_WR_RDMA_READ)
			return earlier;
	return NULL;
}

/* Returns the flags that go with it. */
static unsigned int choose_data(struct party *party, struct request *send)
{
	bool remote = send->opcode == IBV_WR_RDMA_WRITE || send->opcode == IBV_WR_RDMA_READ;
	bool gathers = send->opcode != IBV_WR_RDMA_READ;
	unsigned int flags = 0;

	if (send->opcode == IBV_WR_LOCAL_INV)
		return 0;
	if (gathers && one_in(4)) {
		send->bytes = random_length(party->end->cap.max_inline_data);
		return IBV_SEND_INLINE;
	}
	if (gathers && one_in(3))
		send->forwards = read_to_forward(party, send);
	if (send->forwards) {
		send->bytes = random_length(MIN(send->forwards->bytes, MAX_BYTES));
		flags = IBV_SEND_FENCE;
	} else if (!(remote && chooses_long(party, send) && lengthen(send, random_long_length()))) {
		send->bytes = random_length(longest(party));
	}
	if (world.careless && send->bytes && one_in(40))
		send->flaw = remote && is_reliable(party) && one_in(2) ? BAD_RKEY : BAD_LKEY;
	return flags;
}

/* @send is the @nth of a list. */
static unsigned int choose_flags(const struct party *party, struct request *send, uint32_t nth)
{
	const struct end *end = party->end;
	unsigned int flags = one_in(8) ? IBV_SEND_SOLICITED : 0;

	/* A queue that filled up with unsignalled WRs might never empty. */
	if (one_in(end->attr.psn % 2 ? 2 : 6) ||
	    outstanding(&party->sends) + nth + 1 >= end->cap.max_send_wr)
		flags |= IBV_SEND_SIGNALED;
	send->signalled = end->attr.signal_all || (flags & IBV_SEND_SIGNALED);
	if (is_reliable(party) && one_in(8))
		flags |= IBV_SEND_FENCE;
	return flags;
}

static void encode(const struct party *party, const struct request *send, unsigned int flags,
		   struct send *to)
{
	uint32_t most = party->end->cap.max_send_sge;
	uint32_t rkey = mr_of(party->peer, send)->rkey ^ (send->flaw == BAD_RKEY ? WRONG_KEY : 0);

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
	if (is_ud(party)) {
		to->wr.wr.ud.ah = world.ah;
		to->wr.wr.ud.remote_qpn = party->peer->qp_num;
		to->wr.wr.ud.remote_qkey = QKEY;
	}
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
	check_doorbells();
	if (error)
		taken = classic ? (struct send *)bad - list : 0;
	trace("%s took %u of those\n", classic ? "ibv_post_send" : "ibv_wr_complete", taken);
	note_post(party, &party->sends, classic && error ? taken + 1 : count, taken, error);
	if (uses_srq(party->peer)) {
		world.srq_messages += taken;
		srq_note_sends(party->peer, taken);
	}
	if (is_ud(party))
		take_datagrams(watched_as(party->peer->end->recv_cq));
	return !error;
}

static bool may_post(const struct party *party, uint32_t count)
{
	return party->sends.posted + count <= RANDOM_WRS && has_room_for_sends(party, count) &&
	       !(uses_srq(party->peer) && world.srq_messages + count > MAX_SRQ_MESSAGES);
}

void post_random_sends(struct party *party)
{
	uint32_t count = one_in(2) ? 1 : 1 + random_below(MAX_LIST);
	struct send list[MAX_LIST];

	if (!may_post(party, count))
		return;
	for (uint32_t i = 0; i < count; i++) {
		struct request *send = new_send(party, i);
		unsigned int flags = choose_flags(party, send, i);

		choose_opcode(party, send);
		encode(party, send, flags | choose_data(party, send), &list[i]);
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

void post_burst(struct party *party)
{
	uint32_t depth = party->end->cap.max_send_wr;
	uint32_t left = one_in(2) ? depth : 1 + random_below(depth);

	for (; left && may_post(party, 1); left--) {
		struct request *send = new_send(party, 0);
		struct send wr;

		send->opcode = IBV_WR_SEND;
		send->bytes = random_length(longest(party));
		encode(party, send, choose_flags(party, send, 0), &wr);
		if (!post_sends(party, &wr, 1) || (world.server == BEFORE_SENDS &&
						   uses_srq(party->peer) && !srq_has_a_spare_wr()))
			return;
	}
}

bool post_marker(struct party *party)
{
	struct send marker;

	encode(party, new_send(party, 0), IBV_SEND_SIGNALED, &marker);
	return post_sends(party, &marker, 1);
}
