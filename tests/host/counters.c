// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What happens on the wire shows in the port's hw_counters, to this process and to others. */
#include "tests/support/support.h"

#include <stdio.h>

static uint64_t number_from(FILE *file)
{
	char line[32] = "";

	require(file);
	require(fgets(line, sizeof(line), file));
	return strtoull(line, NULL, 10);
}

static uint64_t port_counter(const char *name)
{
	uint64_t value;
	char path[512];
	FILE *file;

	snprintf(path, sizeof(path), "%s/ports/%u/hw_counters/%s", dut.context->device->ibdev_path,
		 dut.port, name);
	file = fopen(path, "re");
	value = number_from(file);
	fclose(file);
	return value;
}

static uint64_t printed_by(const char *command)
{
	FILE *output = popen(command, "re");
	uint64_t value = number_from(output);

	assert_ok(pclose(output));
	return value;
}

TEST(requests_and_their_bytes_are_counted_at_once, MODEL)
{
	static const char *const names[] = { "rx_send_requests", "rx_write_requests",
					     "rx_read_requests", "tx_bytes", "rx_bytes" };
	static const uint64_t rises[] = { 1, 2, 1, 4321, 4321 };
	struct end *a = make_pair(NULL);
	uint64_t before[5];

	for (int i = 0; i < 5; i++)
		before[i] = port_counter(names[i]);
	post_recv(a->peer, 0, 0, 1);
	post(a, IBV_WR_SEND, 0, 0, 1);
	post(a, IBV_WR_RDMA_WRITE, 1, 1, 20);
	post(a, IBV_WR_RDMA_WRITE, 2, 21, 300);
	post(a, IBV_WR_RDMA_READ, 3, 321, 4000);
	for (int id = 0; id < 4; id++)
		expect_success(a->send_cq, id);
	expect_copied(a, a->peer, 0, 321);
	for (int i = 0; i < 5; i++)
		assert_int_equal(port_counter(names[i]) - before[i], rises[i]);
}

TEST(both_ends_count_a_receiver_that_is_not_ready, MODEL)
{
	struct end *a = make_pair(NULL);

	assert_int_equal(port_counter("requester_rnr_nak"), 0);
	post(a, IBV_WR_SEND, 1, 0, 8);
	WAIT_UNTIL(counted("rnr_naks") > 0);
	post_recv(a->peer, 1, 0, 8);
	expect_success(a->send_cq, 1);
	assert_int_equal(port_counter("requester_rnr_nak"), counted("rnr_naks"));
	assert_int_equal(port_counter("responder_rnr_nak"), counted("rnr_naks"));
}

TEST(a_dead_peer_shows_as_timeouts_to_every_reader, MODEL)
{
	struct end *a = make_pair(&(struct end_attr){ .impatient = true });
	uint64_t timeouts;

	set_faults("dead-peer");
	post(a, IBV_WR_RDMA_WRITE, 1, 0, 8);
	expect_wc(a->send_cq, 1, IBV_WC_RETRY_EXC_ERR);
	timeouts = mana_sim_counter("timeouts");
	assert_true(timeouts > 0);

	WAIT_UNTIL(printed_by("LD_PRELOAD= cat \"$MANA_SIM_RUN\"/sys/class/infiniband/mana_0/"
			      "ports/1/hw_counters/requester_timeout") == timeouts);
	assert_int_equal(printed_by("rdma statistic show | grep -oPm1 'requester_timeout \\K\\d+'"),
			 timeouts);
	assert_int_equal(port_counter("requester_retries_exceeded"), 1);
	assert_int_equal(port_counter("total_fatal_error"), 1);
}

int main(int argc, char **argv)
{
	return run_declared_tests(argc, argv);
}
