// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What one seed sets up, and what can then be done to it. */
#ifndef TESTS_SIMULATION_WORLD_H
#define TESTS_SIMULATION_WORLD_H

#include "tests/simulation/srq_reference.h"

#define SRQ_NUMBER MAX_PARTIES
#define MAX_CQS 3

struct watched_cq {
	struct ibv_cq *cq;
	bool asleep;  /* It was armed and then found empty, so only an event can follow. */
	bool ignored; /* The program does not look at it until its sends are done. */
	bool is_tied; /* A deep UC QP uses it, so it may be unable to grow. */
	uint32_t least_cqe;
};

struct world {
	struct party parties[MAX_PARTIES];
	unsigned int party_count;
	struct watched_cq cqs[MAX_CQS];
	unsigned int cq_count;
	struct party srq;
	struct end *idle; /* Stays in RESET. */

	bool careless;	  /* Whether the program makes mistakes. */
	bool lone_member; /* Only one QP is on the SRQ. */
	bool removed;
	bool removal_reported;
	bool raises_fatal;	 /* Whether the adapter reports errors by QP_FATAL. */
	struct ibv_drain *drain; /* The one under way, which is told of every poll and event. */
	uint64_t now_ns;
	char quirks[256]; /* Faults that are never lifted. */
	uint64_t qp_errors;
	unsigned int drains;
	unsigned int discards;
	uint64_t random_state;
	uint64_t digest; /* Of every completion, in order. */
};

extern struct world world;
extern bool tracing;

#define trace(...) (tracing ? print_message(__VA_ARGS__) : (void)0)
#define FOR_EACH_PARTY(item)                                                                       \
	for (__typeof__ (&*world.parties)(item) = world.parties;                                   \
	     (item) < world.parties + world.party_count; (item)++)
#define FOR_EACH_CQ(item)                                                                          \
	for (__typeof__ (&*world.cqs)(item) = world.cqs; (item) < world.cqs + world.cq_count;      \
	     (item)++)

/* world.c */
uint32_t random_below(uint32_t bound);
bool one_in(uint32_t n);
/* Opens the device too. */
void build_world(uint64_t seed);
void renew_connection(struct party *party, bool new_qps);
/* Deregisters the MR of the SRQ's WRs, and registers the same memory again. */
void renew_srq_key(void);
void await_provider(void);
void pass_time(uint64_t ns);
void pass_to_next_timer(void);
enum area {
	SEND_AREA,
	RECEIVE_AREA,
	REMOTE_AREA,
	AREAS,
};
uint8_t *room_of(const struct party *party, enum area area, uint32_t index);

/* room.c */
bool has_room_for_sends(const struct party *party, uint32_t count);
bool has_room_for_receives(const struct party *receiver, uint32_t count);
void resize(struct watched_cq *watched);

/* posting.c */
/* The SRQ if the party uses it, or else the party. */
struct party *receiver_for(struct party *party);
void post_random_sends(struct party *party);
void post_random_receives(struct party *party);
/* Each posts one sound and signalled WR, if there is room. */
bool post_marker(struct party *party);
bool post_roomy_receive(struct party *party);

/* polling.c */
int poll_once(struct watched_cq *watched);
void poll_dry(struct watched_cq *watched);
/* Returns whether the program is awake. */
bool wake(struct watched_cq *watched);
void fall_asleep(struct watched_cq *watched);
/* Takes what there is in the CQs that are not ignored. */
void serve_cqs(bool by_events);

/* events.c */
/* From now on, the provider's lines on stderr go to the reference. */
void listen_to_stderr(void);
void take_notices(void);
void take_async_events(void);

/* actions.c */
void act_at_random(void);
void stop_party(struct party *party);

/* ending.c */
void drain_party(struct party *party);
void wind_down(void);

#endif
