// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The model's yardstick: what the kernel needs to pass a word, or 64 KiB, between processes. */
#include <err.h>
#include <errno.h>
#include <linux/futex.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench/clock.h"

#define SAMPLES 2001
#define TIME_LIMIT_NS (1000ULL * NS_PER_MS)
#define BLOCK_BYTES 65536

/* As in ib_write_lat on the model: the main thread spins on memory that a woken thread writes. */
struct side {
	_Alignas(64) atomic_uint rung;
	_Alignas(64) atomic_uint delivered;
};

static char block[BLOCK_BYTES];

static void *deliver(void *argument)
{
	struct side *side = argument;

	for (;;) {
		syscall(SYS_futex, &side->rung, FUTEX_WAIT, side->delivered, NULL);
		side->delivered = side->rung;
	}
	return NULL;
}

static void start_deliverer(struct side *side)
{
	pthread_t thread;

	if ((errno = pthread_create(&thread, NULL, deliver, side)))
		err(1, "pthread_create");
}

static void ring(struct side *side, unsigned int value)
{
	side->rung = value;
	syscall(SYS_futex, &side->rung, FUTEX_WAKE, 1);
}

static void spin_until(struct side *side, unsigned int value)
{
	while (side->delivered != value)
		;
}

static _Noreturn void answer_for_ever(struct side *sides)
{
	for (unsigned int turn = 1;; turn++) {
		spin_until(&sides[1], turn);
		ring(&sides[0], turn);
	}
}

/* Returns 0 in a child that dies with its parent. */
static pid_t start_peer(void)
{
	pid_t parent = getpid(), peer = fork();

	if (peer < 0)
		err(1, "fork");
	if (!peer && (prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != parent))
		_exit(1);
	return peer;
}

static void stop_peer(pid_t peer)
{
	kill(peer, SIGKILL);
	waitpid(peer, NULL, 0);
}

static double hand_off_us(void)
{
	struct side *sides = mmap(NULL, 2 * sizeof(*sides), PROT_READ | PROT_WRITE,
				  MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	uint64_t limit = now_ns() + TIME_LIMIT_NS;
	double samples[SAMPLES];
	unsigned int count = 0;
	pid_t peer;

	if (sides == MAP_FAILED)
		err(1, "mmap");
	peer = start_peer();
	start_deliverer(&sides[!peer]);
	if (!peer)
		answer_for_ever(sides);
	do {
		uint64_t start = now_ns();

		ring(&sides[1], count + 1);
		spin_until(&sides[0], count + 1);
		samples[count++] = (double)(now_ns() - start) / 2000;
	} while (count < SAMPLES && now_ns() < limit);
	stop_peer(peer);
	return median(samples, count);
}

static double copy_gbit_per_s(void)
{
	struct iovec span = { block, sizeof(block) };
	pid_t peer = start_peer();
	double samples[SAMPLES];

	if (!peer)
		_exit(pause());
	memset(block, 1, sizeof(block));
	for (int i = 0; i < SAMPLES; i++) {
		uint64_t start = now_ns();

		if (process_vm_writev(peer, &span, 1, &span, 1, 0) != BLOCK_BYTES)
			err(1, "process_vm_writev");
		samples[i] = 8.0 * BLOCK_BYTES / (double)(now_ns() - start);
	}
	stop_peer(peer);
	return median(samples, SAMPLES);
}

int main(void)
{
	double rate = copy_gbit_per_s(), latency = hand_off_us();

	printf("yardstick process_vm_writev %.1f\nyardstick futex %.2f\n", rate, latency);
	return 0;
}
