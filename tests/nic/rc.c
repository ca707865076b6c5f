// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The RC transport when it succeeds: segmentation, ordering, fences and recovery. */
#include <stdio.h>
#include <stdlib.h>

#include "tests/nic/expect.h"

static const uint32_t formats[] = { 0, 512 };

static void move_once(uint32_t wqe_bytes, uint32_t type, uint32_t length)
{
	struct rig *rig = open_rig(.wqe_bytes = wqe_bytes);
	struct side *from = type == READ ? &rig->b : &rig->a, *to = from->peer;
	bool immediate = type == SEND_IMM || type == WRITE_IMM;

	post_recv(&rig->b, .offset = 1, .length = length);
	post(&rig->a, type, .offset = 1, .length = length, .value = immediate ? 0x01020304 : 0);
	expect_acked(&rig->a);
	expect_data(to, 0, to, 0, 1);
	expect_data(to, 1, from, 1, length);
	expect_data(to, 1 + length, to, 1 + length, 1);
	if (type != WRITE && type != READ) {
		const uint32_t *cqe = expect_cqe(&rig->b, ON_RQ, type == WRITE_IMM ? 6 : type + 1);

		assert_int_equal(cqe[1], length);
		assert_int_equal(cqe[3], immediate ? 0x01020304 : 0);
	}
	assert_int_equal(counter(from, NIC_STAT_PACKETS), rig->a.psn - 0x100);
	assert_in_range(counter(to, NIC_STAT_PACKETS), 1, 2 + length / MTU / 64);
	assert_int_equal(counter(&rig->a, NIC_STAT_MESSAGES), 1);
	assert_int_equal(counter(&rig->a, NIC_STAT_BYTES), length);
	expect_quiet(from);
	expect_quiet(to);
}

static void every_opcode_moves_exactly_its_bytes(void **state)
{
	static const uint32_t types[] = { SEND, SEND_IMM, WRITE, WRITE_IMM, READ };
	static const uint32_t lengths[] = { 0, 1, MTU, MTU + 1, 300 * MTU + 7 };

	FOR_EACH(format, formats)
		FOR_EACH(type, types)
			FOR_EACH(length, lengths)
				move_once(*format, *type, *length);
}

static void the_longest_lists_are_gathered_and_scattered(void **state)
{
	struct sge gather[29], scatter[15];

	for (uint32_t i = 0; i < 29; i++)
		gather[i] = (struct sge){ LOCAL_ADDRESS + 1000 * i, LKEY, 150 };
	for (uint32_t i = 0; i < 15; i++)
		scatter[i] = (struct sge){ LOCAL_ADDRESS + 1000 * i, LKEY, 300 };
	FOR_EACH(format, formats) {
		struct rig *rig = open_rig(.wqe_bytes = *format);

		post_recv(&rig->b, .sges = scatter, .count = 15);
		post(&rig->a, SEND, .sges = gather, .count = 29);
		expect_acked(&rig->a);
		assert_int_equal(expect_cqe(&rig->b, ON_RQ, 3)[1], 29 * 150);
		for (uint32_t i = 0; i < 29; i++)
			expect_data(&rig->b, i / 2 * 1000 + i % 2 * 150, &rig->a, 1000 * i, 150);
	}
}

static void the_armed_psn_gives_one_cqe(void **state)
{
	struct rig *rig = open_rig(0);
	struct side *a = &rig->a;

	post(a, WRITE, .length = 8);
	rig_settle(rig);
	expect_quiet(a);

	arm_psn(a, 0x101);
	arm_psn(a, 0x102);
	post(a, WRITE, .length = 8);
	rig_settle(rig);
	expect_quiet(a);

	post(a, WRITE, .length = 8);
	post(a, WRITE, .length = 8);
	rig_settle(rig);
	assert_int_equal(expect_cqe(a, ON_REQUESTER_RQ, 7)[2], 0x102);
	expect_quiet(a);

	arm_psn(a, 0x100);
	assert_int_equal(expect_cqe(a, ON_REQUESTER_RQ, 7)[2], 0x103);
}

static void check_nothing_shows_yet(struct side *from, const uint8_t *packet, size_t length)
{
	if (from != &from->rig->b)
		return;
	expect_data(from, 0, from->peer, 0, 99);
	expect_data(from, 99, from, 99, 1);
	expect_quiet(from);
}

static void the_ack_precedes_the_last_byte_and_the_cqe(void **state)
{
	static const uint32_t types[] = { SEND, WRITE, WRITE_IMM };

	FOR_EACH(type, types) {
		struct rig *rig = open_rig(0);

		rig->on_transmit = check_nothing_shows_yet;
		post_recv(&rig->b, .length = 100);
		post(&rig->a, *type, .length = 100);
		expect_acked(&rig->a);
		expect_data(&rig->b, 0, &rig->a, 0, 100);
	}
}

