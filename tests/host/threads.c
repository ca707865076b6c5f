// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The model beside the ways in which a program's threads end: cancellation, and pthread_exit() from
 * the main thread. It speaks to the device nodes itself, so that no library's locks take part.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <cmocka.h>

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <rdma/ib_user_verbs.h>
#include <rdma/rdma_user_cm.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "kernel-headers/mana_seam.h"
#include "sim/host/control.h"

#define PATIENCE_S 60
#define ASYNCHRONOUS_ROUNDS 200

static int uverbs, cm;
static void *doorbell_page;
static atomic_bool entered;

/* Nothing that a cancelled thread uses is on its stack, where AddressSanitizer's marks would stay.
 */
static ssize_t get_context(void)
{
	static struct ib_uverbs_get_context_resp response;
	static struct {
		struct ib_uverbs_cmd_hdr header;
		uint64_t response;
	} command = { .header = { IB_USER_VERBS_CMD_GET_CONTEXT, 4, sizeof(response) / 4 } };

	command.response = (uintptr_t)&response;
	return write(uverbs, &command, sizeof(command));
}

static void listen_by_cm(void)
{
	static uint32_t id;
	static struct {
		struct rdma_ucm_cmd_hdr header;
		struct rdma_ucm_create_id in;
	} create = { { RDMA_USER_CM_CMD_CREATE_ID, sizeof(create.in), sizeof(id) },
		     { .ps = RDMA_PS_TCP } };
	static struct {
		struct rdma_ucm_cmd_hdr header;
		struct rdma_ucm_listen in;
	} listen = { .header = { RDMA_USER_CM_CMD_LISTEN, sizeof(listen.in), 0 } };

	create.in.response = (uintptr_t)&id;
	assert_int_equal(write(cm, &create, sizeof(create)), sizeof(create));
	listen.in.id = id;
	assert_int_equal(write(cm, &listen, sizeof(listen)), sizeof(listen));
}

/* This starts both of the model's threads. */
static int open_nodes(void **state)
{
	alarm(PATIENCE_S);
	uverbs = open("/dev/infiniband/uverbs0", O_RDWR | O_CLOEXEC);
	cm = open("/dev/infiniband/rdma_cm", O_RDWR | O_CLOEXEC);
	assert_true(get_context() > 0);
	doorbell_page = mmap(NULL, getpagesize(), PROT_WRITE, MAP_SHARED, uverbs, 0);
	assert_true(doorbell_page != MAP_FAILED);
	listen_by_cm();
	return 0;
}

/* Between them, these take every lock of the model. */
static int close_nodes(void **state)
{
	listen_by_cm();
	munmap(doorbell_page, getpagesize());
	close(cm);
	close(uverbs);
	return mana_sim_live_objects(MANA_SIM_CONTEXT);
}

static void expect_cancelled(pthread_t thread)
{
	void *result;

	assert_int_equal(pthread_join(thread, &result), 0);
	assert_ptr_equal(result, PTHREAD_CANCELED);
}

static void *call_while_cancelled(void *call)
{
	pthread_cancel(pthread_self());
	((void (*)(void))call)();
	return NULL;
}

static void run_cancelled(void (*call)(void))
{
	pthread_t thread;

	assert_int_equal(pthread_create(&thread, NULL, call_while_cancelled, call), 0);
	expect_cancelled(thread);
}

static void send_command(void)
{
	get_context();
}

static void a_command_is_a_cancellation_point(void **state)
{
	uint64_t commands = mana_sim_counter("commands");

	run_cancelled(send_command);
	run_cancelled(listen_by_cm);
	assert_int_equal(mana_sim_counter("commands"), commands);
}

/* The model prints the driver error under its lock, and printing is a cancellation point. */
static void ring_for_no_queue(void)
{
	mana_seam_store(doorbell_page, 1);
	mana_seam_flush();
	entered = true;
	pthread_testcancel();
}

static void the_seam_is_none(void **state)
{
	uint64_t errors = mana_sim_counter("driver_errors");

	entered = false;
	run_cancelled(ring_for_no_queue);
	assert_true(entered);
	assert_int_equal(mana_sim_counter("driver_errors"), errors + 1);
}

__attribute__((no_sanitize_address)) static void *take_the_lock_for_ever(void *unused)
{
	/* NOLINTNEXTLINE(cert-pos47-c): some benchmarks do. */
	pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
	for (;;) {
		mana_sim_last_driver_error();
		entered = true;
	}
	return NULL;
}

static void asynchronous_cancellation_leaves_no_lock_held(void **state)
{
	for (int round = 0; round < ASYNCHRONOUS_ROUNDS; round++) {
		pthread_t thread;

		entered = false;
		assert_int_equal(pthread_create(&thread, NULL, take_the_lock_for_ever, NULL), 0);
		while (!entered)
			usleep(100);
		assert_int_equal(pthread_cancel(thread), 0);
		expect_cancelled(thread);
		mana_sim_last_driver_error();
	}
}

static void say(const char *word)
{
	if (write(STDOUT_FILENO, word, strlen(word)) < 0)
		abort();
}

static void say_exit(void)
{
	close_nodes(NULL);
	say("exit");
}

/* The model must go on serving this thread, and notice when it has ended. */
static void *outlive_main(void *main_thread)
{
	pthread_join(*(pthread_t *)main_thread, NULL);
	if (!uverbs)
		open_nodes(NULL);
	usleep(200000);
	listen_by_cm();
	say("thread, ");
	return NULL;
}

static void end_by_pthread_exit(const char *how)
{
	static pthread_t main_thread, other;

	main_thread = pthread_self();
	if (strcmp(how, "opened-later"))
		open_nodes(NULL);
	if (strcmp(how, "alone"))
		pthread_create(&other, NULL, outlive_main, &main_thread);
	atexit(say_exit);
	pthread_exit(NULL);
}

static void expect_child_to_say(const char *how, const char *expected)
{
	char said[64] = "";
	int output[2], status;
	pid_t child;

	assert_int_equal(pipe2(output, O_CLOEXEC), 0);
	child = fork();
	if (!child) {
		dup2(output[1], STDOUT_FILENO);
		/* A process that is left with the model's threads alone takes no other signal. */
		execlp("timeout", "timeout", "-s", "KILL", "60", program_invocation_name, how,
		       NULL);
		_exit(1);
	}
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
	assert_true(read(output[0], said, sizeof(said) - 1) > 0);
	assert_string_equal(said, expected);
	close(output[0]);
	close(output[1]);
}

static void a_process_ends_with_its_last_thread(void **state)
{
	expect_child_to_say("alone", "exit");
	expect_child_to_say("outlived", "thread, exit");
	expect_child_to_say("opened-later", "thread, exit");
}

#define WITH_NODES(test) cmocka_unit_test_setup_teardown(test, open_nodes, close_nodes)

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_process_ends_with_its_last_thread),
		WITH_NODES(a_command_is_a_cancellation_point),
		WITH_NODES(the_seam_is_none),
		WITH_NODES(asynchronous_cancellation_leaves_no_lock_held),
	};

	if (argc > 1)
		end_by_pthread_exit(argv[1]);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
