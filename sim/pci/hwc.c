// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The hardware channel, which carries commands, and the handshake that sets it up. */
#include <string.h>

#include "sim/pci/commands.h"

enum {
	SMC_ESTABLISH = 1,
	SMC_DESTROY = 2,
	SMC_TYPE = 0x7,
	SMC_RESPONSE = 1 << 7,
	SMC_FAILED = 1 << 8,

	CQE_WORDS = 16,
	CQ_ENTRIES = PAGE_BYTES / (4 * CQE_WORDS),
	SEND_WQE_BYTES = 64,
	SEND_SGE_OFFSET = 32,
	RECV_WQE_BYTES = 32,
	RECV_SGE_OFFSET = 16,
};

struct sge {
	uint64_t address;
	uint32_t key;
	uint32_t length;
};

/* Six bytes of each page number come first, and then a nibble more of each. */
static uint64_t smc_page(const uint8_t *message, unsigned int n)
{
	uint64_t low = 0, high = message[24 + n / 2] >> (n % 2 * 4) & 0xf;

	memcpy(&low, message + 6 * n, 6);
	return (high << 48 | low) << PAGE_SHIFT_4K;
}

static void announce(struct adapter *adapter)
{
	/* The channel's own queues, PD and doorbell page are all number 0. */
	static const uint32_t values[] = {
		0,		   /* The CQ. */
		0,		   /* The RQ. */
		0,		   /* The SQ. */
		1,		   /* Commands in flight. */
		MESSAGE_MAX_BYTES, /* The longest request. */
		MESSAGE_MAX_BYTES, /* The longest reply. */
		MAX_CQ_IDS,
		0, /* The PD. */
		HWC_BUS_KEY,
	};
	struct eq *eq = &adapter->hwc.eq;

	eq_post(adapter, eq, EQE_HWC_IDS, 0);
	for (uint32_t i = 0; i < ARRAY_SIZE(values); i++)
		eq_post(adapter, eq, EQE_HWC_DATA, (i + 1) << 24 | values[i]);
	eq_post(adapter, eq, EQE_HWC_READY, 0);
}

static bool establish(struct adapter *adapter, const uint8_t *message)
{
	struct hwc *hwc = &adapter->hwc;
	uint64_t *pages[] = { &hwc->eq_page, &hwc->cq_page, &hwc->rq_page, &hwc->sq_page };
	struct nic_region ring = { 0, PAGE_BYTES, &hwc->eq_page, PAGE_SHIFT_4K };
	uint32_t vector = message[26] | message[27] << 8;

	adapter_stop(adapter);
	for (unsigned int i = 0; i < ARRAY_SIZE(pages); i++) {
		*pages[i] = smc_page(message, i);
		if (!guest_holds(&adapter->guest, *pages[i], PAGE_BYTES, true)) {
			driver_error(adapter, NIC_ERR_DMA, "a ring of the channel is not mapped");
			return false;
		}
	}
	if (vector >= GUEST_VECTORS) {
		driver_error(adapter, NIC_ERR_COMMAND, "there is no vector %u", vector);
		return false;
	}
	eq_init(&hwc->eq, &ring, 0, vector);
	adapter->eqs[0] = &hwc->eq;
	hwc->cq_written = CQ_ENTRIES;
	hwc->cq_armed = true;
	hwc->up = true;
	announce(adapter);
	return true;
}

void hwc_handshake(struct adapter *adapter, uint8_t message[SMC_BYTES])
{
	uint32_t type = message[28] & SMC_TYPE, answer = type | SMC_RESPONSE;

	if (type == SMC_DESTROY) {
		objects_clear(adapter, true);
		adapter_stop(adapter);
	} else if (type != SMC_ESTABLISH) {
		driver_error(adapter, NIC_ERR_COMMAND, "a handshake of type %u", type);
		answer |= SMC_FAILED;
	} else if (!establish(adapter, message)) {
		answer |= SMC_FAILED;
	}
	memcpy(message + 28, &answer, sizeof(answer));
}

static void notify(struct adapter *adapter)
{
	if (adapter->hwc.cq_armed)
		eq_post(adapter, &adapter->hwc.eq, EQE_COMPLETION, 0);
	adapter->hwc.cq_armed = false;
}

static void advance(struct adapter *adapter, uint32_t *tail, uint32_t head, uint32_t position,
		    uint32_t wqe_bytes)
{
	if (position % wqe_bytes || position - head > PAGE_BYTES || position - head < *tail - head)
		driver_error(adapter, NIC_ERR_DOORBELL_POSITION, "the channel is rung at %#x",
			     position);
	else
		*tail = position;
}

