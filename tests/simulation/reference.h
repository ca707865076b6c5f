// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The rules of the verbs, as simply as they can be put. It is told what the program did and what it
 * got back, and fails the test when that cannot be right. It knows nothing of MANA.
 */
#ifndef TESTS_SIMULATION_REFERENCE_H
#define TESTS_SIMULATION_REFERENCE_H

#include "tests/simulation/clock.h"
#include "tests/simulation/request.h"

#define MAX_PARTIES 24
#define MAX_WRS 384 /* Of one queue in one run. */
#define RETRY_FOREVER 7
#define INJECTED_ERROR 0x20a

struct queue {
	struct request requests[MAX_WRS];
	uint32_t first; /* Since the last reset. */
	uint32_t posted;
	uint32_t finished; /* They are the oldest, except in an SRQ. */
	uint32_t matched;  /* Those before this one have been paired, or passed over. */
	bool failed;
	bool blamed;
};

#define FOR_EACH_REQUEST(item, queue, from)                                                        \
	for (__typeof__ (&*(queue)->requests)(item) = (queue)->requests + (from);                  \
	     (item) < (queue)->requests + (queue)->posted; (item)++)

/* What may go wrong with a connection through no fault of the provider. */
enum hazard {
	LOSSY = 1 << 0,
	STARVED = 1 << 1,   /* A message may find no receive, and rnr_retry is finite. */
	INJECTED = 1 << 2,  /* The adapter may fail any WQE. */
	MISUSED = 1 << 3,   /* A WR was flawed, or too long for its receive. */
	STOPPED = 1 << 4,   /* An end was moved to ERR, or the device removed. */
	SCRAMBLED = 1 << 5, /* Packets may come twice or late, which only UC lets show. */
};

/* What the program has learned of a QP on an SRQ, since it was last reset. */
struct membership {
	uint32_t next_wr;     /* It has had the SRQ's WR before this one. */
	uint32_t least_bytes; /* The SRQ's largest WR when it could first receive, or 0. */
	bool receive_failed;
	bool error_reported; /* By a completion or an event. */
	bool refused_a_message;
	bool discarded;
	uint64_t last_wqe_at; /* When that event was read, or 0. */
	bool is_idle; /* Its CQ has been empty since the last new WR, and the last such event. */
	bool closed;  /* It has delivered all that it ever will. */
};

/* An SRQ is a party too: its own peer, with receives alone. */
struct party {
	struct end *end;
	struct party *peer;
	unsigned int number;
	uint32_t qp_num;
	uint8_t rnr_retry;    /* The same at both ends. */
	unsigned int hazards; /* Likewise. */
	bool in_err;	      /* The program moved it there, or has seen it fail. */
	struct membership membership;
	struct queue sends;
	struct queue receives;
};

uint64_t request_id(const struct party *party, const struct queue *queue, uint32_t index);
unsigned int party_number_of(uint64_t id);
uint32_t index_of(uint64_t id);
uint32_t outstanding(const struct queue *queue);

bool is_reliable(const struct party *party);
bool is_ud(const struct party *party);
bool uses_srq(const struct party *party);
void add_hazard(struct party *party, enum hazard hazard);
/* Whether it has no cause to fail. */
bool is_sound(const struct party *party);
/* Whether every message of its that finds a receive has to arrive. */
bool loses_nothing(const struct party *party);

/* The oldest message of @sender that has not been given a receive, if any. */
struct request *unmatched_message(struct party *sender);
/* The most receives that those messages can take. */
uint32_t receives_needed(const struct party *sender);
/* Says whether a message is certain to find a receive. */
void set_has_wr(struct party *sender, struct request *send, bool has_wr);
/* The message that a receive of a UC or UD QP has succeeded with. */
struct request *find_message(struct party *party, const struct request *receive,
			     const struct ibv_wc *wc);
/* Whether a QP goes on after this error: a stranger's long datagram must not break it. */
bool spares_the_qp(const struct party *party, const struct ibv_wc *wc);

/* Of the @offered requests that follow the queue's last, the provider took the first @taken. */
void note_post(struct party *party, struct queue *queue, uint32_t offered, uint32_t taken,
	       int error);
/* Returns the send that has succeeded or been received, or NULL after a failure. */
const struct request *note_completion(struct party *party, const struct ibv_wc *wc);
/* The sends before index @end have arrived, and a working QP has had time to hear so. */
void note_acknowledged(struct party *party, uint32_t end);
/* A drain of both queues has returned 0. */
void note_drained(struct party *party);
void note_state(struct party *party, enum ibv_qp_state state);
/* A UD QP with no send outstanding has gone from SQE back to RTS. */
void note_recovery(struct party *party);
/* Both ends were reset or destroyed. */
void note_reset(struct party *party);

/* A completion of @later has been polled from a CQ on which @other receives too. */
void check_order(struct party *other, const struct request *later);
void check_aftermath(const struct party *party);

#endif
