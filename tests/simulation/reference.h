// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The rules of the verbs, as simply as they can be put. It is told what the program did and what it
 * got back, and fails the test when that cannot be right. It knows nothing of MANA.
 */
#ifndef TESTS_SIMULATION_REFERENCE_H
#define TESTS_SIMULATION_REFERENCE_H

#include <inttypes.h>

#include "tests/support/support.h"

#define MAX_PARTIES 24
#define MAX_WRS 256 /* Of one queue in one run. No WR shares its memory with another. */
#define MAX_BYTES 1100
#define ROOM_BYTES (MAX_BYTES + 52)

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
	enum ibv_wr_opcode opcode; /* Of a send. */
	bool signalled;
	enum flaw flaw;
	uint32_t bytes;
	uint32_t key; /* To invalidate. */
	uint8_t *local;
	uint8_t *remote;

	uint64_t posted_at;	  /* By next_moment(). */
	uint64_t deregistered_at; /* For an SRQ's WR: when its MR went, or 0. */
	bool has_wr; /* For a send: an SRQ certainly had a WR for it when it was posted. */

	enum outcome outcome;
	struct request *match; /* The receive that an RC send is bound for, and the reverse. */
};

struct queue {
	struct request requests[MAX_WRS];
	uint32_t posted;
	uint32_t finished; /* They are the oldest, except in an SRQ. */
	uint32_t matched;  /* Those before this one have been paired, or passed over. */
	bool failed;
	bool blamed;
};

/* What may go wrong with a connection through no fault of the provider. */
enum hazard {
	LOSSY = 1 << 0,
	IMPATIENT = 1 << 1,
	INJECTED = 1 << 2,  /* The adapter may fail any WQE. */
	MISUSED = 1 << 3,   /* A WR was flawed, or too long for its receive. */
	STOPPED = 1 << 4,   /* An end was moved to ERR, or the device removed. */
	SCRAMBLED = 1 << 5, /* Packets may come twice or late, which only UC lets show. */
};

#define INJECTED_ERROR 0x20a

/* What the program has learned of a QP on an SRQ, since it was last reset. */
struct membership {
	uint32_t next_wr; /* It has had the SRQ's WR before this one. */
	bool receive_failed;
	bool error_reported; /* By a completion or an event. */
	bool refused_a_message;
	bool last_wqe_reached;
	bool closed; /* Its CQ has been emptied since that event. */
	bool discarded;
	bool starved; /* It discarded when the SRQ may long have been empty. */
};

/* An SRQ is a party too: its own peer, with receives alone. */
struct party {
	struct end *end;
	struct party *peer;
	unsigned int number;
	uint32_t qp_num;
	unsigned int hazards; /* The same at both ends. */
	bool in_err;	      /* The program moved it there, or has seen it fail. */
	struct membership membership;
	struct queue sends;
	struct queue receives;
};

#define rule(request, holds, broken)                                                               \
	do {                                                                                       \
		if (!(holds))                                                                      \
			stop("WR %#" PRIx64 " %s", (request)->id, broken);                         \
	} while (0)

/* A number that puts what the program does in order. */
uint64_t next_moment(void);
uint64_t request_id(const struct party *party, const struct queue *queue, uint32_t index);
unsigned int party_number_of(uint64_t id);
uint32_t index_of(uint64_t id);
bool is_write(const struct request *send);
bool takes_a_receive(const struct request *send);
bool uses_srq(const struct party *party);
/* The oldest message of @sender that has not been given a receive, if any. */
struct request *unmatched_message(struct party *sender);
uint32_t outstanding(const struct queue *queue);
void add_hazard(struct party *party, enum hazard hazard);
/* Whether @wc, and the memory of @receive, are those of the message @send. */
bool describes(const struct ibv_wc *wc, const struct request *receive, const struct request *send);
/* Lets a receive hold anything after its first @bytes. */
void forget_rest(const struct request *receive, uint32_t bytes);
/* The program takes the request's memory back, and uses it for something else. */
void end_request(struct request *request, enum outcome outcome);

/* Fills the memory of a request that is about to be posted. */
void prepare_send(const struct request *send);
void prepare_receive(const struct request *receive);

/* Of the @offered requests that follow the queue's last, the provider took the first @taken. */
void note_post(struct party *party, struct queue *queue, uint32_t offered, uint32_t taken,
	       int error);
void note_completion(struct party *party, const struct ibv_wc *wc);
/* A drain of both queues has returned 0. */
void note_drained(struct party *party);
void note_state(struct party *party, bool in_err);
/* Both ends were reset or destroyed. */
void note_reset(struct party *party);

/* When all is over: nothing is outstanding, and no memory was touched after its WR had ended. */
void check_aftermath(const struct party *party);

#endif
