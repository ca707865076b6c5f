// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Writes CQEs into a ring that it gave the provider through a parent domain. */
#include "tests/support/forge.h"

#include <endian.h>

#include "tests/support/support.h"

#define OWNER_WORD 15
#define OWNER_SHIFT 29
#define ACK_SYNDROME (0x1fU << 24)
#define SMALL_RECV_WQE_BYTES 32
#define MAX_RINGS 4

static uint32_t send_queue;

static void *give_ring(struct ibv_pd *pd, void *context, size_t bytes, size_t alignment,
		       uint64_t resource)
{
	struct forged_cq *cq = context;

	for (; cq->ring; cq++)
		cq->added = cq + 1;
	require(cq < (struct forged_cq *)context + MAX_RINGS);
	cq->next = cq->entries = bytes / CQE_BYTES;
	return cq->ring = aligned_alloc(alignment, bytes);
}

static void take_ring(struct ibv_pd *pd, void *context, void *ring, uint64_t resource)
{
	free(ring);
}

struct forged_cq *make_forged_cq(int entries, uint32_t flags)
{
	struct forged_cq *cq = own(calloc(MAX_RINGS + 1, sizeof(*cq)));

	cq->cq = make_cq_in(make_allocating_domain(give_ring, take_ring, cq), entries, NULL, flags);
	require(cq->ring);
	return cq;
}

void forge(struct forged_cq *cq, struct cqe cqe)
{
	uint32_t *slot = cq->ring + cq->next % cq->entries * (CQE_BYTES / sizeof(*slot));
	uint32_t owner = cq->next++ / cq->entries % 8;

	for (size_t i = 0; i < OWNER_WORD; i++)
		slot[i] = i < COUNT_OF(cqe.word) ? htole32(cqe.word[i]) : 0;
	__atomic_store_n(&slot[OWNER_WORD], htole32(cqe.queue | owner << OWNER_SHIFT),
			 __ATOMIC_RELEASE);
}

static bool swallow(const struct mana_sim_doorbell *doorbell, void *context)
{
	if (doorbell->offset == 0)
		send_queue = (doorbell->value & CQE_QUEUE_MASK) | CQE_SEND_QUEUE;
	return false;
}

void mute_adapter(void)
{
	mana_sim_observe_doorbells(swallow, NULL);
}

uint32_t last_send_queue(void)
{
	return send_queue;
}

struct cqe armed_cqe(const struct end *end, uint32_t psn)
{
	/* The requester RQ's id follows the responder RQ's, which is the QP number. */
	return (struct cqe){ { CQE_ARMED, ACK_SYNDROME, psn & 0xffffff }, end->qp->qp_num + 1 };
}

struct cqe recv_cqe(const struct end *end, uint32_t nth, uint32_t bytes)
{
	return (struct cqe){ { CQE_RECV, bytes, 0, 0, nth * SMALL_RECV_WQE_BYTES },
			     end->qp->qp_num };
}

struct cqe error_cqe(uint32_t queue, uint32_t vendor_error, uint32_t psn)
{
	return (struct cqe){ { CQE_ERROR | vendor_error << 8, 0, psn & 0xffffff }, queue };
}
