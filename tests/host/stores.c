// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A program that rings doorbells by plain stores, as DPDK does, in any --doorbell mode. Its raw
 * queues also give CQEs and events with no provider involved.
 */
#include "kernel.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/wait.h>

#define FRAME_BYTES 100
#define WQE_BYTES 32
#define PATIENCE_MS 60000

struct wqe {
	uint32_t header[2], oob[2];
	uint64_t address;
	uint32_t key, bytes;
};

struct queue {
	struct wqe *ring;
	uint32_t id, posted;
	uint32_t *cqes;
	uint32_t cq_handle, cq_id;
};

static struct {
	volatile uint64_t *doorbells;
	uint8_t *buffer;
	uint32_t key;
	int channel;
	struct queue sq, rq;
	uint32_t sq_handle, table_handle;
} port;

static struct queue new_queue(int channel)
{
	struct queue queue = { .ring = new_ring(), .cqes = new_ring() };

	queue.cq_handle = new_cq(queue.cqes, true, channel);
	return queue;
}

static int open_sq(void)
{
	struct ib_uverbs_ex_create_qp core = { .qp_type = IB_UVERBS_QPT_RAW_PACKET,
					       .max_send_wr = 64,
					       .max_send_sge = 1 };
	struct mana_abi_raw_req request = { .size_bytes = RING_BYTES, .port = 1 };
	struct ib_uverbs_create_qp_resp made = { 0 };
	struct mana_abi_raw_resp response = { 0 };
	int error;

	port.sq = new_queue(port.channel);
	core.send_cq_handle = core.recv_cq_handle = port.sq.cq_handle;
	request.ring = (uintptr_t)port.sq.ring;
	error = create_qp(core, BYTES(request), BYTES(response), &made);
	port.sq.id = response.sq_id;
	port.sq.cq_id = response.cq_id;
	port.sq_handle = made.qp_handle;
	return error;
}

static void make_table(void)
{
	struct ib_uverbs_ex_create_wq core = { .pd_handle = session.pd,
					       .max_wr = 64,
					       .max_sge = 1 };
	struct mana_abi_wq_req request = { .size_bytes = RING_BYTES };
	struct ib_uverbs_ex_create_rwq_ind_table_resp table = { 0 };
	struct ib_uverbs_ex_create_wq_resp wq = { 0 };
	uint32_t entries[4] = { 0 };

	port.rq = new_queue(-1);
	core.cq_handle = port.rq.cq_handle;
	request.ring = (uintptr_t)port.rq.ring;
	assert_int_equal(
		command(EXTENDED(CREATE_WQ), BYTES(core), BYTES(wq), BYTES(request), NO_BYTES), 0);
	entries[2] = wq.wq_handle;
	assert_int_equal(command(EXTENDED(CREATE_RWQ_IND_TBL), BYTES(entries), BYTES(table),
				 NO_BYTES, NO_BYTES),
			 0);
	port.table_handle = table.ind_tbl_handle;
}

static int open_rq(void)
{
	struct mana_abi_rss_req request = { .function = MANA_ABI_RSS_TOEPLITZ,
					    .key_bytes = MANA_ABI_RSS_KEY_BYTES,
					    .port = 1 };
	struct ib_uverbs_ex_create_qp core = { .qp_type = IB_UVERBS_QPT_RAW_PACKET,
					       .comp_mask = IB_UVERBS_CREATE_QP_MASK_IND_TABLE };
	struct mana_abi_rss_resp response = { 0 };
	struct ib_uverbs_create_qp_resp made;
	int error;

	make_table();
	core.rwq_ind_tbl_handle = port.table_handle;
	error = create_qp(core, BYTES(request), BYTES(response), &made);
	port.rq.id = response.entry[0].wq_id;
	return error;
}

static int setup(void **state)
{
	struct ib_uverbs_reg_mr_resp mr = { 0 };
	uint64_t request = 0;

	session_open(true);
	port.doorbells = map_doorbells();
	port.buffer = new_ring();
	assert_int_equal(reg_mr(port.buffer, RING_BYTES, IB_UVERBS_ACCESS_LOCAL_WRITE, &mr), 0);
	port.key = mr.lkey;
	assert_int_equal(command(PLAIN(CREATE_COMP_CHANNEL), BYTES(request), BYTES(port.channel),
				 NO_BYTES, NO_BYTES),
			 0);
	return 0;
}

