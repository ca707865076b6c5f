// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Fills and judges the memory of WRs. */
#include "tests/simulation/request.h"

#include "tests/simulation/clock.h"
#include "tests/ud/fixture.h"

#define BLANK 0x00
/* What a program does with memory that it has been given back. */
#define REUSED 0xee
/* A prime, and far more than there are WRs. */
#define PAYLOAD_PLACES 1000003

bool is_write(const struct request *send)
{
	return send->opcode == IBV_WR_RDMA_WRITE || send->opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
}

static bool is_read(const struct request *send)
{
	return send->opcode == IBV_WR_RDMA_READ;
}

bool is_long(const struct request *request)
{
	return request->bytes > MAX_BYTES;
}

static bool has_immediate(const struct request *send)
{
	return send->opcode == IBV_WR_SEND_WITH_IMM || send->opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
}

bool takes_a_receive(const struct request *send)
{
	return has_immediate(send) || send->opcode == IBV_WR_SEND ||
	       send->opcode == IBV_WR_SEND_WITH_INV;
}

static uint32_t room_bytes(const struct request *request)
{
	return is_long(request) ? request->bytes + MARGIN_BYTES : ROOM_BYTES;
}

uint8_t *buffer_of(const struct request *request)
{
	const struct request *read = request->forwards;

	return read ? read->local + read->bytes - request->bytes : request->local;
}

/* Each send has its own place in one pattern, no byte of which is BLANK or REUSED. */
static const uint8_t *payload_of(const struct request *send)
{
	static uint8_t pattern[PAYLOAD_PLACES + MAX_LONG_BYTES];
	static size_t filled;
	const struct request *origin = send->forwards ?: send;
	size_t needed = is_long(origin) ? sizeof(pattern) : PAYLOAD_PLACES + MAX_BYTES;

	if (filled < needed) {
		fill_pattern(pattern, needed, 0);
		for (filled = 0; filled < needed; filled++)
			pattern[filled] |= 1;
	}
	return pattern + origin->id * 7919 % PAYLOAD_PLACES + origin->bytes - send->bytes;
}

static uint8_t *target_of(const struct request *send)
{
	return is_read(send) ? send->local : send->remote;
}

void prepare_send(const struct request *send)
{
	memset(target_of(send), BLANK, room_bytes(send));
	if (!send->forwards)
		memcpy(is_read(send) ? send->remote : send->local, payload_of(send), send->bytes);
}

void prepare_receive(const struct request *receive)
{
	memset(receive->local, BLANK, ROOM_BYTES);
}

static bool is_all(const uint8_t *memory, size_t bytes, uint8_t value)
{
	return !bytes || (*memory == value && !memcmp(memory, memory + 1, bytes - 1));
}

static bool holds_payload(const uint8_t *memory, uint32_t room, const struct request *send)
{
	return send->bytes <= room && !memcmp(memory, payload_of(send), send->bytes) &&
	       is_all(memory + send->bytes, room - send->bytes, BLANK);
}

bool target_is_right(const struct request *send)
{
	return holds_payload(target_of(send), room_bytes(send), send);
}

bool holds_message(const struct request *receive, uint32_t offset, const struct request *send)
{
	return holds_payload(receive->local + offset, ROOM_BYTES - offset, send);
}

bool is_visible(const struct request *send)
{
	return send->bytes && (is_write(send) || is_read(send));
}

/* The last byte is placed last. */
bool has_arrived(const struct request *send)
{
	return send->received || (is_visible(send) && target_of(send)[send->bytes - 1] != BLANK);
}

bool describes(const struct ibv_wc *wc, const struct request *receive, const struct request *send)
{
	unsigned int flags = has_immediate(send) ? IBV_WC_WITH_IMM : 0;
	uint32_t offset = wc->wc_flags & IBV_WC_GRH ? GRH_BYTES : 0;

	if (send->opcode == IBV_WR_SEND_WITH_INV)
		flags = IBV_WC_WITH_INV;
	if (!takes_a_receive(send) || wc->byte_len != offset + send->bytes ||
	    (wc->wc_flags & ~IBV_WC_GRH) != flags ||
	    (flags == IBV_WC_WITH_IMM && wc->imm_data != immediate_of(send->id)) ||
	    (flags == IBV_WC_WITH_INV && wc->invalidated_rkey != send->key))
		return false;
	if (is_write(send))
		return wc->opcode == IBV_WC_RECV_RDMA_WITH_IMM && target_is_right(send);
	return wc->opcode == IBV_WC_RECV && holds_message(receive, offset, send);
}

void forget_rest(const struct request *receive, uint32_t bytes)
{
	if (bytes < ROOM_BYTES)
		memset(receive->local + bytes, BLANK, ROOM_BYTES - bytes);
}

static void reuse(const struct request *request)
{
	memset(request->local, REUSED, room_bytes(request));
}

void end_request(struct request *request, enum outcome outcome)
{
	request->outcome = outcome;
	request->ended_at = next_moment();
	if (!request->is_forwarded)
		reuse(request);
	if (request->forwards)
		reuse(request->forwards);
}

/* A WRITE that did not succeed may have been carried out in part. */
static bool wrote_only_its_own(const struct request *send)
{
	uint32_t bytes = send->flaw == BAD_RKEY ? 0 : send->bytes;
	const uint8_t *payload = payload_of(send);

	if (!is_all(send->remote + bytes, room_bytes(send) - bytes, BLANK))
		return false;
	if (!memcmp(send->remote, payload, bytes) || is_all(send->remote, bytes, BLANK))
		return true;
	for (size_t i = 0; i < bytes; i++)
		if (send->remote[i] != BLANK && send->remote[i] != payload[i])
			return false;
	return true;
}

void check_memory(const struct request *request)
{
	rule(request, request->outcome != OUTSTANDING, "never completed");
	rule(request, is_all(request->local, room_bytes(request), REUSED),
	     "had its buffer written after it had ended");
	if (request->remote && is_write(request))
		rule(request, wrote_only_its_own(request), "wrote bytes that were not its own");
}
