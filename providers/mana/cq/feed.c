// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A feed is listed only while it expects completions soon. A poller then lets it look for them,
 * before taking any spinlock, because looking takes a system call.
 */
#include "cq/feed.h"

#include "cq/source.h"

void mana_cq_add_feed(struct mana_cq *cq, struct mana_cq_feed *feed)
{
	if (feed->listed)
		return;
	TAILQ_INSERT_TAIL(&cq->feeds, feed, link);
	feed->listed = true;
	mana_cq_flag(cq, MANA_CQ_FEEDS, true);
}

void mana_cq_remove_feed(struct mana_cq *cq, struct mana_cq_feed *feed)
{
	if (!feed->listed)
		return;
	TAILQ_REMOVE(&cq->feeds, feed, link);
	feed->listed = false;
	mana_cq_flag(cq, MANA_CQ_FEEDS, !TAILQ_EMPTY(&cq->feeds));
}

/* Lets just one feed look, so that the cost of a poll is bounded however many are busy. */
void mana_cq_fetch(struct mana_cq *cq)
{
	struct mana_cq_feed *feed;

	if (pthread_mutex_trylock(&cq->feed_lock))
		return;
	feed = TAILQ_FIRST(&cq->feeds);
	if (feed) {
		TAILQ_REMOVE(&cq->feeds, feed, link);
		TAILQ_INSERT_TAIL(&cq->feeds, feed, link);
		feed->fetch(feed);
	}
	pthread_mutex_unlock(&cq->feed_lock);
}

/*
 * Call after marking the CQ as armed. Whoever adds a feed looks at that mark afterwards, so either
 * we see the feed or they see the mark. The source lock, which guards both, orders the two.
 */
void mana_cq_tell_feeds_armed(struct mana_cq *cq)
{
	struct mana_cq_feed *feed;

	if (likely(!(load_relaxed(&cq->slow_path) & MANA_CQ_FEEDS)))
		return;
	pthread_mutex_lock(&cq->feed_lock);
	while ((feed = TAILQ_FIRST(&cq->feeds)))
		feed->armed(feed);
	pthread_mutex_unlock(&cq->feed_lock);
}
