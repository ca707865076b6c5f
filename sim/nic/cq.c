// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Completion queues: writing CQEs, arming and events. */
#include "sim/nic/internal.h"

enum {
	CQ_MAX_ENTRIES = 1 << 25
};

static bool cq_attr_is_legal(const struct nic *nic, const struct nic_cq_attr *attr)
{
	uint64_t entries = attr->ring.length / CQE_BYTES;

	if (attr->id > LOW24 || !entries || entries > CQ_MAX_ENTRIES)
		return false;
	if (attr->ethernet)
		return nic_ring_is_legal(&attr->ring, RING_MIN_BYTES);
	if (nic->faults.max_cqe && entries > nic->faults.max_cqe)
		return false;
	return nic_ring_is_legal(&attr->ring, attr->ring.length);
}

int nic_cq_create(struct nic *nic, struct nic_cq *cq, const struct nic_cq_attr *attr)
{
	uint32_t entries = attr->ring.length / CQE_BYTES;

	if (!cq_attr_is_legal(nic, attr))
		return EINVAL;
	if (nic_table_find(&nic->cqs, attr->id))
		return EEXIST;
	*cq = (struct nic_cq){
		.entry.id = attr->id,
		.ring = nic_region_view(&attr->ring),
		.entries = entries,
		.doorbell_page = attr->doorbell_page,
		.owner = 1,
		.produced = entries,
		.rung = entries - 1,
		.ethernet = attr->ethernet,
	};
	nic_table_add(&nic->cqs, &cq->entry);
	return 0;
}

int nic_cq_destroy(struct nic *nic, struct nic_cq *cq)
{
	if (cq->users)
		return EBUSY;
	nic_table_remove(&nic->cqs, &cq->entry);
	return 0;
}

static void fire(struct nic *nic, struct nic_cq *cq)
{
	cq->armed = false;
	nic_count(nic, NIC_STAT_CQ_EVENTS);
	nic->ops.cq_event(nic->ctx, cq);
}

static bool store_cqe(struct nic *nic, const struct nic_cq *cq, const uint32_t *words)
{
	const int last = NIC_CQE_WORDS - 1;
	size_t length = CQE_BYTES;
	uint32_t *cqe = nic_map(nic, &cq->ring, (uint64_t)cq->slot * CQE_BYTES, &length, true);

	if (!cqe || length < CQE_BYTES || (uintptr_t)cqe % sizeof(*cqe))
		return false;
	/* This is DMA: a driver may look at a slot while it changes. */
	for (int i = 0; i < last; i++)
		__atomic_store_n(&cqe[i], htole32(words[i]), __ATOMIC_RELAXED);
	/* The driver trusts the body, and the data, once it sees the owner. */
	__atomic_store_n(&cqe[last], htole32(words[last] | place(cq->owner, CQE_OWNER)),
			 __ATOMIC_RELEASE);
	return true;
}

static void push(struct nic *nic, struct nic_cq *cq, const uint32_t *words)
{
	if (!store_cqe(nic, cq, words))
		nic_report(nic, NIC_ERR_DMA, cq->entry.id, "a CQ's ring is not mapped");
	nic_count(nic, NIC_STAT_CQES);
	cq->produced++;
	if (++cq->slot == cq->entries) {
		cq->slot = 0;
		cq->owner++;
	}
	/*
	 * Like the hardware, the model overwrites and cannot see how far the driver has read. It
	 * knows of an overrun only when the doorbells fall a whole index space behind.
	 */
	if (cq->ever_rung && !cq->ethernet &&
	    cq->produced - cq->rung == (uint64_t)CQ_OWNERS * cq->entries)
		nic_report(nic, NIC_ERR_CQ_OVERRUN, cq->entry.id,
			   "eight passes of a CQ without a doorbell");
	if (cq->armed)
		fire(nic, cq);
}

void nic_release_cqes(struct nic *nic)
{
	for (uint32_t i = 0; i < nic->held_count; i++)
		push(nic, nic->held[i].cq, nic->held[i].words);
	nic->held_count = 0;
}

