// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The sleeping thread that hands each id what has happened to it: input, a timer, or removal. */
#include <sys/eventfd.h>
#include <time.h>

#include "cm.h"
#include "device.h"
#include "sim/host/os/libc.h"
#include "sim/host/os/thread.h"

/* All three are made with the thread. */
static int watched = -1; /* An epoll set. */
static atomic_int kick = -1;
static int spare = -1;

static TAILQ_HEAD(cm_id_list, cm_id) timers = TAILQ_HEAD_INITIALIZER(timers); /* Soonest first. */
static atomic_bool stopping;

static uint64_t now_ms(void)
{
	struct timespec now;

	libc()->clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000ULL + now.tv_nsec / 1000000;
}

void cm_wake(void)
{
	if (kick >= 0)
		libc()->write(kick, &(uint64_t){ 1 }, sizeof(uint64_t));
}

/* One at a time, since each may destroy an id. */
void cm_catch_up(void)
{
	uint64_t start_ms = now_ms();
	struct epoll_event ready;
	struct cm_id *id;

	cm_ids_follow_device();
	while (watched >= 0 && libc()->epoll_wait(watched, &ready, 1, 0) == 1)
		cm_receive(ready.data.ptr);
	while ((id = TAILQ_FIRST(&timers)) && id->due_ms <= start_ms) {
		cm_timer_stop(id);
		cm_time_out(id);
	}
}

static int ms_to_first_timer(void)
{
	uint64_t now = now_ms();

	if (TAILQ_EMPTY(&timers))
		return -1;
	return TAILQ_FIRST(&timers)->due_ms > now ? TAILQ_FIRST(&timers)->due_ms - now : 0;
}

static void serve(void)
{
	struct pollfd set[] = { { watched, POLLIN, 0 }, { kick, POLLIN, 0 } };
	uint64_t kicks;
	int timeout_ms;

	while (!stopping && !((set[0].revents | set[1].revents) & POLLNVAL)) {
		cm_lock();
		cm_catch_up();
		timeout_ms = ms_to_first_timer();
		cm_unlock();
		if (libc()->poll(set, 2, timeout_ms) > 0 && set[1].revents & POLLIN)
			libc()->read(kick, &kicks, sizeof(kicks));
	}
}

static void ask_to_stop(void)
{
	stopping = true;
	cm_wake();
}

int cm_watch_start(void)
{
	static struct host_thread thread = {
		.name = "mana-sim-cm",
		.run = serve,
		.ask_to_stop = ask_to_stop,
	};
	int error;

	if (watched >= 0)
		return 0;
	watched = libc()->epoll_create1(EPOLL_CLOEXEC);
	kick = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	error = watched < 0 || kick < 0 ? errno : 0;
	if (!error) {
		cm_hold_spare_descriptor(true);
		error = host_thread_start(&thread) ? ENOMEM : 0;
	}
	if (error)
		cm_watch_forget();
	return error;
}

void cm_watch_forget(void)
{
	const int descriptors[] = { watched, atomic_exchange(&kick, -1), spare };

	for (size_t i = 0; i < sizeof(descriptors) / sizeof(descriptors[0]); i++)
		if (descriptors[i] >= 0)
			libc()->close(descriptors[i]);
	watched = spare = -1;
}

/* A listener gives it up for a moment, to refuse a connection when no descriptor is left. */
void cm_hold_spare_descriptor(bool hold)
{
	if (!hold)
		libc()->close(spare);
	spare = hold ? libc()->fcntl(watched, F_DUPFD_CLOEXEC, 0) : -1;
}

int cm_watch(struct cm_id *id, int fd)
{
	struct epoll_event interest = { .events = EPOLLIN, .data.ptr = id };

	return libc()->epoll_ctl(watched, EPOLL_CTL_ADD, fd, &interest) ? errno : 0;
}

void cm_unwatch(int fd)
{
	if (watched >= 0 && fd >= 0)
		libc()->epoll_ctl(watched, EPOLL_CTL_DEL, fd, NULL);
}

void cm_timer_start(struct cm_id *id, unsigned int delay_ms)
{
	struct cm_id *earlier;

	cm_timer_stop(id);
	id->due_ms = now_ms() + delay_ms;
	earlier = TAILQ_LAST(&timers, cm_id_list);
	while (earlier && earlier->due_ms > id->due_ms)
		earlier = TAILQ_PREV(earlier, cm_id_list, timer_link);
	if (earlier) {
		TAILQ_INSERT_AFTER(&timers, earlier, id, timer_link);
	} else {
		TAILQ_INSERT_HEAD(&timers, id, timer_link);
		cm_wake();
	}
}

void cm_timer_stop(struct cm_id *id)
{
	if (id->due_ms)
		TAILQ_REMOVE(&timers, id, timer_link);
	id->due_ms = 0;
}
