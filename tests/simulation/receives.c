// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Makes up receives, posts them to a QP or the SRQ, and tells the reference. */
#include "tests/simulation/world.h"

enum care {
	CAREFUL,
	CARELESS, /* Some are short, or have a bad key. */
	SHORT,
};

static bool post_receives(struct party *party, uint32_t count, enum care care)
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
			.bytes = MAX_BYTES,
			.local = room_of(party, RECEIVE_AREA, queue->posted + i),
		};
		if (care == SHORT || (care == CARELESS && one_in(30)))
			receive->bytes = random_length(MAX_BYTES);
		if (care == CARELESS && receive->bytes && one_in(60))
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
	check_doorbells();
	if (error)
		taken = (struct recv *)bad - list;
	trace("the queue took %u of those\n", taken);
	if (uses_srq(party))
		srq_note_post(error ? taken + 1 : count, taken, error);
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

	party = receiver_for(party);
	if (uses_srq(party) && world.server == ON_LIMIT_EVENT)
		return;
	if (party->receives.posted + count <= RANDOM_WRS && has_room_for_receives(party, count))
		post_receives(party, count, world.careless ? CARELESS : CAREFUL);
}

bool post_roomy_receive(struct party *party)
{
	party = receiver_for(party);
	if (uses_srq(party) ? srq_is_full() :
			      outstanding(&party->receives) == party->end->cap.max_recv_wr)
		return false;
	return has_room_for_receives(party, 1) && post_receives(party, 1, CAREFUL);
}

void post_short_receive(struct party *party)
{
	post_receives(receiver_for(party), 1, SHORT);
}
