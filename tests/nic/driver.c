// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The rig's driver: writes WQEs, rings doorbells and reads CQEs. */
#include "tests/nic/rig.h"

#define UP32(bytes) (((bytes) + 31) & ~31U)

uint32_t *rollback_area(struct side *side)
{
	return (uint32_t *)(side->memory.rings[NIC_SQ] + RING_BYTES);
}

void driver_reset(struct side *side)
{
	bool near_wrap = nic_faults(&side->nic)->on[NIC_NEAR_WRAP];
	uint32_t start = near_wrap ? -512 : 0;

	for (int queue = 0; queue < NIC_QUEUES; queue++)
		side->heads[queue] = start;
	side->psn = side->rig->options.psn;
	side->ssn = side->fsn = near_wrap ? 0xfffff8 : 1;
	side->rsn = near_wrap ? 0xfffc : 1;
	side->after_mmq = false;
	memcpy(rollback_area(side), (uint32_t[]){ 0x4b424c52, 16, start / 32, start / 32 }, 16);
}

static uint32_t length_of(const struct request *request)
{
	uint32_t length = request->count ? 0 : request->length;

	for (uint32_t i = 0; i < request->count; i++)
		length += request->sges[i].length;
	return length;
}

static uint32_t put_sges(uint32_t *words, const struct request *request)
{
	struct sge one = { LOCAL_ADDRESS + request->offset, LKEY, request->length };

	if (request->count) {
		memcpy(words, request->sges, request->count * sizeof(one));
		return request->count;
	}
	if (!one.length)
		one = (struct sge){ .address = 1 };
	memcpy(words, &one, sizeof(one));
	return 1;
}

struct draft draft_recv(struct request request)
{
	struct draft draft = { .queue = NIC_RQ };
	uint32_t count = put_sges(draft.words + 4, &request);

	draft.words[1] = 0x200 | count;
	draft.bytes = UP32(16 + 16 * count);
	return draft;
}

struct draft draft_scatter(const struct side *side, struct request request)
{
	struct draft draft = draft_recv(request);

	draft.queue = NIC_REQUESTER_RQ;
	draft.words[1] |= 1 << 30;
	draft.words[2] = side->psn;
	draft.words[3] = side->rig->options.wqe_bytes ? side->ssn : 0;
	return draft;
}

static struct draft draft_mmq(struct side *side, const struct request *request)
{
	struct draft draft = { NIC_MMQ, 64, { 0x20, 0x701 } };

	draft.words[1] |= (request->fence ? 0x6000 : 0) | (request->type == REG_MR ? 0x800 : 0);
	draft.words[2] = side->fsn << 8 | (request->unsignalled ? 0 : 0x40) | request->type;
	draft.words[3] = side->ssn;
	draft.words[4] = request->value;
	draft.words[9] = side->psn;
	put_sges(draft.words + 12, request);
	side->fsn = (side->fsn + 1) & 0xffffff;
	side->after_mmq = true;
	return draft;
}

static void put_extended_flags(struct side *side, const struct request *request, uint32_t *words)
{
	words[0] |= 0x20;
	words[1] |= request->type == READ ? 1 << 12 : 1 << 30;
	if (request->type == READ)
		words[8] = side->rsn++ & 0xffff;
	if (request->fence || side->after_mmq)
		words[1] |= 1 << 13;
	if (side->after_mmq) {
		words[1] |= request->fence << 14;
		words[2] |= 0x20;
		words[9] = side->fsn;
	}
	side->after_mmq = false;
}

struct draft draft_send(struct side *side, struct request request)
{
	uint32_t fixed = side->rig->options.wqe_bytes, length = length_of(&request), count, slots;
	uint32_t sges_at = fixed || request.type == WRITE_IMM ? 48 : 32;
	uint64_t remote = request.rkey ? request.remote_address : REMOTE_ADDRESS + request.offset;
	struct draft draft = { .queue = NIC_SQ };
	uint32_t *words = draft.words;