static int teardown(void **state)
{
	close(port.channel);
	return session_teardown(state);
}

/* Slot 0 of the buffer is sent; the others receive. */
static uint8_t *slot(unsigned int number)
{
	return port.buffer + number * 2 * FRAME_BYTES;
}

static void post(struct queue *queue, uint32_t oob, uint8_t *data, uint32_t bytes, size_t doorbell)
{
	queue->ring[queue->posted++] =
		(struct wqe){ { 0, 0x201 }, { oob, 0 }, (uintptr_t)data, port.key, bytes };
	if (queue == &port.sq)
		queue->ring[queue->posted - 1].oob[1] = queue->id & 0xfffc00;
	/* The store traps into this same thread, so only the compiler could reorder it. */
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	port.doorbells[doorbell / 8] = (uint64_t)queue->posted * WQE_BYTES << 32 | queue->id;
}

static void post_receive(void)
{
	post(&port.rq, 0, slot(port.rq.posted + 1), 2 * FRAME_BYTES, 0x400);
}

static void wait_for_cqe(const struct queue *queue, unsigned int index)
{
	for (int ms = 0; !__atomic_load_n(&queue->cqes[index * 16 + 15], __ATOMIC_ACQUIRE); ms++) {
		assert_true(ms < PATIENCE_MS);
		usleep(1000);
	}
}

static void send_frame(uint8_t fill)
{
	memset(slot(0), fill, FRAME_BYTES);
	post(&port.sq, port.sq.cq_id << 8, slot(0), FRAME_BYTES, 0);
	wait_for_cqe(&port.sq, port.sq.posted - 1);
}

static void expect_frame(unsigned int index, uint8_t fill)
{
	uint8_t expected[FRAME_BYTES];

	wait_for_cqe(&port.rq, index);
	assert_int_equal(port.rq.cqes[index * 16 + 2] & 0xffff, FRAME_BYTES);
	assert_memory_equal(slot(index + 1), memset(expected, fill, FRAME_BYTES), FRAME_BYTES);
}

static void open_port(void)
{
	assert_int_equal(open_sq(), 0);
	assert_int_equal(open_rq(), 0);
	post_receive();
	post_receive();
}

static void frames_reach_this_process_and_the_others(void **state)
{
	uint64_t errors = mana_sim_counter("driver_errors");
	pid_t child;
	int status, turn[2];

	open_port();
	assert_int_equal(pipe(turn), 0);
	child = fork();
	if (!child) {
		setenv("CMOCKA_TEST_ABORT", "1", 1);
		setup(NULL);
		open_port();
		send_frame(0x11);
		expect_frame(0, 0x11);
		close(turn[1]);
		expect_frame(1, 0x22);
		_exit(0);
	}
	close(turn[1]);
	assert_int_equal(read(turn[0], &status, 1), 0);
	close(turn[0]);
	expect_frame(0, 0x11);
	send_frame(0x22);
	expect_frame(1, 0x22);
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
	assert_int_equal(mana_sim_counter("driver_errors"), errors);
}

static void rss_needs_the_port_from_7_3(void **state)
{
	assert_int_equal(open_rq(), kernel == LINUX_6_12 ? 0 : EINVAL);
	open_port();
	assert_int_equal(open_rq(), kernel == LINUX_6_12 ? 0 : EBUSY);
}

static void raise_event(void)
{
	uint64_t index = CQ_ENTRIES + port.sq.posted;

	port.doorbells[0x800 / 8] = 1ULL << 63 | index << 32 | port.sq.cq_id;
	send_frame(0);
}

