// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Plays the adapter at the least cost: checks what the provider rang, and writes the CQEs. */
#include <err.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "bench/adapter.h"
#include "tests/idle/idle.h"

#define PATIENCE_MS 60000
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
	bool long_oob = row->work == WORK_WRITE && row->immediate;
	uint32_t bytes = 2 * UNIT_BYTES;

	if (!extended)
		return roundup(UNIT_BYTES + (long_oob + sges) * SGE_BYTES, UNIT_BYTES);
	while (bytes < EXTENDED_HEAD_BYTES + rig->max_send_sge * SGE_BYTES)
		bytes *= 2;
	return bytes;
}

struct ibv_context *adapter_open(const char *provider_folder)
{
	return idle_open(provider_folder);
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
}

/* The newest WQE must point to a copy of the pieces, one after the other. */
static void check_inline_data(const struct rig *rig, const struct lane *lane)
{
	const struct idle_ring *sq = &lane->adapter->sq;
	uint32_t start = (lane->sent - 1) * rig->wqe_bytes;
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

/* Each WR is one packet, and one CQE acknowledges the whole round. */
void adapter_send(struct rig *rig, struct lane *lane)
{
	uint64_t doorbell;

	lane->sent += rig->row.round_wrs;
	doorbell = (uint64_t)(lane->sent * rig->wqe_bytes) << 32 | lane->adapter->sq.id;
	rig_check(rig, idle_doorbell(IDLE_DB_SEND) == doorbell, "the doorbell is wrong");
	if (rig->row.inline_data)
		check_inline_data(rig, lane);
	idle_acknowledge(lane->adapter, FIRST_PSN + lane->sent - 1, lane->sent);
}

void adapter_receive(struct rig *rig, struct lane *lane, uint64_t stamp)
{
	for (unsigned int i = 0; i < rig->row.round_wrs; i++) {
		uint64_t *payload = idle_receive_buffer(lane->adapter);

		payload[0] = payload[MESSAGE_WORDS - 1] = stamp;
		idle_receive(lane->adapter, MESSAGE_BYTES);
	}
}

/* The context's thread may have taken an SRQ's message in, and be about to hand it over. */
void adapter_continue(struct rig *rig)
{
	static unsigned int waited_ms;

	rig_check(rig, rig->srq && waited_ms++ < PATIENCE_MS, "a completion is missing");
	usleep(1000);
}