static void hold(struct nic *nic, struct nic_cq *cq, const uint32_t *words)
{
	struct nic_held_cqe *held;

	if (nic->held_count == NIC_HELD_CQES)
		nic_release_cqes(nic);
	held = &nic->held[nic->held_count++];
	held->cq = cq;
	memcpy(held->words, words, sizeof(held->words));
}

static void add_junk(struct nic *nic, uint32_t *words)
{
	static const uint32_t defined[][5] = {
		[CQE_DATAGRAM] = { BITS(16, 0), UINT32_MAX, LOW24, 0, UINT32_MAX },
		[CQE_DATAGRAM_IMM] = { BITS(7, 0), UINT32_MAX, LOW24, UINT32_MAX, UINT32_MAX },
		[CQE_SEND] = { BITS(7, 0), UINT32_MAX, LOW24, 0, UINT32_MAX },
		[CQE_SEND_IMM...
			CQE_WRITE_IMM] = { BITS(7, 0), UINT32_MAX, LOW24, UINT32_MAX, UINT32_MAX },
		[CQE_ARMED] = { BITS(7, 0), UINT32_MAX, LOW24 },
		[CQE_LOCAL] = { BITS(7, 0), LOW24, LOW24 },
		[CQE_ERROR] = { BITS(17, 0), UINT32_MAX, UINT32_MAX, LOW24, LOW24 },
	};
	const uint32_t *known = defined[words[0] & BITS(7, 0)];

	for (size_t i = 0; i < NIC_CQE_WORDS - 1; i++)
		words[i] |= nic_random(nic) & ~(i < ARRAY_SIZE(defined[0]) ? known[i] : 0);
	words[NIC_CQE_WORDS - 1] |= nic_random(nic) & BITS(28, 25);
}

/* At most one is in the ring at a time, as no driver could leave room for more. */
static void add_unknown(struct nic *nic, struct nic_cq *cq, uint32_t queue_word)
{
	uint32_t words[NIC_CQE_WORDS] = { [NIC_CQE_WORDS - 1] = queue_word };

	if (cq->produced - cq->last_unknown < cq->entries || !nic_inject(nic, 0.5))
		return;
	cq->last_unknown = cq->produced;
	words[0] = nic_random(nic) & 1 ? CQE_NOP : CQE_FENCE;
	push(nic, cq, words);
}

void nic_complete(struct nic *nic, const struct nic_wq *wq, uint32_t words[NIC_CQE_WORDS])
{
	struct nic_cq *cq = wq->cq;

	if (nic->removed)
		return;
	words[NIC_CQE_WORDS - 1] = wq->entry.id | (wq_is_send(wq) ? CQE_IS_SEND : 0);
	if (!cq->ethernet) {
		if (nic_breaks(nic, NIC_CQ_ROUTING))
			cq = wq->qp->queues[NIC_RQ].cq;
		if (nic_is(nic, NIC_JUNK_BITS))
			add_junk(nic, words);
		if (nic_is(nic, NIC_HOLD_CQES)) {
			hold(nic, cq, words);
			return;
		}
		if (nic_is(nic, NIC_UNKNOWN_CQES))
			add_unknown(nic, cq, words[NIC_CQE_WORDS - 1]);
	}
	push(nic, cq, words);
}

void nic_cq_ring(struct nic *nic, struct nic_cq *cq, uint32_t index, bool arm)
{
	uint64_t space = (uint64_t)CQ_OWNERS * cq->entries;
	uint64_t unread = (cq->produced + space - index % space) % space;

	if (!cq->ethernet) {
		if (index == cq->rung % space)
			return;
		if (index >= space || unread > cq->produced - cq->rung) {
			nic_report(nic, NIC_ERR_CQ_INDEX, cq->entry.id,
				   "a CQ doorbell is past the device or behind the previous one");
			return;
		}
	}
	cq->rung = cq->produced - unread;
	cq->ever_rung = true;
	cq->armed |= arm;
	if (arm && unread && !nic_breaks(nic, NIC_LATE_CQ_ARM))
		fire(nic, cq);
}
