// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The libc calls that concern SIGSEGV. Once there is a filter, the kernel keeps our handler, and
 * the program's own is a variable here. UCX, MPI and test frameworks all install one.
 */
#include "signals.h"

#include <stdatomic.h>

#include "next.h"

static fault_filter *_Atomic filter;
static struct sigaction program_action;

static void pass_on(int number, siginfo_t *info, void *context)
{
	static const struct sigaction default_action;
	struct sigaction action = program_action;
	bool was_sent = info->si_code <= 0;

	if (action.sa_handler == SIG_IGN && was_sent)
		return;
	if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) {
		/* A fault recurs when we return, so the core dump shows the right place. */
		next()->sigaction(number, &default_action, NULL);
		if (was_sent)
			raise(number);
		return;
	}
	if (action.sa_flags & SA_RESETHAND)
		program_action = default_action;
	if (action.sa_flags & SA_SIGINFO)
		action.sa_sigaction(number, info, context);
	else
		action.sa_handler(number);
}

static void on_fault(int number, siginfo_t *info, void *context)
{
	int saved_errno = errno;
	bool dealt_with = info->si_code > 0 && filter(info->si_addr, context);

	errno = saved_errno;
	if (!dealt_with)
		pass_on(number, info, context);
}

/* Our handler runs with the mask and on the stack that the program chose for its own. */
static int take_over(const struct sigaction *wanted)
{
	struct sigaction ours = *wanted;

	program_action = *wanted;
	ours.sa_sigaction = on_fault;
	ours.sa_flags = (ours.sa_flags | SA_SIGINFO) & ~SA_RESETHAND;
	return next()->sigaction(SIGSEGV, &ours, NULL);
}

void signals_filter_faults(fault_filter *new_filter)
{
	struct sigaction current;
	sigset_t fault;

	if (!atomic_exchange(&filter, new_filter)) {
		next()->sigaction(SIGSEGV, NULL, &current);
		take_over(&current);
	}
	sigemptyset(&fault);
	sigaddset(&fault, SIGSEGV);
	next()->pthread_sigmask(SIG_UNBLOCK, &fault, NULL);
}

LIBC_ENTRY int sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
	struct sigaction previous;

	if (number != SIGSEGV || !filter)
		return next()->sigaction(number, action, old);
	previous = program_action;
	if (action && take_over(action))
		return -1;
	if (old)
		*old = previous;
	return 0;
}

LIBC_ENTRY sighandler_t signal(int number, sighandler_t handler)
{
	struct sigaction action = { .sa_handler = handler, .sa_flags = SA_RESTART }, old;

	if (number != SIGSEGV || !filter)
		return next()->signal(number, handler);
	return sigaction(number, &action, &old) ? SIG_ERR : old.sa_handler;
}

/* A fault in a thread that blocks SIGSEGV would kill the process. */
static const sigset_t *without_faults(int how, const sigset_t *set, sigset_t *copy)
{
	if (!set || how == SIG_UNBLOCK || !filter)
		return set;
	*copy = *set;
	sigdelset(copy, SIGSEGV);
	return copy;
}

LIBC_ENTRY int pthread_sigmask(int how, const sigset_t *set, sigset_t *old)
{
	sigset_t copy;

	return next()->pthread_sigmask(how, without_faults(how, set, &copy), old);
}

LIBC_ENTRY int sigprocmask(int how, const sigset_t *set, sigset_t *old)
{
	sigset_t copy;

	return next()->sigprocmask(how, without_faults(how, set, &copy), old);
}
