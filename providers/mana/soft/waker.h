// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Completion events on demand. */
#ifndef MANA_SOFT_WAKER_H
#define MANA_SOFT_WAKER_H

#include "cq/cq.h"

/* What a context's wakers share. Under the control lock. */
struct mana_wakers {
	struct ibv_pd *pd;
	uint32_t count;
	/* Those that have QPs, with the least recently used first. */
	TAILQ_HEAD(, mana_waker) with_qps;
	uint32_t with_qps_count;
	bool need_two_qps; /* A QP connected to itself has failed. */

	uint32_t owed_count; /* CQs whose event has yet to be raised. */
	uint64_t failures;
	uint64_t retry_due_ms;
	uint32_t retry_delay_ms;
	bool failure_reported;
};

/* What a CQ holds for its wake-ups. Under the control lock. */
struct mana_cq_waking {
	struct mana_waker *waker; /* Made on first use. */
	uint8_t port;		  /* The latest port and address that one of its QPs was given. */
	uint8_t gid_index;
	bool owed;
};

/* These need the control lock. */
void mana_waker_note_address(struct mana_cq *cq, const struct ibv_qp_attr *attr, int mask);
void mana_waker_raise_event(struct mana_cq *cq);
uint64_t mana_wakers_tick(struct mana_context *ctx, uint64_t now_ms);
int mana_waker_release(struct mana_cq *cq);

#endif
