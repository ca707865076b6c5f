// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Puts the provider's tick on the manual clock, which makes a run repeatable.
 *
 * The tick is a timerfd on CLOCK_BOOTTIME. One that is made under a manual pace is ours: setting it
 * only records its time. When the manual clock gets there, we let it expire, and wait until its
 * owner has done its work and sets it again.
 */
#include "sim/host/preload/timers.h"

#include <semaphore.h>
#include <stdatomic.h>
#include <sys/param.h>
#include <sys/timerfd.h>

#include "next.h"
#include "sim/host/adapter/model.h"
#include "sim/host/adapter/worker.h"

/* Any further timer keeps real time. */
#define MAX_TIMERS 16
#define NEVER UINT64_MAX
#define NS_PER_S UINT64_C(1000000000)

static const struct itimerspec at_once = { .it_value.tv_nsec = 1 }, stopped;

static struct timer {
	atomic_bool taken;
	atomic_int fd;
	_Atomic uint64_t due_ns;
	atomic_bool expired;
	sem_t set_again;
} timers[MAX_TIMERS];
static atomic_uint timers_taken;

/* While a timer is taken, the clock stands at this. Otherwise it is so far ahead of the real one.
 */
static _Atomic uint64_t manual_ns, ahead_ns;

static uint64_t to_ns(struct timespec time)
{
	return time.tv_sec * NS_PER_S + time.tv_nsec;
}

static uint64_t real_ns(void)
{
	struct timespec now;

	next()->clock_gettime(CLOCK_BOOTTIME, &now);
	return to_ns(now);
}

LIBC_ENTRY int clock_gettime(clockid_t clock, struct timespec *time)
{
	uint64_t now_ns;

	if (clock != CLOCK_BOOTTIME)
		return next()->clock_gettime(clock, time);
	now_ns = timers_taken ? manual_ns : real_ns() + ahead_ns;
	*time = (struct timespec){ now_ns / NS_PER_S, now_ns % NS_PER_S };
	return 0;
}

static struct timer *find_timer(int fd)
{
	for (struct timer *timer = timers; timers_taken && timer < timers + MAX_TIMERS; timer++)
		if (timer->taken && timer->fd == fd)
			return timer;
	return NULL;
}

static void take_timer(int fd)
{
	struct timer *timer = timers;

	while (timer < timers + MAX_TIMERS && timer->taken)
		timer++;
	if (timer == timers + MAX_TIMERS)
		return;
	/* From a whole second, the provider rounds alike in every run. */
	if (!timers_taken)
		manual_ns = roundup(real_ns() + ahead_ns, NS_PER_S);
	timer->fd = fd;
	timer->due_ns = NEVER;
	sem_init(&timer->set_again, 0, 0);
	timer->taken = true;
	timers_taken++;
}

LIBC_ENTRY int timerfd_create(int clock, int flags)
{
	int fd = next()->timerfd_create(clock, flags);

	if (fd < 0 || clock != CLOCK_BOOTTIME || !worker_clock_is_manual())
		return fd;
	model_lock();
	take_timer(fd);
	model_unlock();
	return fd;
}

LIBC_ENTRY int timerfd_settime(int fd, int flags, const struct itimerspec *value,
			       struct itimerspec *old)
{
	struct timer *timer = find_timer(fd);
	int result;

	/* That is no timer, but a way to wake a thread. */
	if (!timer || to_ns(value->it_value) == to_ns(at_once.it_value))
		return next()->timerfd_settime(fd, flags, value, old);
	result = next()->timerfd_settime(fd, 0, &stopped, old);
	timer->due_ns = to_ns(value->it_value) ? manual_ns + to_ns(value->it_value) : NEVER;
	if (atomic_exchange(&timer->expired, false))
		sem_post(&timer->set_again);
	return result;
}

void timers_closing(int fd)
{
	struct timer *timer = find_timer(fd);
	uint64_t now_ns;

	if (!timer)
		return;
	now_ns = real_ns();
	ahead_ns = manual_ns - MIN(manual_ns, now_ns);
	timer->taken = false;
	timers_taken--;
}

static uint64_t advance_adapter(uint64_t ns)
{
	manual_ns += MIN(ns, NEVER / 2 - manual_ns);
	model_lock();
	ns = worker_advance(ns);
	model_unlock();
	return ns;
}

/* Returns the nanoseconds until the next timer. */
static uint64_t run_due_timers(void)
{
	uint64_t soonest_ns = NEVER;

	for (struct timer *timer = timers; timer < timers + MAX_TIMERS; timer++) {
		if (!timer->taken)
			continue;
		if (timer->due_ns <= manual_ns) {
			timer->expired = true;
			next()->timerfd_settime(timer->fd, 0, &at_once, NULL);
			while (sem_wait(&timer->set_again))
				;
		}
		if (timer->due_ns != NEVER)
			soonest_ns = MIN(soonest_ns, timer->due_ns - manual_ns);
	}
	return soonest_ns;
}

uint64_t timers_advance(uint64_t ns)
{
	uint64_t provider_ns = run_due_timers(), adapter_ns;

	for (;;) {
		uint64_t step_ns = MIN(ns, provider_ns);

		adapter_ns = advance_adapter(step_ns);
		if (step_ns < provider_ns || provider_ns == NEVER)
			break;
		/* A timer sees what the adapter has done so far, and may give it more to do. */
		ns -= step_ns;
		provider_ns = run_due_timers();
	}
	/* The adapter's events may have made the provider set its timer. */
	provider_ns = run_due_timers();
	return MIN(provider_ns, adapter_ns);
}