static void destroy_counts_the_events_that_were_read(void **state)
{
	struct epoll_event edge = { .events = EPOLLIN | EPOLLET };
	struct pollfd level = { .fd = port.channel, .events = POLLIN };
	struct ib_uverbs_destroy_cq_resp counts = { 0 };
	struct ib_uverbs_destroy_cq cq = { 0 };
	struct ib_uverbs_destroy_qp qp = { 0 };
	int epoll = epoll_create1(0);
	uint32_t qp_events = 0;
	uint64_t handle;

	assert_int_equal(open_sq(), 0);
	assert_int_equal(epoll_ctl(epoll, EPOLL_CTL_ADD, port.channel, &edge), 0);
	for (int i = 0; i < 3; i++) {
		raise_event();
		assert_int_equal(epoll_wait(epoll, &edge, 1, PATIENCE_MS), 1);
	}
	close(epoll);
	assert_int_equal(read(port.channel, &handle, 4), -1);
	assert_int_equal(read(port.channel, &handle, sizeof(handle)), sizeof(handle));
	assert_int_equal(handle, 0xc0ffee);
	assert_int_equal(poll(&level, 1, 0), 1);

	qp.qp_handle = port.sq_handle;
	cq.cq_handle = port.sq.cq_handle;
	assert_int_equal(
		command(PLAIN(DESTROY_QP), BYTES(qp), BYTES(qp_events), NO_BYTES, NO_BYTES), 0);
	assert_int_equal(command(PLAIN(DESTROY_CQ), BYTES(cq), BYTES(counts), NO_BYTES, NO_BYTES),
			 0);
	assert_int_equal(counts.comp_events_reported, 1);
	assert_int_equal(poll(&level, 1, 0), 0);
	assert_int_equal(fcntl(port.channel, F_SETFL, O_NONBLOCK), 0);
	assert_int_equal(read(port.channel, &handle, sizeof(handle)), -1);
	assert_int_equal(errno, EAGAIN);
}

static void *read_channel(void *unused)
{
	static uint64_t handle;

	return (void *)read(port.channel, &handle, sizeof(handle));
}

static void a_reader_can_be_cancelled(void **state)
{
	pthread_t reader;
	void *result;

	assert_int_equal(pthread_create(&reader, NULL, read_channel, NULL), 0);
	assert_int_equal(pthread_cancel(reader), 0);
	assert_int_equal(pthread_join(reader, &result), 0);
	assert_ptr_equal(result, PTHREAD_CANCELED);
}

static void a_bad_doorbell_is_a_named_driver_error(void **state)
{
	uint64_t errors = mana_sim_counter("driver_errors");

	port.doorbells[0] = 0x123454;
	assert_int_equal(mana_sim_counter("driver_errors"), errors + 1);
	assert_string_equal(mana_sim_last_driver_error(), "doorbell_queue");
}

static bool remember(const struct mana_sim_doorbell *doorbell, void *seen)
{
	if (doorbell->wqe_bytes == WQE_BYTES && doorbell->ring == port.sq.ring)
		memcpy(seen, doorbell->wqes, WQE_BYTES);
	return true;
}

static void an_observer_sees_each_new_wqe(void **state)
{
	struct wqe seen = { 0 };

	assert_int_equal(open_sq(), 0);
	mana_sim_observe_doorbells(remember, &seen);
	send_frame(1);
	port.sq.ring[0].bytes = 0;
	send_frame(2);
	mana_sim_observe_doorbells(NULL, NULL);
	assert_memory_equal(&seen, &port.sq.ring[1], WQE_BYTES);
}

static void *volatile own_page;

static void open_own_page(int number, siginfo_t *info, void *context)
{
	if (info->si_addr != own_page || mprotect(own_page, 1, PROT_READ | PROT_WRITE))
		abort();
}

/* UCX and MPI install a handler of their own, and libraries block every signal in their threads. */
static void the_program_keeps_its_own_faults(void **state)
{
	struct sigaction own = { .sa_sigaction = open_own_page, .sa_flags = SA_SIGINFO }, saved,
			 now;
	sigset_t all, mask;

	own_page = mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	assert_int_equal(sigaction(SIGSEGV, &own, &saved), 0);
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &mask);
	open_port();
	send_frame(0x33);
	expect_frame(0, 0x33);
	pthread_sigmask(SIG_SETMASK, &mask, NULL);

	*(volatile char *)own_page = 7;
	assert_int_equal(*(volatile char *)own_page, 7);
	assert_int_equal(sigaction(SIGSEGV, &saved, &now), 0);
	assert_ptr_equal(now.sa_sigaction, open_own_page);
	munmap(own_page, 1);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, setup, teardown)

int main(int argc, char **argv)
{
	static const struct CMUnitTest tests[] = {
		TEST(frames_reach_this_process_and_the_others), TEST(rss_needs_the_port_from_7_3),
		TEST(destroy_counts_the_events_that_were_read), TEST(a_reader_can_be_cancelled),
		TEST(a_bad_doorbell_is_a_named_driver_error),	TEST(an_observer_sees_each_new_wqe),
		TEST(the_program_keeps_its_own_faults),
	};

	return run_by_each_transport(tests, sizeof(tests) / sizeof(tests[0]), argc, argv);
}