static void a_request_waits_for_room_for_its_ack(void **state)
{
	struct rig *rig = open_rig(.wire_slots = 1);
	struct side *a = &rig->a, *b = &rig->b;

	post(a, WRITE, .length = 8);
	post(a, WRITE, .offset = 8, .length = 8);
	assert_true(nic_has_work(&a->nic));
	assert_true(nic_run(&a->nic, 10) & NIC_RUN_BLOCKED);
	assert_false(nic_has_work(&a->nic));
	rig_step(b);
	nic_run(&a->nic, 10);
	assert_false(rig_step(b));
	expect_data(b, 8, b, 8, 8);
	expect_acked(a);
	expect_data(b, 0, a, 0, 16);
	assert_int_equal(counter(a, NIC_STAT_RETRANSMITS), 0);
}

static void a_send_waits_for_a_late_receive(void **state)
{
	struct rig *rig = open_rig(0);

	post(&rig->a, SEND, .length = 3000);
	post(&rig->a, WRITE, .offset = 3000, .length = 8);
	/* Code 12 is 0.64 ms. */
	rig_wait(rig, 64 * MILLISECOND);
	assert_int_equal(counter(&rig->b, NIC_STAT_RNR_NAKS), 101);
	expect_data(&rig->b, 0, &rig->b, 0, 3008);
	post_recv(&rig->b, .length = 3000);
	expect_acked(&rig->a);
	expect_data(&rig->b, 0, &rig->a, 0, 3008);
}

/* Whether a WRITE sends on what a READ before it has fetched. */
static bool write_follows_read(uint32_t wqe_bytes, bool fence, const char *faults)
{
	struct rig *rig = open_rig(.wqe_bytes = wqe_bytes, .faults = faults);

	post(&rig->a, READ, .length = 8);
	post(&rig->a, WRITE, .length = 8, .remote_address = REMOTE_ADDRESS + 8, .rkey = RKEY,
	     .fence = fence);
	expect_acked(&rig->a);
	return !memcmp(rig->b.memory.data, rig->b.memory.data + 8, 8);
}

static void only_the_extended_fence_surely_waits_for_reads(void **state)
{
	assert_true(write_follows_read(64, true, ""));
	assert_false(write_follows_read(64, false, ""));
	assert_false(write_follows_read(0, true, ""));
	assert_true(write_follows_read(0, true, "legacy-fence-waits"));
}

static void reads_keep_to_their_limit(void **state)
{
	struct rig *rig = open_rig(0);

	for (uint32_t i = 0; i < 10; i++)
		post(&rig->a, READ, .offset = 8 * i, .length = 8);
	rig_step(&rig->a);
	assert_int_equal(counter(&rig->a, NIC_STAT_PACKETS), 4);
	expect_acked(&rig->a);
	expect_data(&rig->a, 0, &rig->b, 0, 80);
}

static void a_busy_peer_holds_the_retry_timer(void **state)
{
	struct rig *rig = open_rig(.no_retries = true);

	rig->peers_busy = true;
	post(&rig->a, WRITE, .length = 8);
	for (int i = 0; i < 100; i++) {
		rig_step(&rig->a);
		rig->now = nic_deadline(&rig->a.nic);
	}
	assert_int_equal(counter(&rig->a, NIC_STAT_TIMEOUTS), 0);
	expect_acked(&rig->a);
	assert_true(nic_deadline(&rig->a.nic) == NIC_NEVER);
}

static void a_sender_that_stalls_does_not_time_itself_out(void **state)
{
	struct rig *rig = open_rig(.no_retries = true, .psn = 1);

	post(&rig->a, WRITE, .length = 10 * MTU);
	assert_true(nic_run(&rig->a.nic, 2) & NIC_RUN_MORE);
	rig_step(&rig->b);
	rig->now += 1000 * MILLISECOND;
	expect_acked(&rig->a);
	expect_data(&rig->b, 0, &rig->a, 0, 10 * MTU);
}

static void reset_starts_the_rings_again(void **state)
{
	struct rig *rig = open_rig(0);

	for (uint32_t round = 0; round < 2; round++) {
		post_recv(&rig->b, .offset = 8 * round, .length = 8);
		post_recv(&rig->b, .offset = 100, .length = 8);
		post(&rig->a, SEND, .offset = 8 * round, .length = 8);
		expect_acked(&rig->a);
		assert_int_equal(expect_cqe(&rig->b, ON_RQ, 3)[4], 0);
		rig_connect(&rig->a);
		rig_connect(&rig->b);
	}
	expect_data(&rig->b, 0, &rig->a, 0, 16);
}

