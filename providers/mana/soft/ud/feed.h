// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A feed is something that a poll has to ask for completions, with a system call, such as a socket.
 * A completion source, by contrast, already has them in memory.
 */
#ifndef MANA_SOFT_UD_FEED_H
#define MANA_SOFT_UD_FEED_H

#include "cq/cq.h"

/* Both functions run under the CQ's feed lock alone, which also guards the rest. */
struct mana_ud_feed {
	/* Looks for completions, and adds a source for any that it finds. */
	void (*fetch)(struct mana_ud_feed *feed);
	/* The program may now sleep, so the feed must remove itself and watch in another way. */
	void (*armed)(struct mana_ud_feed *feed);
	TAILQ_ENTRY(mana_ud_feed) link;
	bool listed;
};

/* A CQ's feeds. */
struct mana_ud_feeds {
	pthread_mutex_t lock;
	TAILQ_HEAD(, mana_ud_feed) list;
};

/* These need the feed lock. */
void mana_ud_add_feed(struct mana_cq *cq, struct mana_ud_feed *feed);
void mana_ud_remove_feed(struct mana_cq *cq, struct mana_ud_feed *feed);

/* The CQ's fetch and armed operations. */
void mana_ud_feeds_fetch(struct mana_cq *cq, int count);
void mana_ud_feeds_armed(struct mana_cq *cq);

#endif
