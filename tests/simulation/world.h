// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What one seed sets up, and what can then be done to it. */
#ifndef TESTS_SIMULATION_WORLD_H
#define TESTS_SIMULATION_WORLD_H

#include "tests/simulation/reference.h"

#define MAX_PARTIES 6
#define SRQ_NUMBER MAX_PARTIES
#define MAX_CQS 3

struct watched_cq {
	struct ibv_cq *cq;
	bool asleep; /* It was armed and then found empty, so only an event can follow. */
};

struct world {
	struct party parties[MAX_PARTIES];
	unsigned int party_count;
	struct watched_cq cqs[MAX_CQS];
	unsigned int cq_count;
	struct party srq;
	struct end *idle; /* Stays in RESET. */

	bool careless; /* Whether the program makes mistakes. */
	bool removed;
	char quirks[256]; /* Faults that are never lifted. */
	uint64_t qp_errors;
	uint64_t random_state;
	uint64_t digest; /* Of every completion, in order. */
};

extern struct world world;
extern bool tracing;

#define trace(...) (tracing ? print_message(__VA_ARGS__) : (void)0)
#define FOR_EACH_PARTY(item)                                                                       \
	for (__typeof__ (&*world.parties)(item) = world.parties;                                   \
	     (item) < world.parties + world.party_count; (item)++)

/* world.c */
uint32_t random_below(uint32_t bound);
bool one_in(uint32_t n);
/* Opens the device too. */
void build_world(uint64_t seed);
void renew_connection(struct party *party, bool new_qps);
void await_provider(void);
void pass_time(uint64_t ns);
enum area {
	SEND_AREA,
	RECEIVE_AREA,
	REMOTE_AREA,
	AREAS,
};
uint8_t *room_of(const struct party *party, enum area area, uint32_t index);

/* posting.c */
void post_random_sends(struct party *party);
void post_random_receives(struct party *party);
/* Each posts one sound and signalled WR, if there is room. */
bool post_marker(struct party *party);
void post_roomy_receive(struct party *party);

/* actions.c */
void act_at_random(void);
void wind_down(void);

#endif