enum {
	BATCH = 12,
	SLOT_BYTES = 16384
};

/* Side a works in the lower half of both sides' data, and b in the upper. */
static void post_batch(struct side *side, struct request *batch, unsigned int *seed)
{
	static const uint32_t types[] = { SEND_IMM, WRITE, WRITE_IMM, READ };

	for (uint32_t i = 0; i < BATCH; i++) {
		struct request *request = &batch[i];

		*request = (struct request){
			.type = types[rand_r(seed) % ARRAY_SIZE(types)],
			.offset = (side == &side->rig->a ? 0 : DATA_BYTES / 2) + i * SLOT_BYTES,
			.length = rand_r(seed) % (rand_r(seed) % 2 ? SLOT_BYTES : 100),
			.value = rand_r(seed),
			.fence = !(rand_r(seed) % 5),
		};
		memset(side->memory.data + request->offset, rand_r(seed) % 128, SLOT_BYTES);
		for (uint32_t at = request->offset; at < request->offset + SLOT_BYTES; at++)
			side->peer->memory.data[at] = 128 + at % 127;
		if (request->type == SEND_IMM || request->type == WRITE_IMM)
			post_draft(side->peer, draft_recv(*request));
		post_request(side, *request);
	}
}

static void check_batch(struct side *side, const struct request *batch)
{
	for (const struct request *request = batch; request < batch + BATCH; request++) {
		const uint8_t *local = side->memory.data + request->offset;
		const uint8_t *remote = side->peer->memory.data + request->offset;

		assert_true(!memcmp(local, remote, request->length));
		assert_int_not_equal(local[request->length], remote[request->length]);
		if (request->type == SEND_IMM || request->type == WRITE_IMM)
			assert_int_equal(
				expect_cqe(side->peer, ON_RQ, request->type == SEND_IMM ? 4 : 6)[3],
				request->value);
	}
}

/* NIC_SEEDS asks for more seeds. */
static void random_traffic_survives_a_bad_wire(void **state)
{
	const char *asked = getenv("NIC_SEEDS");
	unsigned int seeds = asked ? strtoul(asked, NULL, 10) : 24;
	uint64_t retransmits = 0, duplicates = 0;

	for (unsigned int first = 1; first <= seeds; first++) {
		struct rig *rig =
			open_rig(.wqe_bytes = first % 2 ? 0 : 128, .psn = 0xffffe0, .seed = first,
				 .wire_slots = first % 3 ? 0 : 2,
				 .faults = "near-wrap,loss=2%,dup=3%,reorder=2%,delay=0-20us");
		unsigned int seed = first;

		for (int round = 0; round < 8; round++) {
			struct request batches[2][BATCH];

			post_batch(&rig->a, batches[0], &seed);
			post_batch(&rig->b, batches[1], &seed);
			rig_wait(rig, 10000 * MILLISECOND);
			if (nic_qp_state(&rig->a.qp) != NIC_QP_RTS ||
			    nic_qp_state(&rig->b.qp) != NIC_QP_RTS)
				fail_msg("seed %u broke the connection", first);
			expect_acked(&rig->a);
			expect_acked(&rig->b);
			check_batch(&rig->a, batches[0]);
			check_batch(&rig->b, batches[1]);
			expect_quiet(&rig->a);
			expect_quiet(&rig->b);
		}
		assert_int_equal(counter(&rig->a, NIC_STAT_MESSAGES), 8 * BATCH);
		retransmits += counter(&rig->a, NIC_STAT_RETRANSMITS);
		duplicates += counter(&rig->a, NIC_STAT_DUPLICATES);
	}
	assert_true(retransmits && duplicates);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_opcode_moves_exactly_its_bytes),
		cmocka_unit_test(the_longest_lists_are_gathered_and_scattered),
		cmocka_unit_test(the_armed_psn_gives_one_cqe),
		cmocka_unit_test(the_ack_precedes_the_last_byte_and_the_cqe),
		cmocka_unit_test(a_request_waits_for_room_for_its_ack),
		cmocka_unit_test(a_send_waits_for_a_late_receive),
		cmocka_unit_test(only_the_extended_fence_surely_waits_for_reads),
		cmocka_unit_test(reads_keep_to_their_limit),
		cmocka_unit_test(a_busy_peer_holds_the_retry_timer),
		cmocka_unit_test(a_sender_that_stalls_does_not_time_itself_out),
		cmocka_unit_test(reset_starts_the_rings_again),
		cmocka_unit_test(random_traffic_survives_a_bad_wire),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
