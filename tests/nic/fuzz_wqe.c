// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Fuzzes the WQE and doorbell parsers, with good WQEs that the input spoils. */
#include "tests/nic/fuzz.h"

enum {
	ETH_ID = 0x100,
	FAST_KEY = 0xabcd00
};

static void spoil(struct input *input, struct draft *draft)
{
	for (uint32_t flips = take(input, 1) % 4; flips; flips--) {
		uint32_t word = take(input, 1) % (draft->bytes / 4);

		draft->words[word] ^= take(input, 4);
	}
}

static void post_spoilt(struct input *input, struct side *side, struct draft draft)
{
	spoil(input, &draft);
	post_draft(side, draft);
}

static void take_send(struct input *input, struct side *side)
{
	struct request request = { .type = take(input, 1) % 13 };

	request.length = take(input, 2) % 5000;
	request.fence = take(input, 1) & 1;
	request.value = request.type >= SEND_INV ? FAST_KEY : 0;
	if (request.type == READ)
		post_spoilt(input, side, draft_scatter(side, request));
	post_spoilt(input, side,
		    request.type < SEND ? draft_datagram(side, QKEY, request.length) :
					  draft_send(side, request));
}

/* The Ethernet queue reads the responder SQ's ring, which is otherwise unused. */
static void take_transmit(struct input *input, struct side *side)
{
	struct draft draft = { NIC_RESPONDER_SQ, 64, { 0, 0x202, ETH_ID << 8 } };
	struct sge sges[] = { { LOCAL_ADDRESS, LKEY, 74 }, { LOCAL_ADDRESS, LKEY, 3000 } };

	memcpy(draft.words + 4, sges, sizeof(sges));
	spoil(input, &draft);
	write_wqe(side, &draft);
	nic_doorbell(&side->nic, PAGE, 0, (uint64_t)side->heads[draft.queue] << 32 | ETH_ID);
}

static void take_step(struct input *input, struct side *side)
{
	static const uint32_t offsets[] = { 0, 0x400, 0x408, 0x800, 0x820, 0x010, 0x410, 0x810 };
	uint32_t choice = take(input, 1), offset = offsets[choice >> 5], value;

	switch (choice % 8) {
	case 0:
		post_spoilt(input, side->peer, draft_recv((struct request){ .length = 5000 }));
		break;
	case 1:
		value = take(input, 4);
		nic_doorbell32(&side->nic, PAGE, offset, value);
		nic_doorbell(&side->nic, PAGE, offset, (uint64_t)take(input, 4) << 32 | value);
		break;
	case 2:
		/* REG_MR payloads and Ethernet frames come from the start of the data. */
		for (uint32_t at = take(input, 1), end = at + choice / 8; at < end; at++)
			side->memory.data[at] = take(input, 1);
		break;
	case 3:
		value = take(input, 2) % (RING_BYTES + 16);
		side->memory.rings[(choice >> 5) % NIC_QUEUES][value] = take(input, 1);
		break;
	case 4:
		take_transmit(input, side);
		break;
	case 5:
		rig_step(choice & 8 ? side : side->peer);
		break;
	default:
		take_send(input, side);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct input input = { data, size };
	struct side *a = &take_rig(&input)->a;
	uint64_t pages[4];
	struct nic_mr_attr fast = { NIC_MR_FAST, FAST_KEY, PD, .fast_pages = pages,
				    .max_fast_pages = 4 };
	struct nic_region ring = rig_region(a, a->memory.rings[NIC_RESPONDER_SQ], RING_BYTES);
	struct nic_eth_wq sq;
	struct nic_cq cq;
	struct nic_mr mr;

	nic_mr_create(&a->nic, &mr, &fast);
	nic_cq_create(&a->nic, &cq,
		      &(struct nic_cq_attr){ ETH_ID, PAGE,
					     rig_region(a, a->memory.data + 8192, RING_BYTES),
					     true });
	nic_eth_wq_create(&a->nic, &sq,
			  &(struct nic_eth_wq_attr){ true, ETH_ID, PD, PAGE, ring, &cq });
	a->heads[NIC_RESPONDER_SQ] = 0;
	while (input.size)
		take_step(&input, a);
	rig_wait(a->rig, 10 * MILLISECOND);
	return 0;
}
