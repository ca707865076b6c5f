// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Ethernet queues and their offloads. */
#include <arpa/inet.h>

#include "tests/nic/expect.h"

enum {
	ETH_SQ = 0x1403,
	ETH_RQ = 0x21,
	ETH_CQ = 30
};
enum {
	SUM_IP = 0x14,
	SUM_TCP = 0x20,
	SUM_UDP = 0x40,
	SUPPRESS = 0x80
};

/* The key and hashes are the published test vectors for RSS. */
static const struct nic_steering steering = {
	.default_rq = ETH_RQ,
	.key = { 0x6d, 0x5a, 0x56, 0xda, 0x25, 0x5b, 0x0e, 0xc2, 0x41, 0x67, 0x25, 0x3d, 0x43, 0xa3,
		 0x8f, 0xb0, 0xd0, 0xca, 0x2b, 0xcb, 0xae, 0x7b, 0x30, 0xb4, 0x77, 0xcb, 0x2d, 0xa3,
		 0x80, 0x30, 0xf2, 0x0c, 0x6a, 0x42, 0xb7, 0x3b, 0xbe, 0xac, 0x01, 0xfa },
};

static const struct flow {
	const char *source, *destination;
	uint16_t ports[2];
	uint32_t ip_hash, tcp_hash;
} flows[] = {
	{ "66.9.149.187", "161.142.100.80", { 2794, 1766 }, 0x323e8fc2, 0x51ccc178 },
	{ "199.92.111.2", "65.69.140.83", { 14230, 4739 }, 0xd718262a, 0xc626b0ea },
	{ "24.19.198.95", "12.22.207.184", { 12898, 38024 }, 0xd2d0a5de, 0x5c2b394a },
	{ "38.27.205.30", "209.142.163.6", { 48228, 2217 }, 0x82989176, 0xafc7327f },
	{ "153.39.163.191", "202.188.127.2", { 44251, 1303 }, 0x5d1809c5, 0x10e828a2 },
	{ "3ffe:2501:200:1fff::7", "3ffe:2501:200:3::1", { 2794, 1766 }, 0x2cc18cd5, 0x40207d3d },
};

static struct nic_eth_wq queues[2];

/* The Ethernet queues take over the QP's rings and CQs. */
static struct side *open_port(void)
{
	struct side *a = &open_rig(.type = NIC_QP_UD)->a;

	nic_qp_destroy(&a->nic, &a->qp);
	for (int which = SEND_CQ; which <= RECV_CQ; which++) {
		bool send = which == SEND_CQ;
		struct nic_cq_attr cq = { ETH_CQ + which, PAGE,
					  rig_region(a, a->memory.cqs[which], RING_BYTES), true };
		struct nic_eth_wq_attr wq = { send,
					      send ? ETH_SQ : ETH_RQ,
					      PD,
					      PAGE,
					      rig_region(a, a->memory.rings[send ? NIC_SQ : NIC_RQ],
							 RING_BYTES),
					      &a->cqs[which] };

		assert_int_equal(nic_cq_destroy(&a->nic, &a->cqs[which]), 0);
		assert_int_equal(nic_cq_create(&a->nic, &a->cqs[which], &cq), 0);
		assert_int_equal(nic_eth_wq_create(&a->nic, &queues[which], &wq), 0);
	}
	return a;
}

/* Writes the headers, with no checksums, and returns the frame's length. */
static size_t build(uint8_t *frame, const struct flow *flow, uint8_t protocol, size_t payload)
{
	bool ipv6 = strchr(flow->source, ':');
	uint8_t *ip = frame + 14, *transport = ip + (ipv6 ? 40 : 20);
	uint16_t length = htons(payload + (ipv6 ? 20 : 40));
	uint16_t ports[] = { htons(flow->ports[0]), htons(flow->ports[1]) };

	memset(frame, 0, transport + 20 - frame);
	memcpy(frame + 12, ipv6 ? (uint8_t[]){ 0x86, 0xdd, 0x60 } : (uint8_t[]){ 8, 0, 0x45 }, 3);
	memcpy(ip + (ipv6 ? 4 : 2), &length, 2);
	ip[ipv6 ? 6 : 9] = protocol;
	inet_pton(ipv6 ? AF_INET6 : AF_INET, flow->source, ip + (ipv6 ? 8 : 12));
	inet_pton(ipv6 ? AF_INET6 : AF_INET, flow->destination, ip + (ipv6 ? 24 : 16));
	memcpy(transport, ports, sizeof(ports));
	return transport + 20 + payload - frame;
}

