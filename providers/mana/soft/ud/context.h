// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What the UD QPs of a context share, and those of a CQ. */
#ifndef MANA_SOFT_UD_CONTEXT_H
#define MANA_SOFT_UD_CONTEXT_H

#include "core/context.h"
#include "soft/ud/socket.h"

struct mana_ud_context {
	bool enabled;
	uint32_t users; /* Under the control lock. The rest exists only while there are any. */
	struct mana_context *ctx;
	struct mana_ud_spare spare;
	int epoll_fd;
	int stop_fd;
	pthread_t thread;

	/* The watcher's lock, which it holds while it has a pointer to a QP. */
	pthread_mutex_t lock;
	LIST_HEAD(, mana_ud_qp) busy_qps;
	LIST_HEAD(, mana_ud_silent_peer) silent_peers;
};

/* The busy QPs of a receive CQ. See reader.c. */
struct mana_ud_feeds {
	pthread_mutex_t lock; /* The receiver's lock of every UD QP on that CQ. */
	TAILQ_HEAD(mana_ud_feed_list, mana_ud_qp) qps;
};

#endif
