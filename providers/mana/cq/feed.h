// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A feed is something that a poll has to ask for completions, with a system call, such as a socket.
 * A completion source, by contrast, already has them in memory.
 */
#ifndef MANA_CQ_FEED_H
#define MANA_CQ_FEED_H

#include "cq/cq.h"

/* Both functions run under the CQ's feed lock alone, which also guards the rest. */
struct mana_cq_feed {
	/* Looks for completions, and adds a source for any that it finds. */
	void (*fetch)(struct mana_cq_feed *feed);
	/* The program may now sleep, so the feed must remove itself and watch in another way. */
	void (*armed)(struct mana_cq_feed *feed);
	TAILQ_ENTRY(mana_cq_feed) link;
	bool listed;
};

/* These need the feed lock. */
void mana_cq_add_feed(struct mana_cq *cq, struct mana_cq_feed *feed);
void mana_cq_remove_feed(struct mana_cq *cq, struct mana_cq_feed *feed);

/* These need every spinlock to be free. */
void mana_cq_fetch(struct mana_cq *cq);
void mana_cq_tell_feeds_armed(struct mana_cq *cq);

#endif
