// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The thread lives only while the context has a UD QP. It is not the context's own, which waits for
 * the control lock and would leave datagrams unnoticed for as long as a firmware command takes.
 */
#include "soft/ud/watcher.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/last_thread.h"
#include "base/thread.h"
#include "core/control.h"

#define EVENTS_AT_ONCE 16

/* Events are fetched under the lock, so that none can name a watch that is gone. */
static void call_readable(struct mana_ud_watcher *watcher)
{
	struct epoll_event events[EVENTS_AT_ONCE];
	int count;

	pthread_mutex_lock(&watcher->calling);
	count = epoll_wait(watcher->epoll_fd, events, ARRAY_SIZE(events), 0);
	for (int i = 0; i < count; i++) {
		struct mana_ud_watch *watch = events[i].data.ptr;

		watch->readable(watch);
	}
	pthread_mutex_unlock(&watcher->calling);
}

static void run(void *arg)
{
	struct mana_ud_watcher *watcher = arg;
	struct pollfd fds[] = { { watcher->stop_fd, POLLIN, 0 }, { watcher->epoll_fd, POLLIN, 0 } };
	time_t last_look = time(NULL);

	while (!mana_program_has_ended(&last_look)) {
		if (poll(fds, ARRAY_SIZE(fds), MANA_LONGEST_SLEEP_MS) <= 0)
			continue;
		if (fds[0].revents)
			return;
		call_readable(watcher);
		mana_run_deferred(watcher->ctx);
	}
}

static int start(struct mana_ud_watcher *watcher)
{
	int err;

	watcher->calling = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	watcher->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (watcher->epoll_fd < 0)
		return errno;
	watcher->stop_fd = eventfd(0, EFD_CLOEXEC);
	if (watcher->stop_fd < 0) {
		err = errno;
		goto close_epoll;
	}
	err = mana_thread_create(&watcher->thread, "mana-ud", run, watcher);
	if (!err)
		return 0;

	close(watcher->stop_fd);
close_epoll:
	close(watcher->epoll_fd);
	return err;
}

static void stop(struct mana_ud_watcher *watcher)
{
	eventfd_write(watcher->stop_fd, 1);
	pthread_join(watcher->thread, NULL);
	close(watcher->stop_fd);
	close(watcher->epoll_fd);
}

int mana_ud_watcher_hold(struct mana_ud_watcher *watcher, struct mana_context *ctx)
{
	int err = 0;

	if (!watcher->users) {
		watcher->ctx = ctx;
		err = start(watcher);
	}
	if (!err)
		watcher->users++;
	return err;
}

void mana_ud_watcher_release(struct mana_ud_watcher *watcher)
{
	if (!--watcher->users) {
		stop(watcher);
	} else {
		pthread_mutex_lock(&watcher->calling);
		pthread_mutex_unlock(&watcher->calling);
	}
}

void mana_ud_watcher_abandon(struct mana_ud_watcher *watcher)
{
	if (watcher->users)
		stop(watcher);
	watcher->users = 0;
}

static int control(struct mana_ud_watcher *watcher, struct mana_ud_watch *watch, int operation)
{
	struct epoll_event event = { .events = EPOLLIN | EPOLLONESHOT, .data.ptr = watch };

	return epoll_ctl(watcher->epoll_fd, operation, watch->fd, &event) ? errno : 0;
}

int mana_ud_watch_start(struct mana_ud_watcher *watcher, struct mana_ud_watch *watch, int fd)
{
	watch->fd = fd;
	return control(watcher, watch, EPOLL_CTL_ADD);
}

void mana_ud_watch_again(struct mana_ud_watcher *watcher, struct mana_ud_watch *watch)
{
	control(watcher, watch, EPOLL_CTL_MOD);
}

void mana_ud_watch_stop(struct mana_ud_watcher *watcher, struct mana_ud_watch *watch)
{
	control(watcher, watch, EPOLL_CTL_DEL);
}
