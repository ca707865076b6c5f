// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A WR as the program knows it, and the rules for its memory, which no other WR shares. */
#ifndef TESTS_SIMULATION_REQUEST_H
#define TESTS_SIMULATION_REQUEST_H

#include <inttypes.h>

#include "tests/support/support.h"

#define MAX_BYTES 1100 /* But for long WRs. */
#define MARGIN_BYTES 52
#define ROOM_BYTES (MAX_BYTES + MARGIN_BYTES)
#define MAX_LONG_BYTES (2 * MAX_MESSAGE_BYTES + 8192)

enum flaw {
	SOUND,
	BAD_LKEY,
	BAD_RKEY,
};

enum outcome {
	OUTSTANDING,
	SUCCEEDED,
	FAILED,
	ABANDONED, /* By a reset or a destroy. */
};

struct request {
	uint64_t id;
	enum flaw flaw;
	uint32_t bytes;
	uint8_t *local;
	uint64_t posted_at; /* Like the other moments, by next_moment(). */
	uint64_t ended_at;
	enum outcome outcome;
	struct request *match; /* The receive that an RC send is bound for, and the reverse. */

	/* Of a send. */
	enum ibv_wr_opcode opcode;
	bool signalled;
	uint32_t key; /* To invalidate. */
	uint8_t *remote;
	uint64_t posted_ns;
	struct request *forwards; /* It is fenced, and sends the end of what this READ fetches. */
	bool is_forwarded;
	bool has_wr;	   /* A receive is certain to be there when it arrives. */
	bool received;	   /* The receive has succeeded. */
	bool acknowledged; /* So it has to succeed. */

	/* Of an SRQ's WR. */
	uint64_t deregistered_at; /* When its MR went, or 0. */
	bool went_to_sound_qp;
};

#define rule(request, holds, broken)                                                               \
	do {                                                                                       \
		if (!(holds))                                                                      \
			stop("WR %#" PRIx64 " %s", (request)->id, broken);                         \
	} while (0)

bool is_write(const struct request *send);
bool is_long(const struct request *request);
bool takes_a_receive(const struct request *send);
/* The local memory that the WR names. */
uint8_t *buffer_of(const struct request *request);

/* Fills the memory of a request that is about to be posted. */
void prepare_send(const struct request *send);
void prepare_receive(const struct request *receive);

/* Whether a WRITE's or READ's target holds all that it should, and no more. */
bool target_is_right(const struct request *send);
/* Whether a receive holds @send, from @offset on, and no more. */
bool holds_message(const struct request *receive, uint32_t offset, const struct request *send);
/* Whether the program can tell that a send has been carried out without polling for it. */
bool is_visible(const struct request *send);
bool has_arrived(const struct request *send);
/* Whether @wc, and the memory of @receive, are those of the message @send. */
bool describes(const struct ibv_wc *wc, const struct request *receive, const struct request *send);
/* Lets a receive hold anything after its first @bytes. */
void forget_rest(const struct request *receive, uint32_t bytes);

/* The program takes the request's memory back, and uses it for something else. */
void end_request(struct request *request, enum outcome outcome);
/* When all is over: it has ended, and touched no memory afterwards, nor any but its own. */
void check_memory(const struct request *request);

#endif