void hwc_doorbell(struct adapter *adapter, uint32_t offset, uint64_t value)
{
	struct hwc *hwc = &adapter->hwc;
	uint32_t position = value >> 32;

	/* The driver's handler can re-arm and repost after the channel has gone. */
	if (!hwc->up)
		return;
	if (value & 0xffffff) {
		driver_error(adapter, NIC_ERR_DOORBELL_QUEUE,
			     "another queue on the channel's page");
	} else if (offset == DOORBELL_SQ) {
		advance(adapter, &hwc->sq_tail_bytes, hwc->sq_head_bytes, position, SEND_WQE_BYTES);
	} else if (offset == DOORBELL_RQ) {
		advance(adapter, &hwc->rq_tail_bytes, hwc->rq_head_bytes, position, RECV_WQE_BYTES);
	} else if (offset == DOORBELL_CQ) {
		hwc->cq_armed = value >> 63;
		if ((hwc->cq_written - position) % (8 * CQ_ENTRIES))
			notify(adapter);
	} else {
		driver_error(adapter, NIC_ERR_DOORBELL_OFFSET, "the channel has no doorbell at %#x",
			     offset);
	}
}

/* Reads the one SGE of a WQE, and checks that its buffer can hold min_bytes. */
static bool fetch_sge(struct adapter *adapter, uint64_t address, struct sge *sge,
		      uint32_t min_bytes, bool write)
{
	if (guest_read(&adapter->guest, address, sge, sizeof(*sge)) && sge->key == HWC_BUS_KEY &&
	    sge->length >= min_bytes && sge->length <= MESSAGE_MAX_BYTES &&
	    guest_holds(&adapter->guest, sge->address, sge->length, write))
		return true;
	driver_error(adapter, NIC_ERR_DMA, "the %s buffer has a bad key, length or address",
		     write ? "reply's" : "request's");
	return false;
}

static void take_request(struct adapter *adapter)
{
	struct hwc *hwc = &adapter->hwc;
	uint64_t wqe = hwc->sq_page + hwc->sq_head_bytes % PAGE_BYTES;
	struct request request = { 0 };
	struct sge sge;
	uint64_t delay_ns;

	hwc->sq_head_bytes += SEND_WQE_BYTES;
	if (!fetch_sge(adapter, wqe + SEND_SGE_OFFSET, &sge, THROUGH(activity), false))
		return;
	guest_read(&adapter->guest, sge.address, &request, sge.length);
	delay_ns = command_execute(adapter, &request, sge.length, &hwc->reply);
	hwc->reply_due_ns = now_ns() + delay_ns;
	hwc->replying = true;
}

static void send_reply(struct adapter *adapter)
{
	struct hwc *hwc = &adapter->hwc;
	uint64_t wqe = hwc->rq_page + hwc->rq_head_bytes % PAGE_BYTES;
	uint32_t cqe[CQE_WORDS] = {
		[3] = hwc->rq_head_bytes % PAGE_BYTES,
		[6] = hwc->reply.header.size,
		[15] = (hwc->cq_written / CQ_ENTRIES % 8) << 29,
	};
	struct sge sge;

	hwc->replying = false;
	if (hwc->rq_head_bytes == hwc->rq_tail_bytes) {
		driver_error(adapter, NIC_ERR_COMMAND, "no buffer is posted for the reply");
		return;
	}
	hwc->rq_head_bytes += RECV_WQE_BYTES;
	if (!fetch_sge(adapter, wqe + RECV_SGE_OFFSET, &sge, hwc->reply.header.size, true))
		return;
	guest_write(&adapter->guest, sge.address, &hwc->reply, hwc->reply.header.size);
	if (guest_publish(&adapter->guest,
			  hwc->cq_page + hwc->cq_written++ % CQ_ENTRIES * sizeof(cqe), cqe,
			  CQE_WORDS))
		notify(adapter);
	else
		driver_error(adapter, NIC_ERR_DMA, "the channel's CQ is not mapped");
}

void hwc_run(struct adapter *adapter)
{
	struct hwc *hwc = &adapter->hwc;

	for (;;) {
		if (hwc->replying && hwc->reply_due_ns <= now_ns())
			send_reply(adapter);
		else if (!hwc->replying && hwc->sq_head_bytes != hwc->sq_tail_bytes)
			take_request(adapter);
		else
			return;
	}
}
