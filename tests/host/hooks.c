// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * UCX hooks the allocator and munmap, and may call verbs from there on any thread. These hooks ask
 * another thread to take the model's lock, which it cannot do if the caller holds it.
 */
#include "tests/support/support.h"

#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

void *__libc_malloc(size_t bytes);
void *__libc_calloc(size_t count, size_t bytes);
void __libc_free(void *block);

static atomic_bool hooked;
static atomic_uint calls;
static sem_t asked, answered;
static int (*next_munmap)(void *address, size_t bytes);

static void *answer(void *unused)
{
	while (!sem_wait(&asked) && hooked) {
		mana_sim_counter("commands");
		sem_post(&answered);
	}
	return NULL;
}

static void hook(void)
{
	struct timespec limit = { .tv_sec = time(NULL) + 60 };

	if (!hooked)
		return;
	calls++;
	sem_post(&asked);
	if (sem_timedwait(&answered, &limit))
		abort();
}

void *malloc(size_t bytes)
{
	hook();
	return __libc_malloc(bytes);
}

void *calloc(size_t count, size_t bytes)
{
	hook();
	return __libc_calloc(count, bytes);
}

void free(void *block)
{
	hook();
	__libc_free(block);
}

int munmap(void *address, size_t bytes)
{
	hook();
	return next_munmap(address, bytes);
}

static void use_most_of_the_model(void)
{
	struct end *end = make_pair(&(struct end_attr){ .channel = make_channel() });

	assert_ok(ibv_req_notify_cq(end->send_cq, 0));
	post(end, IBV_WR_RDMA_WRITE, 1, 0, 10000);
	expect_cq_event(end->send_cq);
	expect_success(end->send_cq, 1);
	expect_copied(end, end->peer, 0, 10000);

	set_faults("send-error=0x162");
	post(end, IBV_WR_RDMA_WRITE, 2, 0, 100);
	expect_wc(end->send_cq, 2, IBV_WC_REM_ACCESS_ERR);
	reopen_device();
}

TEST(nothing_is_allocated_or_unmapped_under_the_lock, 0)
{
	pthread_t thread;

	sem_init(&asked, 0, 0);
	sem_init(&answered, 0, 0);
	assert_ok(pthread_create(&thread, NULL, answer, NULL));
	hooked = true;
	use_most_of_the_model();
	hooked = false;
	sem_post(&asked);
	assert_ok(pthread_join(thread, NULL));
	assert_true(calls > 10);
}

int main(int argc, char **argv)
{
	next_munmap = dlsym(RTLD_NEXT, "munmap");
	return run_declared_tests(argc, argv);
}
