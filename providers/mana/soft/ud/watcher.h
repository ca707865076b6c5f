// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The thread that notices when a socket becomes readable. */
#ifndef MANA_SOFT_UD_WATCHER_H
#define MANA_SOFT_UD_WATCHER_H

#include "core/context.h"

struct mana_ud_watch {
	/* Runs in the thread, once for each call of mana_ud_watch_start() or _again(). */
	void (*readable)(struct mana_ud_watch *watch);
	int fd;
};

/* One for each context. A zeroed struct has no users, and so no thread. */
struct mana_ud_watcher {
	struct mana_context *ctx;
	uint32_t users; /* Under the control lock. */
	int epoll_fd;
	int stop_fd;
	pthread_t thread;
	pthread_mutex_t calling; /* Held by the thread while it has a pointer to a watch. */
};

/* These need the control lock. After a release, the thread has forgotten every stopped watch. */
int mana_ud_watcher_hold(struct mana_ud_watcher *watcher, struct mana_context *ctx);
void mana_ud_watcher_release(struct mana_ud_watcher *watcher);
/* For a context that is closed with QPs left. */
void mana_ud_watcher_abandon(struct mana_ud_watcher *watcher);

int mana_ud_watch_start(struct mana_ud_watcher *watcher, struct mana_ud_watch *watch, int fd);
void mana_ud_watch_again(struct mana_ud_watcher *watcher, struct mana_ud_watch *watch);
void mana_ud_watch_stop(struct mana_ud_watcher *watcher, struct mana_ud_watch *watch);

#endif