static struct draft draft_transmit(uint32_t flags, uint32_t length)
{
	struct draft draft = draft_recv((struct request){ .length = length });

	draft.queue = NIC_SQ;
	draft.words[2] = ETH_CQ << 8 | flags;
	draft.words[3] = ETH_SQ & ~0x3ff;
	return draft;
}

static void transmit(struct side *side, struct draft draft)
{
	write_wqe(side, &draft);
	nic_doorbell(&side->nic, PAGE, 0, (uint64_t)side->heads[NIC_SQ] << 32 | ETH_SQ);
	rig_step(side);
}

static const uint32_t *receive(struct side *side, const void *frame, size_t length, uint32_t room)
{
	struct draft draft = draft_recv((struct request){ .offset = 0x8000, .length = room });

	write_wqe(side, &draft);
	nic_doorbell32(&side->nic, PAGE, 0x410, ETH_RQ << 16 | draft.bytes);
	nic_eth_receive(&side->nic, &steering, frame, length);
	return expect_cqe(side, ETH_RQ, 0x40 | (length <= room ? 1 : 4));
}

static void the_hash_matches_the_published_vectors(void **state)
{
	struct side *a = open_port();
	uint8_t frame[100];

	FOR_EACH(flow, flows) {
		size_t length = build(frame, flow, IPPROTO_ICMP, 0);

		assert_int_equal(receive(a, frame, length, 100)[4], flow->ip_hash);
		build(frame, flow, IPPROTO_TCP, 0);
		assert_int_equal(receive(a, frame, length, 100)[4], flow->tcp_hash);
		assert_memory_equal(a->memory.data + 0x8000, frame, length);
	}
}

static void the_table_steers_by_the_hash(void **state)
{
	struct side *a = open_port();
	struct nic_steering spread = steering;
	uint8_t frame[100];
	size_t length = build(frame, &flows[0], IPPROTO_TCP, 0);
	struct draft draft = draft_recv((struct request){ .length = 100 });

	write_wqe(a, &draft);
	nic_doorbell(&a->nic, PAGE, 0x400, 32ULL << 32 | ETH_RQ);
	spread.entries = 64;
	nic_eth_receive(&a->nic, &spread, frame, length);
	expect_quiet(a);
	spread.table[flows[0].tcp_hash % 64] = ETH_RQ;
	nic_eth_receive(&a->nic, &spread, frame, length);
	assert_int_equal(expect_cqe(a, ETH_RQ, 0x41)[2], length);
	nic_eth_receive(&a->nic, &spread, frame, length);
	assert_int_equal(counter(a, NIC_STAT_FRAMES_DROPPED), 2);

	receive(a, frame, length, length - 1);
	nic_eth_fence(&a->nic, &queues[RECV_CQ]);
	expect_cqe(a, ETH_RQ, 0x43);
}

/* A header and its pseudo-header add up to a multiple of 0xffff if its checksum is right. */
static void expect_checksums(const uint8_t *frame, size_t length)
{
	uint32_t ip = 0, transport = frame[23] + length - 34;

	for (size_t i = 14; i < length; i++) {
		uint32_t term = i % 2 ? frame[i] : frame[i] << 8;

		ip += i < 34 ? term : 0;
		transport += i >= 26 ? term : 0;
	}
	assert_int_equal(ip % 0xffff, 0);
	assert_int_equal(transport % 0xffff, 0);
}

static void checksums_are_filled_in_and_checked(void **state)
{
	for (int udp = 0; udp < 2; udp++) {
		struct side *a = open_port();
		size_t length =
			build(a->memory.data, &flows[0], udp ? IPPROTO_UDP : IPPROTO_TCP, 101);
		uint8_t *sent = a->sent[0].bytes;

		transmit(a, draft_transmit(SUM_IP | (udp ? SUM_UDP : SUM_TCP), length));
		expect_cqe(a, 1 << 24 | ETH_SQ, 0x40 | 32);
		assert_int_equal(a->sent[0].length, length);
		expect_checksums(sent, length);
		assert_int_equal(receive(a, sent, length, 200)[1] >> 25, udp ? 0x11 : 0x05);
		sent[length - 1]++;
		sent[22]++;
		assert_int_equal(receive(a, sent, length, 200)[1] >> 25, udp ? 0x22 : 0x0a);
	}
}

