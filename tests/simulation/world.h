// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What one seed sets up, and what can then be done to it. */
#ifndef TESTS_SIMULATION_WORLD_H
#define TESTS_SIMULATION_WORLD_H

#include "tests/simulation/srq_reference.h"

#define SRQ_NUMBER MAX_PARTIES
#define MAX_POLLED_CQS 3
#define MAX_SRQ_WRS 128
#define SPEC_BYTES 512
#define MAX_LIST 5
/* The rest of a queue's WRs are kept for winding down. */
#define RANDOM_WRS 160

struct watched_cq {
	struct ibv_cq *cq;
	bool asleep;  /* It was armed and then found empty, so only an event can follow. */
	bool ignored; /* The program does not look at it. */
	bool has_grown;
	bool may_reorder; /* It has had a new QP since it grew. */
	uint32_t first_cqe;
};

/* When the program posts to its SRQ. */
enum server {
	AT_RANDOM,
	BEFORE_SENDS,
	ON_LIMIT_EVENT,
};

struct world {
	struct party parties[MAX_PARTIES];
	unsigned int party_count;
	struct watched_cq cqs[MAX_POLLED_CQS + 2];
	unsigned int cq_count;
	/* These CQs are ignored, and follow the others. Either may be NULL. */
	struct ibv_cq *unpolled_sends, *unpolled_receives;
	unsigned int polled_cq_count;
	struct ibv_pd *pd;
	struct end *idle;  /* Stays in RESET. */
	struct ibv_ah *ah; /* If there is a UD QP. */

	struct party srq;
	enum server server;
	struct ibv_cq *bystanders_cq; /* Of QPs on the SRQ that take no part. */
	bool lone_member;	      /* Only one QP is on the SRQ. */
	bool srq_is_low;	      /* Its limit event has come. */
	uint32_t srq_messages;

	struct ibv_mr *long_mr; /* If there are long WRs. */
	size_t long_bytes_used;

	bool calm;		 /* Nothing goes wrong by itself, so the strictest rules apply. */
	bool careless;		 /* Whether the program makes mistakes. */
	bool has_datagrams;	 /* Whether some QPs are UD. */
	unsigned int hazards;	 /* Those that the faults bring. */
	char quirks[SPEC_BYTES]; /* Faults that are never lifted. */
	bool delays;
	bool raises_fatal; /* Whether the adapter reports errors by QP_FATAL. */
	bool removed;
	bool removal_reported;
	struct ibv_drain *drain; /* The one under way, which is told of every poll and event. */
	uint64_t now_ns;
	uint64_t qp_errors;
	uint64_t completions;
	unsigned int teardowns;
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

/* memory.c */
enum area {
	SEND_AREA,
	RECEIVE_AREA,
	REMOTE_AREA,
	AREAS,
};
struct ibv_mr *register_rooms(const struct party *party, struct ibv_pd *pd);
uint8_t *room_of(const struct party *party, enum area area, uint32_t index);
struct ibv_mr *register_long_rooms(void);
/* Makes @send a long WR, unless the memory for those has been used up. */
bool lengthen(struct request *send, uint32_t bytes);

/* connections.c */
void add_connection(void);
/* Resets or destroys both ends, and connects them again. */
void renew_connection(struct party *party, bool new_qps);

/* room.c */
bool has_room_for_sends(const struct party *party, uint32_t count);
bool has_room_for_receives(const struct party *receiver, uint32_t count);
bool has_room_for_a_connection(void);
void resize(struct watched_cq *watched);

/* sends.c */
void post_random_sends(struct party *party);
/* Fills the send queue, or a part of it, with sound SENDs. */
void post_burst(struct party *party);
/* Posts one sound and signalled WR, if there is room. */
bool post_marker(struct party *party);
/* Cuts a request's memory into at most @most pieces, some of which may be empty. */
int cut_up(const struct party *party, const struct request *request, struct ibv_sge *sge,
	   uint32_t most);
uint32_t random_length(uint32_t most);

/* receives.c */
/* The SRQ if the party uses it, or else the party. */
struct party *receiver_for(struct party *party);
void post_random_receives(struct party *party);
/* Posts one that will take any message, if there is room. */
bool post_roomy_receive(struct party *party);
void post_short_receive(struct party *party);

/* server.c */
void add_srq(bool ample);
void tend_the_srq(void);
void expect_messages(struct party *party);
void refill_if_low(void);

/* polling.c */
struct watched_cq *watched_as(const struct ibv_cq *cq);
int poll_once(struct watched_cq *watched);
void poll_dry(struct watched_cq *watched);
void arm(struct watched_cq *watched);
/* Returns whether the program is awake. */
bool wake(struct watched_cq *watched);
/* If it is not, the CQ must be empty. */
void check_sleeper(struct watched_cq *watched);
void take_datagrams(struct watched_cq *watched);
void fall_asleep(struct watched_cq *watched);
/* Takes what there is in the CQs that are not ignored. */
void serve_cqs(bool by_events);

/* events.c */
struct party *party_numbered(uint32_t qp_num);
/* From now on, the provider's lines on stderr go to the reference. */
void listen_to_stderr(void);
void take_notices(void);
void take_async_events(void);

/* actions.c */
void act_at_random(void);

/* teardown.c */
void stop_party(struct party *party);
void drain_party(struct party *party);
/* Closes a QP of the SRQ as servers do, and then renews its connection. */
void close_member(struct party *member);
/* Every QP has failed. Those on the SRQ must deliver all that they have acknowledged. */
void close_all_members(bool by_events);

/* ending.c */
/* Sends are carried out though nobody polls for them, or for their receives. */
void await_unpolled_sends(struct party *party, bool by_events);
void wind_down(void);

#endif
