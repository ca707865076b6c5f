// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Gives each WR of a run memory of its own. */
#include "tests/simulation/world.h"

static uint8_t rooms[SRQ_NUMBER + 1][AREAS][MAX_WRS][ROOM_BYTES];
/* Both ends of three WRs of two messages, or of one of those and one of three. */
static uint8_t long_rooms[2 * (3 * MAX_MESSAGE_BYTES + 65536)];

struct ibv_mr *register_rooms(const struct party *party, struct ibv_pd *pd)
{
	return make_mr(pd, rooms[party->number], sizeof(rooms[0]), ALL_ACCESS);
}

uint8_t *room_of(const struct party *party, enum area area, uint32_t index)
{
	return rooms[party->number][area][index];
}

struct ibv_mr *register_long_rooms(void)
{
	return make_mr(dut.pd, long_rooms, sizeof(long_rooms), ALL_ACCESS);
}

bool lengthen(struct request *send, uint32_t bytes)
{
	size_t room_bytes = bytes + MARGIN_BYTES;

	if (world.long_bytes_used + 2 * room_bytes > sizeof(long_rooms))
		return false;
	send->bytes = bytes;
	send->local = long_rooms + world.long_bytes_used;
	send->remote = send->local + room_bytes;
	world.long_bytes_used += 2 * room_bytes;
	return true;
}
