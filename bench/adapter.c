// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Plays the adapter at the least cost: checks what the provider rang, and writes the CQEs. Each WR
 * is one packet, packets are acknowledged one at a time, and only an armed PSN gets an ACK CQE.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "bench/rig.h"

#define FIRST_PSN 0x100
#define UNIT_BYTES 32
#define SGE_BYTES 16
#define EXTENDED_HEAD_BYTES 40
#define OOB_CODE_BYTE 5
#define OOB_CODE_MASK 7
#define OOB_CODE_LONG 7

/* The size of each of the row's send WQEs, by docs/hardware-interface.md. */
static uint32_t wqe_bytes(const struct rig *rig, bool extended)
{
	const struct row *row = &rig->row;
	unsigned int sges = row->inline_data || row->work == WORK_READ ? 1 : row->sges;
	uint32_t bytes = 2 * UNIT_BYTES;

	if (!extended)
		return roundup(UNIT_BYTES + sges * SGE_BYTES, UNIT_BYTES);
	while (bytes < EXTENDED_HEAD_BYTES + rig->max_send_sge * SGE_BYTES)
		bytes *= 2;
	return bytes;
}

/* The page shows only the last arm, so this follows each verb that may ring one. */
static void hear_arm(const struct rig *rig, struct lane *lane)
{
	uint64_t doorbell = idle_doorbell(IDLE_DB_ARM_PSN);

	if (!doorbell)
		return;
	rig_check(rig, (doorbell & IDLE_ID_MASK) == lane->adapter->read_rq.id,
		  "another QP was armed");
	idle_doorbell_page[IDLE_DB_ARM_PSN / sizeof(doorbell)] = 0;
	lane->armed_packet = ((doorbell >> 32) - FIRST_PSN) & IDLE_PSN_MASK;
	lane->armed = true;
}

/* The format is the provider's choice, so check that it is the one that the report will name. */
void adapter_connect(struct rig *rig, struct lane *lane)
{
	const char *format = getenv("MANA_WQE_FORMAT");

	lane->adapter = idle_qp_of(lane->qp);
	if (format && lane->adapter->extended != !strcmp(format, "extended"))
		errx(1, "the QP's format is not %s", format);
	rig->wqe_bytes = wqe_bytes(rig, lane->adapter->extended);
	idle_connect(lane->qp, IBV_MTU_1024, FIRST_PSN);
	hear_arm(rig, lane);
}

/* The newest WQE must point to a copy of the pieces, one after the other. */
static void check_inline_data(const struct rig *rig, const struct lane *lane, uint32_t start)
{
	const struct idle_ring *sq = &lane->adapter->sq;
	bool long_oob = (idle_ring_at(sq, start)[OOB_CODE_BYTE] & OOB_CODE_MASK) == OOB_CODE_LONG;
	uint32_t position = start + UNIT_BYTES + long_oob * SGE_BYTES;
	const char *copy;

	memcpy(&copy, idle_ring_at(sq, position), sizeof(copy));
	for (unsigned int i = 0; i < rig->row.sges; copy += rig->pieces[i++].length)
		rig_check(rig,
			  copy != rig->pieces[i].addr &&
				  !memcmp(copy, rig->pieces[i].addr, rig->pieces[i].length),
			  "the inline data was not copied");
}

/* A CQE names the newest packet that is acknowledged when it is written. */
static bool report(struct rig *rig, struct lane *lane, uint32_t packets)
{
	if (!lane->armed || lane->armed_packet >= packets)
		return false;
	idle_acknowledge(lane->adapter, FIRST_PSN + packets - 1, packets);
	lane->armed = false;
	rig->cqes++;
	return true;
}

bool adapter_answer_arm(struct rig *rig, struct lane *lane)
{
	hear_arm(rig, lane);
	return report(rig, lane, lane->acknowledged_packets);
}

void adapter_send(struct rig *rig, struct lane *lane)
{
	uint32_t packets = lane->acknowledged_packets + rig->row.round_wrs;
	uint32_t end = packets * rig->wqe_bytes;

	rig_check(rig, idle_doorbell(IDLE_DB_SEND) == ((uint64_t)end << 32 | lane->adapter->sq.id),
		  "the doorbell is wrong");
	if (rig->row.inline_data)
		check_inline_data(rig, lane, end - rig->wqe_bytes);
	adapter_answer_arm(rig, lane);
	/* The armed packet is reported before the next one is acknowledged. */
	report(rig, lane, MIN(lane->armed_packet + 1, packets));
	lane->acknowledged_packets = packets;
}

void adapter_receive(struct rig *rig, struct lane *lane, uint64_t stamp)
{
	uint32_t announced_bytes = idle_doorbell(IDLE_DB_RECV) >> 32;
	uint64_t *payload = idle_receive_buffer(lane->adapter);

	/* With several QPs, the page may show another's doorbell by now. */
	rig_check(rig, rig->row.qps > 1 || announced_bytes > lane->adapter->rq_consumed_bytes,
		  "no receive is announced");
	payload[0] = payload[MESSAGE_WORDS - 1] = stamp;
	idle_receive(lane->adapter, MESSAGE_BYTES);
	rig->cqes++;
}
