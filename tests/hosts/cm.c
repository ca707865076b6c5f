// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * rdma_cm between two hosts, as they come and go and as the path between them is cut. The tests run
 * on host a. The arguments are a command that starts this program on host b, as the peer.
 */
#include <arpa/inet.h>
#include <fcntl.h>
#include <rdma/rdma_verbs.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "sim/host/control.h"
#include "tests/cm/ends.h"

/* As hosts.sh has them. */
#define HOST_A "10.0.0.1"
#define HOST_B "10.0.0.2"
#define PORT 7471
#define REGION_TEXT "the memory of host b"
/* Long enough for the model to try again several times. */
#define QUIET_MS 50

struct region {
	uint64_t address, key;
};

static char **peer_command;
static pid_t peer;

static void listen_on_port(struct end *listener)
{
	end_open(listener);
	assert_ok(rdma_bind_addr(listener->id, address_of("0.0.0.0", PORT)));
	assert_ok(rdma_listen(listener->id, 1));
}

/* Accepts one connection, and lets it read REGION_TEXT. */
static void be_the_peer(void)
{
	struct end listener, passive;
	struct region region;

	listen_on_port(&listener);
	assert_int_equal(write(STDOUT_FILENO, "", 1), 1);
	end_take_request(&passive, &listener);
	assert_int_equal(passive.id->route.addr.src_sin.sin_addr.s_addr, inet_addr(HOST_B));
	assert_int_equal(passive.id->route.addr.dst_sin.sin_addr.s_addr, inet_addr(HOST_A));
	memcpy(passive.slots[0], REGION_TEXT, sizeof(REGION_TEXT));
	region = (struct region){ (uintptr_t)passive.slots[0], passive.mr->rkey };
	assert_ok(rdma_accept(passive.id, &(struct rdma_conn_param){
						  .private_data = &region,
						  .private_data_len = sizeof(region),
						  .responder_resources = 1,
					  }));
	pause();
}

static void start_peer(void)
{
	int ready[2];
	char byte;

	assert_ok(pipe2(ready, O_CLOEXEC));
	peer = fork();
	assert_ok(peer);
	if (!peer) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		dup2(ready[1], STDOUT_FILENO);
		execvp(peer_command[0], peer_command);
		_exit(1);
	}
	close(ready[1]);
	assert_int_equal(read(ready[0], &byte, 1), 1);
	close(ready[0]);
}

static void stop_peer(void)
{
	if (!peer)
		return;
	assert_ok(kill(peer, SIGTERM));
	assert_int_equal(waitpid(peer, NULL, 0), peer);
	peer = 0;
}

static void cut(void)
{
	assert_int_equal(mana_sim_set_faults("partition=" HOST_A "/" HOST_B, 1), 0);
}

static void heal(void)
{
	assert_int_equal(mana_sim_set_faults("", 1), 0);
}

static int tear_down(void **state)
{
	heal();
	stop_peer();
	return 0;
}

static void expect_quiet(const struct end *end)
{
	assert_false(readable(end->id->channel->fd, QUIET_MS));
}

/* With rdma_cm's own ACK timeout, a QP would retry for many seconds. */
static void request(struct end *active, uint8_t ack_timeout)
{
	assert_ok(rdma_set_option(active->id, RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT,
				  &ack_timeout, sizeof(ack_timeout)));
	assert_ok(rdma_connect(
		active->id, &(struct rdma_conn_param){ .initiator_depth = 1, .retry_count = 7 }));
}

static void connect_to_peer(struct end *active, uint8_t ack_timeout)
{
	start_peer();
	end_aim(active, HOST_B, PORT);
	request(active, ack_timeout);
	end_expect(active, RDMA_CM_EVENT_ESTABLISHED, 0);
}

/* The region is in the private data of the end's latest event. */
static void post_read(struct end *end)
{
	struct region region;

	memcpy(&region, end->private_data, sizeof(region));
	memset(end->slots[0], 0, SLOT_BYTES);
	assert_ok(rdma_post_read(end->id, NULL, end->slots[0], SLOT_BYTES, end->mr, 0,
				 region.address, region.key));
}

static void expect_read(struct end *end, enum ibv_wc_status status)
{
	struct ibv_wc wc;

	assert_int_equal(rdma_get_send_comp(end->id, &wc), 1);
	assert_int_equal(wc.status, status);
	assert_string_equal(end->slots[0], status ? "" : REGION_TEXT);
}

