// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Hands work to the worker through shared memory, and waits a bounded time for each piece. */
#include "tools/mana-check/worker.h"

#include <assert.h>
#include <errno.h>
#include <poll.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* After the deadline, time for the worker to say what it was waiting for. */
#define GRACE_S 2.0

struct desk {
	void (*work)(void *data);
	double deadline_s;
	bool last;
	struct outcome outcome;
	_Alignas(16) char data[16 << 10];
};

static struct {
	pid_t pid; /* 0 if there is none. */
	int fd;	   /* A byte each way says that the desk is the other's to use. */
	struct desk *desk;
} worker;

static jmp_buf end_of_work;

static double now_s(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec + now.tv_nsec / 1e9;
}

bool out_of_time(void)
{
	return now_s() > worker.desk->deadline_s;
}

void conclude(enum verdict verdict, int error, const char *format, ...)
{
	struct outcome *outcome = &worker.desk->outcome;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(outcome->detail, sizeof(outcome->detail), format, arguments);
	va_end(arguments);
	outcome->verdict = verdict;
	outcome->error = error;
	if (verdict != FAIL)
		longjmp(end_of_work, 1);
	/* The kernel stops the device and frees whatever was made. */
	_exit(EXIT_SUCCESS);
}

void check_status(const char *call, int error)
{
	if (error < 0)
		error = errno;
	if (error)
		conclude(FAIL, error, "%s: %s", call, strerror(error));
}

void *check_object(const char *call, void *object)
{
	if (!object)
		conclude(FAIL, errno, "%s: %s", call, strerror(errno));
	return object;
}

static bool hand_over(void)
{
	return send(worker.fd, "", 1, MSG_NOSIGNAL) == 1;
}

static bool take_over(void)
{
	char byte;

	return TEMP_FAILURE_RETRY(read(worker.fd, &byte, 1)) == 1;
}

__attribute__((noreturn)) static void serve(void)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	/* What a provider prints must not get into the report. */
	dup2(STDERR_FILENO, STDOUT_FILENO);
	while (take_over()) {
		if (!setjmp(end_of_work)) {
			worker.desk->work(worker.desk->data);
			worker.desk->outcome = (struct outcome){ .verdict = PASS };
		}
		if (worker.desk->last || !hand_over())
			break;
	}
	exit(EXIT_SUCCESS);
}

static void forget_worker(void)
{
	close(worker.fd);
	munmap(worker.desk, sizeof(*worker.desk));
	worker.pid = 0;
}

static bool start_worker(void)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return false;
	worker.desk = mmap(NULL, sizeof(*worker.desk), PROT_READ | PROT_WRITE,
			   MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	signal(SIGCHLD, SIG_DFL);
	fflush(NULL);
	worker.pid = worker.desk == MAP_FAILED ? -1 : fork();
	worker.fd = ends[!worker.pid];
	close(ends[!!worker.pid]);
	if (!worker.pid)
		serve();
	if (worker.pid < 0)
		forget_worker();
	return worker.pid;
}

static double time_left_s(void)
{
	double left_s = worker.desk->deadline_s + GRACE_S - now_s();

	return left_s > 0 ? left_s : 0;
}

/* For a worker that has exited, is about to, or has hung. */
static struct outcome await_exit(void)
{
	struct outcome outcome = { .verdict = FAIL, .detail = "a call did not return" };
	int status = 0;

	while (!waitpid(worker.pid, &status, WNOHANG)) {
		if (!time_left_s()) {
			/* Not waited for, since it may be stuck in the kernel. */
			kill(worker.pid, SIGKILL);
			return outcome;
		}
		usleep(1000);
	}
	if (!status)
		return worker.desk->outcome;
	if (WIFSIGNALED(status))
		snprintf(outcome.detail, sizeof(outcome.detail), "it crashed: %s",
			 strsignal(WTERMSIG(status)));
	else
		snprintf(outcome.detail, sizeof(outcome.detail), "it exited with status %d",
			 WEXITSTATUS(status));
	return outcome;
}

struct outcome worker_run(void (*work)(void *data), void *data, size_t size, double timeout_s)
{
	struct outcome outcome = { .verdict = FAIL, .detail = "no process could be started" };
	struct pollfd reply = { .events = POLLIN };
	bool alive;

	assert(size <= sizeof(worker.desk->data));
	if (!worker.pid && !start_worker())
		return outcome;
	worker.desk->work = work;
	worker.desk->deadline_s = now_s() + timeout_s;
	worker.desk->outcome = (struct outcome){ .verdict = FAIL, .detail = "it exited early" };
	memcpy(worker.desk->data, data, size);

	reply.fd = worker.fd;
	alive = hand_over() && poll(&reply, 1, time_left_s() * 1000) > 0 && take_over();
	outcome = alive ? worker.desk->outcome : await_exit();
	memcpy(data, worker.desk->data, size);
	if (!alive)
		forget_worker();
	return outcome;
}

struct outcome worker_stop(void (*tidy)(void *unused), double timeout_s)
{
	char nothing = 0;

	if (!worker.pid)
		return (struct outcome){ .verdict = PASS };
	worker.desk->last = true;
	return worker_run(tidy, &nothing, 0, timeout_s);
}
