// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Keeps the program within the size of its CQs, and resizes them. */
#include <sys/param.h>

#include "tests/simulation/world.h"

#define DRAIN_MARKERS 2
/* What a QP may need in its CQ beyond one entry for each WR: errors, say. */
#define UNCOUNTED_PER_QP 4

/* What the QPs of one CQ add up to. */
struct load {
	unsigned int qps;
	uint32_t depth; /* The most WRs that they can have. */
	/*
	 * The most completions that their present WRs can give. It has room for a marker on each
	 * send queue and a WR on each empty receive queue, without which a run could not end.
	 */
	uint32_t owed;
};

static struct load load_on(const struct ibv_cq *cq)
{
	struct load load = { .owed = DRAIN_MARKERS };
	uint32_t owed_by_srq = 0;

	FOR_EACH_PARTY(party) {
		const struct party *receiver = receiver_for(party);
		uint32_t receives = MAX(outstanding(&receiver->receives), 1);

		load.qps += party->end->send_cq == cq || party->end->recv_cq == cq;
		if (party->end->send_cq == cq) {
			load.depth += party->end->cap.max_send_wr;
			load.owed += outstanding(&party->sends) + 1;
		}
		if (party->end->recv_cq != cq)
			continue;
		load.depth += receiver->end->cap.max_recv_wr;
		if (uses_srq(party))
			owed_by_srq = receives;
		else
			load.owed += receives;
	}
	load.owed += owed_by_srq;
	return load;
}

/* A CQ with one QP holds all that the QP can have, whatever its size. */
static bool has_room(const struct ibv_cq *cq, uint32_t count)
{
	struct load load = load_on(cq);

	return load.qps == 1 || load.owed + count <= (uint32_t)cq->cqe;
}

bool has_room_for_sends(const struct party *party, uint32_t count)
{
	return has_room(party->end->send_cq, count);
}

bool has_room_for_receives(const struct party *receiver, uint32_t count)
{
	count -= !outstanding(&receiver->receives);
	FOR_EACH_PARTY(party)
		if (count && receiver_for(party) == receiver &&
		    !has_room(party->end->recv_cq, count))
			return false;
	return true;
}

/* On whichever CQs it is put. */
bool has_room_for_a_connection(void)
{
	uint32_t needed = 4 + outstanding(&world.srq.receives);

	FOR_EACH_CQ(watched)
		if (load_on(watched->cq).owed + needed > (uint32_t)watched->cq->cqe)
			return false;
	return true;
}

void resize(struct watched_cq *watched)
{
	struct load load = load_on(watched->cq);
	int before = watched->cq->cqe, wanted = before + (int)random_below(one_in(2) ? 20 : 2000);
	bool may_overflow = load.qps > 1 && wanted > before &&
			    load.depth + UNCOUNTED_PER_QP * load.qps > watched->first_cqe;
	int error = ibv_resize_cq(watched->cq, wanted);

	trace("CQ %td: resize from %d to %d gives %d\n", watched - world.cqs, before, wanted,
	      error);
	if (error && !(error == EBUSY && may_overflow))
		stop("CQ %td could not be resized, for no cause", watched - world.cqs);
	require(error ? watched->cq->cqe == before : watched->cq->cqe >= wanted);
	watched->has_grown |= watched->cq->cqe > before;
}
