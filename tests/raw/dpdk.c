// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What DPDK needs of any libmana. These tests run on ours and on rdma-core's. */
#include "tests/raw/port.h"

#include <arpa/inet.h>
#include <dlfcn.h>
#include <limits.h>
#include <net/ethernet.h>
#include <netinet/ip.h>
#include <netinet/tcp.h>
#include <sys/mman.h>

/* Microsoft's published vectors for the Toeplitz hash of TCP over IPv4. */
static const struct flow {
	const char *source, *destination;
	uint16_t source_port, destination_port;
	uint32_t hash;
} flows[] = {
	{ "66.9.149.187", "161.142.100.80", 2794, 1766, 0x51ccc178 },
	{ "199.92.111.2", "65.69.140.83", 14230, 4739, 0xc626b0ea },
	{ "24.19.198.95", "12.22.207.184", 12898, 38024, 0x5c2b394a },
	{ "38.27.205.30", "209.142.163.6", 48228, 2217, 0xafc7327f },
	{ "153.39.163.191", "202.188.127.2", 44251, 1303, 0x10e828a2 },
};

/* The model's port hands a broadcast back to its sender. */
static void build_frame(uint8_t *frame, const struct flow *flow, uint32_t length, uint32_t seed)
{
	struct ether_header ethernet = { .ether_shost = { 2 }, .ether_type = htons(ETHERTYPE_IP) };
	struct iphdr ip = { .version = 4,
			    .ihl = sizeof(ip) / 4,
			    .tot_len = htons(length - sizeof(ethernet)),
			    .ttl = 1,
			    .protocol = IPPROTO_TCP,
			    .saddr = inet_addr(flow->source),
			    .daddr = inet_addr(flow->destination) };
	struct tcphdr tcp = { .source = htons(flow->source_port),
			      .dest = htons(flow->destination_port),
			      .doff = sizeof(tcp) / 4 };

	memset(ethernet.ether_dhost, 0xff, ETH_ALEN);
	fill_pattern(frame, length, seed);
	frame = mempcpy(frame, &ethernet, sizeof(ethernet));
	frame = mempcpy(frame, &ip, sizeof(ip));
	memcpy(frame, &tcp, sizeof(tcp));
}

static void expect_loop(struct port *port, const struct flow *flow)
{
	uint32_t length = ETH_ZLEN + port->sent % (FRAME_BYTES - ETH_ZLEN + 1);
	uint64_t carried = mana_sim_counter("frames_received");
	struct frame frame;

	build_frame(port->buffers.tx, flow, length, port->sent);
	port_send(port, length);
	frame = port_receive(port, flow->hash % RX_QUEUES);
	assert_int_equal(frame.hash, flow->hash);
	assert_int_equal(frame.length, length);
	assert_memory_equal(frame.bytes, port->buffers.tx, length);
	assert_int_equal(mana_sim_counter("frames_received"), carried + 1);
}

static void expect_in_library(void *function, const char *library)
{
	char loaded[PATH_MAX], wanted[PATH_MAX];
	Dl_info info;

	require(dladdr(function, &info) && realpath(info.dli_fname, loaded));
	require(library && realpath(library, wanted));
	assert_string_equal(loaded, wanted);
}

TEST(manadv_and_the_verbs_come_from_the_library_under_test, MODEL)
{
	const char *library = getenv("MANA_TEST_LIBRARY");
	struct verbs_context *verbs = verbs_get_ctx(port_open()->context);

	require(verbs);
	expect_in_library((void *)manadv_init_obj, library);
	expect_in_library((void *)verbs->create_wq, library);
}

TEST(rings_come_from_the_allocator_in_the_sizes_that_dpdk_expects, MODEL)
{
	struct port *port = port_open();

	port_start(port);
	assert_int_equal(port->allocator.live, 2 * (1 + RX_QUEUES));
	assert_true(allocator_holds(&port->allocator, port->tx.sq_buf));
	assert_true(allocator_holds(&port->allocator, port->tx_done.dv.buf));
	assert_int_equal(port->tx.sq_count, DESCRIPTORS);
	assert_int_equal(port->tx.sq_size, DESCRIPTORS * 512);
	assert_int_equal(port->tx_done.dv.count, DESCRIPTORS);
	FOR_EACH(rx, port->rx) {
		assert_true(allocator_holds(&port->allocator, rx->dv.buf));
		assert_true(allocator_holds(&port->allocator, rx->done.dv.buf));
		assert_int_equal(rx->dv.count, DESCRIPTORS);
		assert_int_equal(rx->dv.size, DESCRIPTORS * 32);
		assert_int_equal(rx->done.dv.count, DESCRIPTORS);
		assert_ptr_equal(rx->dv.db_page, port->tx.db_page);
	}
	port_stop(port);
}

TEST(frames_reach_the_queue_of_their_hash_as_the_rings_wrap, MODEL)
{
	struct port *port = port_open();

	port_start(port);
	while (port->sent <= port->tx.sq_size / 32)
		FOR_EACH(flow, flows)
			expect_loop(port, flow);
	port_stop(port);
}

TEST(a_stopped_port_starts_again, MODEL)
{
	struct port *port = port_open();

	FOR_EACH(flow, flows) {
		port_start(port);
		expect_loop(port, flow);
		port_stop(port);
	}
}

TEST(an_armed_receive_queue_raises_an_event, MODEL)
{
	unsigned int queue = flows[1].hash % RX_QUEUES;
	struct port *port = port_open();

	port->channel = own(ibv_create_comp_channel(port->context));
	port_start(port);
	port_arm(port, queue);
	assert_false(readable(port->channel->fd));
	expect_loop(port, &flows[1]);
	expect_cq_event(port->rx[queue].done.cq);
	port_stop(port);
}

/* As a secondary process of DPDK does, from the descriptor that the primary passes it. */
TEST(the_doorbell_page_can_be_mapped_again, MODEL)
{
	struct port *port = port_open();
	void *page = mmap(NULL, 4096, PROT_WRITE, MAP_SHARED, port->context->cmd_fd, 0);

	require(page != MAP_FAILED);
	port_start(port);
	port->tx.db_page = page;
	expect_loop(port, &flows[0]);
	port_stop(port);
	assert_ok(munmap(page, 4096));
}

int main(int argc, char **argv)
{
	return run_declared_tests(argc, argv);
}
