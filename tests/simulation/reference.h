// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The rules of the verbs, as simply as they can be put. It is told what the program did and what it
 * got back, and fails the test when that cannot be right. It knows nothing of MANA.
 */
#ifndef TESTS_SIMULATION_REFERENCE_H
#define TESTS_SIMULATION_REFERENCE_H

#include "tests/support/support.h"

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

	enum outcome outcome;
	struct request *match; /* The receive that an RC send is bound for, and the reverse. */
};

struct queue {
	struct request requests[MAX_WRS];
	uint32_t posted;
	uint32_t finished;
	uint32_t matched; /* Those before this one have been paired, or passed over. */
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

/* An SRQ is a party too: its own peer, with receives alone. */
struct party {
	struct end *end;
	struct party *peer;
	unsigned int number;
	unsigned int hazards; /* The same at both ends. */
	bool in_err;	      /* The program moved it there, or has seen it fail. */
	struct queue sends;
	struct queue receives;
};

uint64_t request_id(const struct party *party, const struct queue *queue, uint32_t index);
unsigned int party_number_of(uint64_t id);
bool takes_a_receive(const struct request *send);
bool uses_srq(const struct party *party);
/* The oldest message of @sender that has not been given a receive, if any. */
struct request *unmatched_message(struct party *sender);
uint32_t outstanding(const struct queue *queue);
void add_hazard(struct party *party, enum hazard hazard);

/* Fills the memory of a request that is about to be posted. */
void prepare_send(const struct request *send);
void prepare_receive(const struct request *receive);

/* Of the @offered requests that follow the queue's last, the provider took the first @taken. */
void note_post(struct party *party, struct queue *queue, uint32_t offered, uint32_t taken,
	       int error);
void note_completion(struct party *party, const struct ibv_wc *wc);
void note_srq_completion(struct party *srq, struct party *member, const struct ibv_wc *wc);
void note_state(struct party *party, bool in_err);
/* Both ends were reset or destroyed. */
void note_reset(struct party *party);

/* When all is over: nothing is outstanding, and no memory was touched after its WR had ended. */
void check_aftermath(const struct party *party);

#endif