static void each_host_has_its_own_ports(void **state)
{
	uint64_t bytes = mana_sim_counter("bytes");
	struct end listener, active;

	listen_on_port(&listener);
	connect_to_peer(&active, 14);
	assert_int_equal(active.id->route.addr.src_sin.sin_addr.s_addr, inet_addr(HOST_A));
	post_read(&active);
	expect_read(&active, IBV_WC_SUCCESS);
	assert_int_equal(mana_sim_counter("bytes") - bytes, SLOT_BYTES);
	stop_peer();
	end_expect(&active, RDMA_CM_EVENT_DISCONNECTED, 0);
	end_close(&active);
	end_close(&listener);
}

static void another_hosts_address_cannot_be_bound(void **state)
{
	struct end end;

	start_peer();
	end_open(&end);
	assert_fails(rdma_bind_addr(end.id, address_of(HOST_B, 0)), EADDRNOTAVAIL);
	end_close(&end);
}

static void an_address_resolves_if_its_host_comes_up_in_time(void **state)
{
	struct end end;

	end_open(&end);
	assert_ok(rdma_resolve_addr(end.id, NULL, address_of(HOST_B, PORT), QUIET_MS));
	end_expect(&end, RDMA_CM_EVENT_ADDR_ERROR, -ETIMEDOUT);
	assert_ok(rdma_resolve_addr(end.id, NULL, address_of(HOST_B, PORT), PATIENCE_MS));
	expect_quiet(&end);
	start_peer();
	end_expect(&end, RDMA_CM_EVENT_ADDR_RESOLVED, 0);
	end_close(&end);
}

static void a_port_that_nobody_has_there_rejects(void **state)
{
	struct end active;

	start_peer();
	end_aim(&active, HOST_B, PORT + 1);
	request(&active, 14);
	end_expect(&active, RDMA_CM_EVENT_REJECTED, REJECT_NO_LISTENER);
	end_close(&active);
}

static void a_read_outlasts_a_short_partition(void **state)
{
	struct end active;
	uint64_t timeouts;

	/* It waits a second for each of eight tries. */
	connect_to_peer(&active, 18);
	timeouts = mana_sim_counter("timeouts");
	cut();
	post_read(&active);
	while (mana_sim_counter("timeouts") == timeouts)
		usleep(1000);
	heal();
	expect_read(&active, IBV_WC_SUCCESS);
	end_close(&active);
}

static void a_read_fails_in_a_long_one(void **state)
{
	struct end active;

	connect_to_peer(&active, 8);
	cut();
	post_read(&active);
	expect_read(&active, IBV_WC_RETRY_EXC_ERR);
	end_close(&active);
}

static void a_disconnection_is_heard_once_the_path_heals(void **state)
{
	struct end active;

	connect_to_peer(&active, 14);
	cut();
	stop_peer();
	expect_quiet(&active);
	heal();
	end_expect(&active, RDMA_CM_EVENT_DISCONNECTED, 0);
	end_close(&active);
}

static void a_request_goes_through_once_the_path_heals(void **state)
{
	struct end active;

	start_peer();
	end_aim(&active, HOST_B, PORT);
	cut();
	request(&active, 14);
	expect_quiet(&active);
	heal();
	end_expect(&active, RDMA_CM_EVENT_ESTABLISHED, 0);
	post_read(&active);
	expect_read(&active, IBV_WC_SUCCESS);
	end_close(&active);
}

static void nothing_is_set_up_across_a_partition(void **state)
{
	struct end active, late;

	start_peer();
	end_aim(&active, HOST_B, PORT);
	cut();
	request(&active, 14);
	end_open(&late);
	assert_ok(rdma_resolve_addr(late.id, NULL, address_of(HOST_B, PORT), QUIET_MS));
	end_expect(&late, RDMA_CM_EVENT_ADDR_ERROR, -ETIMEDOUT);
	end_expect(&active, RDMA_CM_EVENT_UNREACHABLE, -ETIMEDOUT);
	end_close(&late);
	end_close(&active);
}

#define HOSTS_TEST(name) cmocka_unit_test_teardown(name, tear_down)

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		HOSTS_TEST(each_host_has_its_own_ports),
		HOSTS_TEST(another_hosts_address_cannot_be_bound),
		HOSTS_TEST(an_address_resolves_if_its_host_comes_up_in_time),
		HOSTS_TEST(a_port_that_nobody_has_there_rejects),
		HOSTS_TEST(a_read_outlasts_a_short_partition),
		HOSTS_TEST(a_read_fails_in_a_long_one),
		HOSTS_TEST(a_disconnection_is_heard_once_the_path_heals),
		HOSTS_TEST(a_request_goes_through_once_the_path_heals),
		HOSTS_TEST(nothing_is_set_up_across_a_partition),
	};

	if (argc == 2 && !strcmp(argv[1], "peer"))
		be_the_peer();
	peer_command = argv + 1;
	return cmocka_run_group_tests(tests, NULL, NULL);
}