static void a_large_packet_is_segmented_as_the_wire_allows(void **state)
{
	struct side *a = open_port();
	struct draft draft = draft_transmit(SUM_IP | SUM_TCP, 54);
	struct sge body = { LOCAL_ADDRESS + 54, LKEY, 4500 };

	build(a->memory.data, &flows[0], IPPROTO_TCP, 0);
	a->memory.data[47] = 0x19;
	memcpy(draft.words + 8, &body, sizeof(body));
	draft.words[1] = 1000 << 16 | 0xa02;
	draft.bytes = 64;
	transmit(a, draft);
	expect_quiet(a);
	for (uint32_t i = 0; i < 5; i++) {
		const uint8_t *frame = a->sent[i % 4].bytes;
		size_t payload = i < 4 ? 1000 : 500;

		if (i == 4) {
			a->frames = 0;
			rig_step(a);
		}
		assert_int_equal(a->sent[i % 4].length, 54 + payload);
		assert_int_equal(frame[16] << 8 | frame[17], 40 + payload);
		assert_int_equal(frame[40] << 8 | frame[41], 1000 * i);
		assert_int_equal(frame[47], i < 4 ? 0x10 : 0x19);
		assert_memory_equal(frame + 54, a->memory.data + 54 + 1000 * i, payload);
		expect_checksums(frame, 54 + payload);
	}
	expect_cqe(a, 1 << 24 | ETH_SQ, 0x40 | 32);
}

static void the_long_form_inserts_a_vlan_tag(void **state)
{
	struct side *a = open_port();
	struct draft draft = draft_transmit(SUPPRESS | 1, 60);

	memcpy(draft.words + 8, draft.words + 4, 16);
	memcpy(draft.words + 4, (uint32_t[4]){ 0x123 << 20 | 5 << 16 | 8 }, 16);
	draft.words[1] = 0x601;
	draft.bytes = 64;
	transmit(a, draft);
	assert_memory_equal(a->sent[0].bytes, a->memory.data, 12);
	assert_memory_equal(a->sent[0].bytes + 12, "\x81\x00\xa1\x23", 4);
	assert_memory_equal(a->sent[0].bytes + 16, a->memory.data + 12, 48);
	expect_quiet(a);
}

static void a_dropped_frame_completes_even_if_suppressed(void **state)
{
	struct side *a = open_port();
	struct draft draft = draft_transmit(SUPPRESS, 60);

	draft.words[2] += 0x100;
	transmit(a, draft);
	expect_cqe(a, 1 << 24 | ETH_SQ, 0x40 | 35);
	expect_mistake(a, NIC_ERR_WQE_FIELD);
	transmit(a, draft_transmit(SUPPRESS, NIC_FRAME_MAX));
	assert_int_equal(expect_cqe(a, 1 << 24 | ETH_SQ, 0x40 | 41)[2] >> 5, 1);
	assert_int_equal(a->frames, 0);
}

static void an_ethernet_cq_can_be_armed_at_the_same_index(void **state)
{
	struct side *a = open_port();

	nic_doorbell(&a->nic, PAGE, 0x800, 64ULL << 32 | ETH_CQ);
	nic_doorbell(&a->nic, PAGE, 0x800, 1ULL << 63 | 64ULL << 32 | ETH_CQ);
	transmit(a, draft_transmit(0, 60));
	assert_int_equal(a->events, 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_hash_matches_the_published_vectors),
		cmocka_unit_test(the_table_steers_by_the_hash),
		cmocka_unit_test(checksums_are_filled_in_and_checked),
		cmocka_unit_test(a_large_packet_is_segmented_as_the_wire_allows),
		cmocka_unit_test(the_long_form_inserts_a_vlan_tag),
		cmocka_unit_test(a_dropped_frame_completes_even_if_suppressed),
		cmocka_unit_test(an_ethernet_cq_can_be_armed_at_the_same_index),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
