// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Fuzzes the packet and frame parsers, on a QP that has requests and receives outstanding. */
#include <stdlib.h>

#include "tests/nic/fuzz.h"

/* Each is a copy of just its size, so that a read past the end is caught. */
static void take_packet(struct input *input, struct side *side)
{
	static const struct nic_steering steering = { .entries = 4 };
	uint32_t choice = take(input, 1), given = choice % 64 * 2;
	size_t length = given + (choice & 64 ? MTU : 0);
	uint8_t *bytes = calloc(length + !length, 1);
	struct nic_route route = { 0 };
	const void *packet = bytes;

	if (!bytes)
		abort();
	for (uint32_t i = 0; i < given; i++)
		bytes[i] = take(input, 1);
	if (choice & 128) {
		nic_eth_receive(&side->nic, &steering, bytes, length);
		packet = nic_frame_parse(bytes, length, &route, &length);
	} else if (length >= 12) {
		/* Zeroes mean this QP and its first PSN. */
		bytes[7] ^= nic_qp_queue_id(&side->qp, NIC_RQ);
		bytes[10] ^= 1;
	}
	if (packet)
		nic_receive(&side->nic, &route, packet, length);
	free(bytes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct input input = { data, size };
	struct rig *rig = take_rig(&input);
	struct side *a = &rig->a;

	post_recv(a, .length = 100);
	post_recv(a, .length = 3000);
	if (rig->options.type == NIC_QP_RC) {
		post(a, SEND, .length = 2000);
		post(a, READ, .length = MTU + 8);
		post(a, WRITE, .length = 8);
	}
	while (input.size) {
		rig_step(a);
		take_packet(&input, a);
	}
	rig_wait(rig, 10 * MILLISECOND);

	/* Whatever a peer sends, it is not this driver's mistake. */
	if (counter(a, NIC_STAT_DRIVER_ERRORS))
		abort();
	return 0;
}
