// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* rdma_cm between processes: peers that die or run out of descriptors, and forked children. */
#include <fcntl.h>
#include <rdma/rdma_verbs.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/cm/ends.h"

#define PORT 7471

static void use_up_descriptors(void)
{
	assert_ok(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 256, 256 }));
	while (open("/dev/null", O_RDONLY) >= 0)
		;
}

/* The peer is this program again. It listens, says so, and then "accepts", "idles" or "starves". */
static void be_the_peer(const char *role)
{
	struct end listener, passive;

	end_open(&listener);
	assert_ok(rdma_bind_addr(listener.id, address_of("127.0.0.1", PORT)));
	assert_ok(rdma_listen(listener.id, 1));
	if (!strcmp(role, "starves"))
		use_up_descriptors();
	assert_int_equal(write(STDOUT_FILENO, "", 1), 1);
	if (!strcmp(role, "accepts")) {
		end_take_request(&passive, &listener);
		assert_ok(rdma_accept(passive.id, NULL));
	}
	pause();
}

static pid_t fork_tied_to_us(void)
{
	pid_t pid = fork();

	assert_ok(pid);
	if (!pid)
		prctl(PR_SET_PDEATHSIG, SIGKILL);
	return pid;
}

static pid_t start_peer(const char *role)
{
	int ready[2];
	pid_t pid;
	char byte;

	assert_ok(pipe2(ready, O_CLOEXEC));
	pid = fork_tied_to_us();
	if (!pid) {
		dup2(ready[1], STDOUT_FILENO);
		execl("/proc/self/exe", "peer", role, NULL);
		_exit(1);
	}
	close(ready[1]);
	assert_int_equal(read(ready[0], &byte, 1), 1);
	close(ready[0]);
	return pid;
}

static void kill_child(pid_t pid)
{
	int status;

	assert_ok(kill(pid, SIGKILL));
	assert_int_equal(waitpid(pid, &status, 0), pid);
	assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
}

static void a_killed_peer_disconnects_and_frees_its_port(void **state)
{
	pid_t peer = start_peer("accepts");
	struct end active, heir;
	struct ibv_wc wc;

	end_open(&heir);
	assert_fails(rdma_bind_addr(heir.id, address_of("0.0.0.0", PORT)), EADDRINUSE);
	end_aim(&active, "127.0.0.1", PORT);
	end_post_receive(&active, 0);
	assert_ok(rdma_connect(active.id, NULL));
	end_expect(&active, RDMA_CM_EVENT_ESTABLISHED, 0);
	kill_child(peer);

	end_expect(&active, RDMA_CM_EVENT_DISCONNECTED, 0);
	assert_ok(rdma_disconnect(active.id));
	assert_int_equal(rdma_get_recv_comp(active.id, &wc), 1);
	assert_int_equal(wc.status, IBV_WC_WR_FLUSH_ERR);
	assert_ok(rdma_bind_addr(heir.id, address_of("0.0.0.0", PORT)));
	end_close(&heir);
	end_close(&active);
}

static void a_listener_killed_before_it_answers_rejects(void **state)
{
	pid_t peer = start_peer("idles");
	struct end active;

	end_aim(&active, "127.0.0.1", PORT);
	assert_ok(rdma_connect(active.id, NULL));
	kill_child(peer);
	end_expect(&active, RDMA_CM_EVENT_REJECTED, REJECT_BY_CONSUMER);
	end_close(&active);
}

static void a_forked_child_neither_holds_nor_breaks_a_connection(void **state)
{
	struct end active, passive;
	int started[2];
	pid_t child;
	char byte;

	ends_connect(&active, &passive);
	assert_ok(pipe(started));
	child = fork_tied_to_us();
	close(started[1]);
	if (!child)
		pause();
	assert_int_equal(read(started[0], &byte, 1), 0);
	close(started[0]);

	ends_exchange(&active, &passive);
	assert_false(readable(passive.id->channel->fd, 0));
	end_close(&active);
	end_expect(&passive, RDMA_CM_EVENT_DISCONNECTED, 0);
	end_close(&passive);
	kill_child(child);
}

static void a_listener_out_of_descriptors_rejects(void **state)
{
	pid_t peer = start_peer("starves");
	struct rdma_cm_event *event;
	struct end active;

	end_aim(&active, "127.0.0.1", PORT);
	assert_ok(rdma_connect(active.id, NULL));
	assert_ok(rdma_get_cm_event(active.id->channel, &event));
	assert_int_equal(event->event, RDMA_CM_EVENT_REJECTED);
	assert_ok(rdma_ack_cm_event(event));
	kill_child(peer);
	end_close(&active);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_killed_peer_disconnects_and_frees_its_port),
		cmocka_unit_test(a_listener_killed_before_it_answers_rejects),
		cmocka_unit_test(a_forked_child_neither_holds_nor_breaks_a_connection),
		cmocka_unit_test(a_listener_out_of_descriptors_rejects),
	};

	if (argc > 1)
		be_the_peer(argv[1]);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
