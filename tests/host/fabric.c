// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The rules between the processes of a fabric: forks, stopped peers, dead ones and mad ones. */
#include "tests/support/support.h"

#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "sim/host/os/config.h"
#include "sim/host/wire/fabric.h"
#include "sim/host/wire/node.h"

/* More than a ring holds. */
#define LARGE_BYTES (4 * NODE_RING_BYTES)

/* All that the fixtures ask of a peer, for one in another process. */
static struct remote {
	struct end end;
	struct ibv_qp qp;
	struct ibv_mr mr;
} remote;

static pid_t peer;
static int to_other;

static void meet(void *data, size_t bytes)
{
	require(write(to_other, data, bytes) == (ssize_t)bytes);
	require(recv(to_other, data, bytes, MSG_WAITALL) == (ssize_t)bytes);
}

static void keep_in_step(void)
{
	meet(&(char){ 0 }, 1);
}

/* Returns in both processes. A failure in the child aborts it. */
static bool fork_peer(void)
{
	int ends[2];

	assert_ok(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
	peer = fork();
	require(peer >= 0);
	if (to_other)
		close(to_other);
	to_other = ends[!peer];
	close(ends[!!peer]);
	if (!peer) {
		setenv("CMOCKA_TEST_ABORT", "1", 1);
		prctl(PR_SET_PDEATHSIG, SIGKILL);
	}
	return !peer;
}

/* Both ends give up within some 12 ms of silence. The peer runs @act, and exits at once. */
static struct end *connect_to_peer(void (*act)(struct end *end))
{
	const struct end_attr attr = { .buffer_bytes = 2 * LARGE_BYTES, .impatient = true };
	bool is_peer = fork_peer();
	struct end *end;

	if (is_peer) {
		device_setup(NULL);
		make_end(NULL); /* So that the two patterns differ. */
	}
	end = make_end(&attr);
	remote = (struct remote){ *end, *end->qp, *end->mr };
	meet(&remote, sizeof(remote));
	remote.end.qp = &remote.qp;
	remote.end.mr = &remote.mr;
	end->peer = &remote.end;
	bring_up(end, IBV_QPS_RTS);
	post_recv(end, 1, 0, 100);
	keep_in_step();
	if (!is_peer)
		return end;
	act(end);
	_exit(0);
}

static void expect_peer_status(int expected)
{
	int status;

	assert_int_equal(waitpid(peer, &status, WUNTRACED), peer);
	assert_int_equal(status, expected);
}

static void signal_peer(int number)
{
	assert_ok(kill(peer, number));
	expect_peer_status(number == SIGSTOP ? W_STOPCODE(SIGSTOP) : number);
}

static void sleep_then_check_the_write(struct end *end)
{
	keep_in_step();
	expect_copied(end->peer, end, 0, LARGE_BYTES);
}

static size_t count_nodes(void)
{
	char pattern[PATH_MAX];
	glob_t found = { 0 };
	size_t count;

	snprintf(pattern, sizeof(pattern), "%s/../" FABRIC_NODE_PREFIX "*",
		 getenv(HOST_RUN_VARIABLE));
	glob(pattern, 0, NULL, &found);
	count = found.gl_pathc;
	globfree(&found);
	return count;
}

TEST(a_peer_that_never_polls_is_written_and_read, 0)
{
	struct end *end = connect_to_peer(sleep_then_check_the_write);

	assert_int_not_equal(end->qp->qp_num, remote.qp.qp_num);
	post(end, IBV_WR_RDMA_WRITE, 1, 0, LARGE_BYTES);
	post(end, IBV_WR_RDMA_READ, 2, LARGE_BYTES, LARGE_BYTES);
	expect_successes(end->send_cq, 1, 2);
	expect_copied(end->peer, end, LARGE_BYTES, LARGE_BYTES);
	expect_carried(2, 2 * LARGE_BYTES);
	keep_in_step();
	expect_peer_status(0);
}

static void take_one_send(struct end *end)
{
	struct ibv_wc wc;

	while (!ibv_poll_cq(end->recv_cq, 1, &wc))
		;
}

static void watch_the_last_byte(struct end *end)
{
	end->data[100] = 0;
	keep_in_step();
	while (__atomic_load_n(&end->data[100], __ATOMIC_ACQUIRE) != 1)
		;
}

TEST(a_receiver_that_exits_at_once_fails_no_sender, 0)
{
	for (int round = 0; round < 6; round++) {
		struct end *end = connect_to_peer(round % 2 ? watch_the_last_byte : take_one_send);

		end->data[100] = 1;
		if (round % 2)
			keep_in_step();
		post(end, round % 2 ? IBV_WR_RDMA_WRITE : IBV_WR_SEND, 1, 1, 100);
		expect_peer_status(0);
		expect_success(end->send_cq, 1);
	}
}

TEST(a_stopped_peer_times_nobody_out_and_holds_nobody_up, 0)
{
	struct end *end = connect_to_peer(sleep_then_check_the_write), *other = make_pair(NULL);

	signal_peer(SIGSTOP);
	post(end, IBV_WR_RDMA_WRITE, 1, 0, LARGE_BYTES);
	expect_usable(other);
	usleep(100000);
	expect_empty(end->send_cq);
	assert_ok(kill(peer, SIGCONT));
	expect_success(end->send_cq, 1);
	assert_int_equal(counted("retransmits"), 0);
	keep_in_step();
	expect_peer_status(0);
}

static void sleep_until_told(struct end *end)
{
	keep_in_step();
}

/* It has read the request, and we all of its answer so far, so the rings say nothing. */
TEST(nor_does_one_stopped_halfway_through_a_read, 0)
{
	struct end *end = connect_to_peer(sleep_until_told);

	signal_peer(SIGSTOP);
	set_pace(MANA_SIM_MANUAL_CLOCK);
	post(end, IBV_WR_RDMA_READ, 1, 0, LARGE_BYTES);
	assert_ok(kill(peer, SIGCONT));
	usleep(50000);
	signal_peer(SIGSTOP);
	mana_sim_advance(1000000000);
	assert_int_equal(counted("retransmits"), 0);

	set_pace(MANA_SIM_REAL_TIME);
	assert_ok(kill(peer, SIGCONT));
	expect_success(end->send_cq, 1);
	expect_copied(end->peer, end, 0, LARGE_BYTES);
	keep_in_step();
	expect_peer_status(0);
}

TEST(a_killed_peer_exhausts_the_retries, 0)
{
	struct end *end = connect_to_peer(sleep_then_check_the_write);

	signal_peer(SIGKILL);
	post(end, IBV_WR_RDMA_WRITE, 1, 0, 100);
	expect_wc(end->send_cq, 1, IBV_WC_RETRY_EXC_ERR);
}

TEST(so_does_one_that_dies_with_its_ring_full, 0)
{
	struct end *end = connect_to_peer(sleep_then_check_the_write);

	signal_peer(SIGSTOP);
	post(end, IBV_WR_RDMA_WRITE, 1, 0, LARGE_BYTES);
	WAIT_UNTIL(counted("packets") >= NODE_RING_BYTES / 2048);
	signal_peer(SIGKILL);
	expect_wc(end->send_cq, 1, IBV_WC_RETRY_EXC_ERR);
	expect_usable(make_pair(NULL));
}

TEST(the_next_to_join_sweeps_up_after_the_dead, 0)
{
	connect_to_peer(sleep_then_check_the_write);
	assert_int_equal(count_nodes(), 2);
	signal_peer(SIGKILL);
	reopen_device();
	assert_int_equal(count_nodes(), 1);
}

TEST(a_full_fabric_refuses_at_once, 0)
{
	unsigned int joined = 1;
	int release[2];
	bool fits = true;

	assert_ok(pipe(release));
	while (fits) {
		if (fork_peer()) {
			fits = open("/dev/infiniband/uverbs0", O_RDWR) >= 0;
			require(fits || errno == EUSERS);
			close(release[1]);
			require(write(to_other, &fits, 1) == 1);
			_exit(read(release[0], &fits, 1));
		}
		require(read(to_other, &fits, 1) == 1);
		joined += fits;
	}
	close(release[0]);
	close(release[1]);
	while (wait(NULL) > 0)
		;
	assert_int_equal(joined, NODE_COUNT - 1);
	reopen_device();
}

TEST(a_forked_child_has_no_adapter_and_takes_nothing_away, 0)
{
	struct end *end = make_pair(NULL);

	if (fork_peer()) {
		assert_int_equal(mana_sim_live_objects(MANA_SIM_QP), 0);
		assert_int_equal(mana_sim_counter("commands"), 0);
		assert_refused(ibv_alloc_pd(dut.context), EIO);
		assert_ok(close(dut.context->cmd_fd));
		assert_ok(ibv_close_device(open_context()));
		execlp("ibv_devinfo", "ibv_devinfo", "-l", NULL);
		abort();
	}
	expect_peer_status(0);
	assert_int_equal(count_nodes(), 1);
	expect_usable(end);
}

static struct node_file *map_node(unsigned int number)
{
	char path[PATH_MAX];
	void *file;

	snprintf(path, sizeof(path), "%s/../" FABRIC_NODE_PREFIX "%u", getenv(HOST_RUN_VARIABLE),
		 number);
	file = mmap(NULL, sizeof(struct node_file), PROT_READ | PROT_WRITE, MAP_SHARED,
		    open(path, O_RDWR), 0);
	require(file != MAP_FAILED);
	return file;
}

/* Noise, with a believable length in half of the places where a record may start. */
static void scribble_on(unsigned int number)
{
	struct node_file *file = map_node(number);
	struct node_ring *ring = &file->from[NODE_COUNT - 1].lane[NIC_LANE_REQUEST];

	file->header.senders[NODE_COUNT / 64 - 1] |= 1ULL << 63;
	fill_pattern(ring->data, sizeof(ring->data), 1);
	srandom(1);
	for (size_t at = 0; at < NODE_RING_BYTES; at += 64)
		if (random() % 2)
			*(uint32_t *)&ring->data[at] = random() % 9000;
	for (int round = 0; round < 200; round++) {
		ring->head += round % 8 ? random() % NODE_RING_BYTES : random();
		WAIT_UNTIL(ring->tail == ring->head);
	}
}

TEST(noise_in_a_ring_harms_nobody, 0)
{
	struct end *end = make_pair(NULL);
	int status;

	if (fork_peer()) {
		scribble_on(end->qp->qp_num >> NODE_QPN_SHIFT);
		_exit(0);
	}
	while (waitpid(peer, &status, WNOHANG) != peer)
		expect_usable(end);
	assert_int_equal(status, 0);
}

struct outcome {
	uint64_t qpn, key, packets, faults;
};

static struct outcome run_lossy_writes(uint64_t seed)
{
	struct outcome outcome = { .packets = -counted("packets"),
				   .faults = -counted("faults_injected") };
	struct end *end;

	destroy_all();
	assert_ok(ibv_close_device(dut.context));
	assert_ok(mana_sim_set_faults("loss=5%,reorder=5%", seed));
	set_pace(MANA_SIM_MANUAL_CLOCK);
	dut.context = open_context();
	dut.pd = make_pd();
	end = make_pair(NULL);
	for (int id = 0; id < 20; id++) {
		post(end, IBV_WR_RDMA_WRITE, id, 0, 16384);
		mana_sim_advance(10000000000);
		expect_success(end->send_cq, id);
	}
	expect_copied(end, end->peer, 0, 16384);
	outcome.qpn = end->qp->qp_num;
	outcome.key = end->mr->rkey;
	outcome.packets += counted("packets");
	outcome.faults += counted("faults_injected");
	return outcome;
}

TEST(a_seed_repeats_on_a_manual_clock, 0)
{
	struct outcome first = run_lossy_writes(1), other = run_lossy_writes(2);
	struct outcome again = run_lossy_writes(1);

	assert_memory_equal(&first, &again, sizeof(first));
	assert_memory_not_equal(&first, &other, sizeof(first));
}

int main(int argc, char **argv)
{
	return run_declared_tests(argc, argv);
}
