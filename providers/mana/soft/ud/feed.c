// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A feed is listed only while it expects completions soon. A poller then lets it look for them,
 * before taking any spinlock, because looking takes a system call.
 */
#include "soft/ud/feed.h"

#include "cq/source.h"
#include "soft/context.h"

void mana_ud_add_feed(struct mana_cq *cq, struct mana_ud_feed *feed)
{
	if (feed->listed)
		return;
	TAILQ_INSERT_TAIL(&to_soft_cq(cq)->feeds.list, feed, link);
	feed->listed = true;
	mana_cq_flag(cq, MANA_CQ_FEEDS, true);
}

void mana_ud_remove_feed(struct mana_cq *cq, struct mana_ud_feed *feed)
{
	if (!feed->listed)
		return;
	TAILQ_REMOVE(&to_soft_cq(cq)->feeds.list, feed, link);
	feed->listed = false;
	mana_cq_flag(cq, MANA_CQ_FEEDS, !TAILQ_EMPTY(&to_soft_cq(cq)->feeds.list));
}

/* Lets just one feed look, so that the cost of a poll is bounded however many are busy. */
void mana_ud_feeds_fetch(struct mana_cq *cq, int count)
{
	struct mana_ud_feed *feed;

	(void)count;
	if (pthread_mutex_trylock(&to_soft_cq(cq)->feeds.lock))
		return;
	feed = TAILQ_FIRST(&to_soft_cq(cq)->feeds.list);
	if (feed) {
		TAILQ_REMOVE(&to_soft_cq(cq)->feeds.list, feed, link);
		TAILQ_INSERT_TAIL(&to_soft_cq(cq)->feeds.list, feed, link);
		feed->fetch(feed);
	}
	pthread_mutex_unlock(&to_soft_cq(cq)->feeds.lock);
}

void mana_ud_feeds_armed(struct mana_cq *cq)
{
	struct mana_ud_feed *feed;

	pthread_mutex_lock(&to_soft_cq(cq)->feeds.lock);
	while ((feed = TAILQ_FIRST(&to_soft_cq(cq)->feeds.list)))
		feed->armed(feed);
	pthread_mutex_unlock(&to_soft_cq(cq)->feeds.lock);
}
