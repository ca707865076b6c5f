// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Waits for completions and events, and checks them. */
#ifndef TESTS_SUPPORT_COMPLETION_H
#define TESTS_SUPPORT_COMPLETION_H

#include <stdbool.h>
#include <stdint.h>

#include <infiniband/verbs.h>

/* Where a check was written, so that a failure names the test's line and not the helper's. */
struct place {
	const char *file;
	int line;
};
#define HERE ((struct place){ __FILE__, __LINE__ })

/* ibv_poll_cq(), by the calls that MANA_TEST_API names. Suits any thread. */
int poll_cq(struct ibv_cq *cq, int room, struct ibv_wc *wc);

struct ibv_wc next_wc_at(struct place place, struct ibv_cq *cq);
#define next_wc(cq) next_wc_at(HERE, cq)

/* The next @count completions have this status and ids that count from @first. Returns the last. */
struct ibv_wc expect_at(struct place place, struct ibv_cq *cq, uint64_t first, uint32_t count,
			enum ibv_wc_status status);
#define expect_wc(cq, id, status) expect_at(HERE, cq, id, 1, status)
#define expect_success(cq, id) expect_at(HERE, cq, id, 1, IBV_WC_SUCCESS)
#define expect_successes(cq, first, count) expect_at(HERE, cq, first, count, IBV_WC_SUCCESS)
#define expect_flushes(cq, first, count) expect_at(HERE, cq, first, count, IBV_WC_WR_FLUSH_ERR)

void expect_empty_at(struct place place, struct ibv_cq *cq);
#define expect_empty(cq) expect_empty_at(HERE, cq)

bool readable(int fd);

/* Sleeps until the CQ's channel has an event, which must be for this CQ, and acknowledges it. */
void expect_cq_event_at(struct place place, struct ibv_cq *cq);
#define expect_cq_event(cq) expect_cq_event_at(HERE, cq)

/* Reads and acknowledges the events that are there, and returns their number. */
unsigned int take_cq_events(struct ibv_comp_channel *channel);

/* The next async event that is not a port's or a GID's. The caller acknowledges it. */
struct ibv_async_event next_async_event(void);
/* Passes over QP_FATAL, which the device may or may not add to any error, unless it is wanted. */
void expect_async_event(enum ibv_event_type type, const void *element);
void expect_no_async_event(void);

#endif