	if (request.type >= REG_MR)
		return draft_mmq(side, &request);
	count = put_sges(words + sges_at / 4,
			 request.type == READ ? &(struct request){ 0 } : &request);
	draft.bytes = fixed ? fixed : UP32(sges_at + 16 * count);
	slots = (draft.bytes - sges_at) / 16;
	words[0] = slots - count;
	words[1] = MTU << 16 | (sges_at == 48 ? 0x700 : 0x600) | slots;
	words[2] = side->psn << 8 | (request.unsignalled ? 0 : 0x40) | request.type;
	words[3] = side->ssn;
	if (request.type >= WRITE)
		memcpy(words + 4,
		       (uint32_t[]){ remote >> 32, remote, request.rkey ? request.rkey : RKEY,
				     length },
		       16);
	if (request.type != WRITE && request.type != READ)
		words[request.type == WRITE_IMM ? 8 : 4] = request.value;
	if (fixed) {
		put_extended_flags(side, &request, words);
	} else {
		words[1] |= request.type == WRITE || request.type == READ ? 0 : 1 << 30;
		words[2] |= request.fence << 5;
	}
	side->psn = (side->psn + (length ? (length + MTU - 1) / MTU : 1)) & 0xffffff;
	side->ssn = (side->ssn + 1) & 0xffffff;
	return draft;
}

/* From 192.0.2.1 to 192.0.2.2. The address vector goes at the end of the data. */
struct draft draft_datagram(struct side *side, uint32_t qkey, uint32_t length)
{
	static const uint8_t vector[48] = {
		[10] = 0xff, 0xff, 2,	 2,	   0, 192, 6,	5,  4, 3,   2,
		1,	     0x34, 0xc2, [36] = 1, 2, 0,   192, 64, 0, 0xa0
	};
	struct sge sges[] = { { LOCAL_ADDRESS + DATA_BYTES - 64, LKEY, sizeof(vector) },
			      { LOCAL_ADDRESS, LKEY, length } };
	struct draft draft = { NIC_SQ,
			       64,
			       { 0, MTU << 16 | 0xe02, side->psn++ << 8 | 0x40,
				 nic_qp_queue_id(&side->peer->qp, NIC_RQ), qkey } };

	memcpy(side->memory.data + DATA_BYTES - 64, vector, sizeof(vector));
	memcpy(draft.words + 8, sges, sizeof(sges));
	return draft;
}

void write_wqe(struct side *side, const struct draft *draft)
{
	uint32_t *head = &side->heads[draft->queue];

	for (uint32_t done = 0; done < draft->bytes; done += 32)
		memcpy(side->memory.rings[draft->queue] + (*head + done) % RING_BYTES,
		       draft->words + done / 4, 32);
	if (draft->queue == NIC_SQ)
		rollback_area(side)[3] = *head / 32;
	*head += draft->bytes;
}

void ring_queue(struct side *side, enum nic_queue queue, uint32_t count)
{
	nic_doorbell(&side->nic, PAGE, queue <= NIC_MMQ ? 0 : 0x400,
		     (uint64_t)side->heads[queue] << 32 | count << 24 |
			     nic_qp_queue_id(&side->qp, queue));
}

void post_draft(struct side *side, struct draft draft)
{
	enum nic_qp_type type = side->rig->options.type;

	write_wqe(side, &draft);
	ring_queue(side, draft.queue,
		   draft.queue > NIC_MMQ && (type == NIC_QP_RC || type == NIC_QP_UC));
}

void post_request(struct side *side, struct request request)
{
	if (request.type == READ)
		post_draft(side, draft_scatter(side, request));
	post_draft(side, draft_send(side, request));
}

void arm_psn(struct side *side, uint32_t psn)
{
	nic_doorbell(&side->nic, PAGE, 0x408,
		     (uint64_t)(psn & 0xffffff) << 32 | 1 << 24 | (RQ_ID + 1));
}

void ring_cq(struct side *side, enum which_cq which, uint32_t index, bool arm)
{
	nic_doorbell(&side->nic, PAGE, 0x800,
		     (uint64_t)arm << 63 | (uint64_t)(index % (8 * CQ_ENTRIES)) << 32 |
			     (SEND_CQ_ID + which));
}

const uint32_t *poll_cq(struct side *side, enum which_cq which)
{
	uint32_t index = side->consumed[which];
	const uint32_t *cqe = (uint32_t *)side->memory.cqs[which] + index % CQ_ENTRIES * 16;

	if (cqe[15] >> 29 != index / CQ_ENTRIES % 8)
		return NULL;
	side->consumed[which]++;
	return cqe;
}
