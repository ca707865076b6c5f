// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The thread that waits for a context's idle sockets, and keeps an eye on its busy ones. It lives
 * only while there is a UD QP. It is not the context's own, which waits for the control lock and
 * would leave datagrams unnoticed for as long as a firmware command takes.
 */
#include "soft/ud/ud.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/thread.h"

#define EVENTS_AT_ONCE 16

/* Returns true once in each period. */
static bool is_due(uint64_t *last_ns, uint64_t period_ms)
{
	uint64_t now_ns = mana_ud_now_ns();

	if (now_ns - *last_ns < period_ms * (NS_PER_SECOND / 1000))
		return false;
	*last_ns = now_ns;
	return true;
}

static void set_busy(struct mana_ud_qp *ud, bool busy)
{
	if (busy && !ud->busy)
		LIST_INSERT_HEAD(&ud->shared->busy_qps, ud, busy_link);
	if (!busy && ud->busy)
		LIST_REMOVE(ud, busy_link);
	ud->busy = busy;
}

static void visit_busy(struct mana_ud_context *shared)
{
	struct mana_ud_qp *ud, *next;

	for (ud = LIST_FIRST(&shared->busy_qps); ud; ud = next) {
		next = LIST_NEXT(ud, busy_link);
		set_busy(ud, mana_ud_visit(ud, false));
	}
}

/* Events are fetched under the lock, so that none can name a QP that is gone. */
static void visit_readable(struct mana_ud_context *shared)
{
	struct epoll_event events[EVENTS_AT_ONCE];
	int count = epoll_wait(shared->epoll_fd, events, ARRAY_SIZE(events), 0);

	for (int i = 0; i < count; i++)
		set_busy(events[i].data.ptr, mana_ud_visit(events[i].data.ptr, true));
}

static void run(void *arg)
{
	struct mana_ud_context *shared = arg;
	struct pollfd fds[] = { { shared->stop_fd, POLLIN, 0 }, { shared->epoll_fd, POLLIN, 0 } };
	uint64_t visited_ns = 0, pinged_ns = 0;
	int sleep_ms = MANA_LONGEST_SLEEP_MS;
	time_t last_look = time(NULL);

	while (!mana_program_has_ended(&last_look)) {
		if (poll(fds, ARRAY_SIZE(fds), sleep_ms) > 0 && fds[0].revents)
			return;
		pthread_mutex_lock(&shared->lock);
		if (is_due(&visited_ns, MANA_UD_VISIT_PERIOD_MS))
			visit_busy(shared);
		if (fds[1].revents)
			visit_readable(shared);
		if (is_due(&pinged_ns, MANA_LONGEST_SLEEP_MS))
			mana_ud_ping_silent_peers(shared);
		sleep_ms = LIST_EMPTY(&shared->busy_qps) ? MANA_LONGEST_SLEEP_MS :
							   MANA_UD_VISIT_PERIOD_MS;
		pthread_mutex_unlock(&shared->lock);
		mana_run_deferred(shared->ctx);
	}
}

static void close_descriptors(struct mana_ud_context *shared)
{
	mana_ud_socket_close(&shared->spare.socket);
	if (shared->stop_fd >= 0)
		close(shared->stop_fd);
	if (shared->epoll_fd >= 0)
		close(shared->epoll_fd);
}

static int start(struct mana_ud_context *shared, struct mana_context *ctx)
{
	int err;

	shared->ctx = ctx;
	shared->lock = shared->spare.lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	shared->spare.socket.fd = -1;
	shared->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	shared->stop_fd = shared->epoll_fd < 0 ? -1 : eventfd(0, EFD_CLOEXEC);
	err = shared->stop_fd < 0 ? errno : mana_ud_socket_open(&shared->spare.socket);
	if (!err)
		err = mana_thread_create(&shared->thread, "mana-ud", run, shared);
	if (err)
		close_descriptors(shared);
	return err;
}

void mana_ud_watcher_stop(struct mana_ud_context *shared)
{
	if (!shared->users)
		return;
	eventfd_write(shared->stop_fd, 1);
	/* If it was the last thread of the process, it is the one that runs the exit handlers. */
	if (!pthread_equal(pthread_self(), shared->thread))
		pthread_join(shared->thread, NULL);
	close_descriptors(shared);
	shared->users = 0;
}

int mana_ud_watcher_join(struct mana_ud_qp *ud)
{
	int err = ud->shared->users ? 0 : start(ud->shared, ud->base.ctx);

	ud->shared->users += !err;
	return err;
}

void mana_ud_watcher_leave(struct mana_ud_qp *ud)
{
	struct mana_ud_context *shared = ud->shared;

	pthread_mutex_lock(&shared->lock);
	set_busy(ud, false);
	mana_ud_forget_silent_peers(ud);
	pthread_mutex_unlock(&shared->lock);
	if (shared->users == 1)
		mana_ud_watcher_stop(shared);
	else
		shared->users--;
}
