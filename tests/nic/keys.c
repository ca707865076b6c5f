// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The kinds of MR, fast registration, invalidation, and the MMQ's fences. */
#include "tests/nic/expect.h"

enum {
	FAST_KEY = 0xabcd00,
	FAST_START = 0x70000f00,
	FAST_BYTES = 0x1200,
	PAYLOAD_OFFSET = 0x10000,
};

struct fast {
	struct nic_mr mr;
	uint64_t pages[3];
};

static struct side *open_with_fast_mr(struct fast *fast, uint32_t pd)
{
	struct side *b = &open_rig(.wqe_bytes = 64)->b;
	struct nic_mr_attr attr = { NIC_MR_FAST, FAST_KEY, pd, .fast_pages = fast->pages,
				    .max_fast_pages = 3 };

	assert_int_equal(nic_mr_create(&b->nic, &fast->mr, &attr), 0);
	return b;
}

/* Over pages 5, 3 and 1 of the data, with every right. */
static void post_registration(struct side *side, uint32_t key, uint64_t length)
{
	uint64_t data = rig_region(side, side->memory.data, 0).start;
	uint64_t payload[16] = { data + 0x5001,	    data + 0x3001,
				 data + 0x1001,	    [8] = 0x02cf0000ULL << 32,
				 [10] = FAST_START, length };
	struct sge sge = { data + PAYLOAD_OFFSET, BUS_KEY, sizeof(payload) };

	memcpy(side->memory.data + PAYLOAD_OFFSET, payload, sizeof(payload));
	post(side, REG_MR, .sges = &sge, .count = 1, .value = key);
}

static void register_fast(struct side *side, uint32_t key)
{
	post_registration(side, key, FAST_BYTES);
	rig_settle(side->rig);
	assert_int_equal(expect_cqe(side, ON_MMQ, 8)[2], side->fsn - 1);
}

static void write_through(struct side *side, uint32_t key)
{
	post(side, WRITE, .length = FAST_BYTES, .remote_address = FAST_START, .rkey = key);
	rig_settle(side->rig);
}

static void a_fast_key_maps_its_pages_until_invalidated(void **state)
{
	struct fast fast;
	struct side *b = open_with_fast_mr(&fast, PD), *a = b->peer;

	register_fast(b, FAST_KEY + 1);
	write_through(a, FAST_KEY + 1);
	expect_acked(a);
	expect_data(b, 0x5f00, a, 0, 0x100);
	expect_data(b, 0x3000, a, 0x100, 0x1000);
	expect_data(b, 0x1000, a, 0x1100, 0x100);
	expect_data(b, 0x1100, b, 0x1100, 0x1f00);

	post(b, LOCAL_INV, .value = FAST_KEY + 1, .unsignalled = true);
	register_fast(b, FAST_KEY + 2);
	write_through(a, FAST_KEY + 1);
	expect_error(b, ON_RQ, 0x043);
	expect_error(a, ON_SQ, 0x162);
}

static void send_with_invalidate_frees_the_key(void **state)
{
	struct fast fast;
	struct side *b = open_with_fast_mr(&fast, PD), *a = b->peer;

	register_fast(b, FAST_KEY);
	post_recv(b, .length = 2000);
	post(a, SEND_INV, .length = 2000, .value = FAST_KEY);
	expect_acked(a);
	assert_int_equal(expect_cqe(b, ON_RQ, 5)[3], FAST_KEY);
	expect_data(b, 0, a, 0, 2000);
	write_through(a, FAST_KEY);
	expect_error(b, ON_RQ, 0x043);
}

static void an_ordinary_key_cannot_be_invalidated(void **state)
{
	struct rig *rig = open_rig(.wqe_bytes = 64);

	post(&rig->a, LOCAL_INV, .value = RKEY);
	rig_settle(rig);
	assert_int_equal(expect_error(&rig->a, ON_MMQ, 0x224)[2], 1);

	rig = open_rig(.wqe_bytes = 64);
	post_recv(&rig->b, .length = 8);
	post(&rig->a, SEND_INV, .length = 8, .value = RKEY);
	rig_settle(rig);
	expect_error(&rig->a, ON_SQ, 0x162);
	expect_error(&rig->b, ON_RQ, 0x043);
}

static void a_bad_registration_gets_its_code(void **state)
{
	static const struct {
		uint32_t pd, key, length, code;
	} cases[] = {
		{ PD, 0x4200, FAST_BYTES, 0x220 },
		{ PD + 1, FAST_KEY, FAST_BYTES, 0x223 },
		{ PD, LKEY, FAST_BYTES, 0x224 },
		{ PD, FAST_KEY, 0x2101, 0x225 },
	};
	struct fast fast;
	struct side *b;

	FOR_EACH(bad, cases) {
		b = open_with_fast_mr(&fast, bad->pd);
		post_registration(b, bad->key, bad->length);
		rig_settle(b->rig);
		expect_error(b, ON_MMQ, bad->code);
	}
	for (int again = 0; again < 2; again++) {
		b = open_with_fast_mr(&fast, PD);
		register_fast(b, FAST_KEY + 1);
		if (again)
			post_registration(b, FAST_KEY + 2, FAST_BYTES);
		else
			post(b, LOCAL_INV, .value = FAST_KEY + 2);
		rig_settle(b->rig);
		assert_int_equal(expect_error(b, ON_MMQ, again ? 0x227 : 0x222)[2], 2);
	}
}

static void the_two_send_queues_wait_for_each_other(void **state)
{
	struct sge sge = { FAST_START, FAST_KEY + 1, 0x100 };
	struct fast fast;
	struct side *b = open_with_fast_mr(&fast, PD), *a = b->peer;

	/* The SEND meets RNR, and holds up both the fenced LOCAL_INV and all behind that. */
	post(b, SEND, .length = 8);
	post(b, LOCAL_INV, .value = FAST_KEY, .fence = true);
	post_registration(b, FAST_KEY + 1, FAST_BYTES);
	post(b, WRITE, .offset = 8, .sges = &sge, .count = 1);
	rig_wait(b->rig, 10 * MILLISECOND);
	expect_quiet(b);

	post_recv(a, .length = 8);
	rig_wait(b->rig, 10 * MILLISECOND);
	assert_int_equal(expect_cqe(b, ON_MMQ, 8)[2], 1);
	assert_int_equal(expect_cqe(b, ON_MMQ, 8)[2], 2);
	expect_acked(b);
	expect_data(a, 8, b, 0x5f00, 0x100);
}

static void an_unfenced_mmq_wqe_overtakes_sends(void **state)
{
	struct fast fast;
	struct side *b = open_with_fast_mr(&fast, PD);

	post(b, SEND, .length = 8);
	post(b, LOCAL_INV, .value = FAST_KEY);
	rig_settle(b->rig);
	expect_cqe(b, ON_MMQ, 8);
	assert_int_equal(counter(b, NIC_STAT_MESSAGES), 0);
}

static void device_memory_holds_what_is_written(void **state)
{
	struct rig *rig = open_rig(0);
	uint8_t device[100] = { 0 };
	struct nic_mr_attr attr = {
		NIC_MR_DEVICE,		0x4200, PD, NIC_REMOTE_WRITE, .region.length = 100,
		.device_memory = device
	};
	struct nic_mr mr;

	assert_int_equal(nic_mr_create(&rig->b.nic, &mr, &attr), 0);
	assert_int_equal(nic_mr_create(&rig->b.nic, &mr, &attr), EEXIST);
	post(&rig->a, WRITE, .length = 90, .remote_address = 10, .rkey = 0x4200);
	expect_acked(&rig->a);
	assert_memory_equal(device + 10, rig->a.memory.data, 90);

	nic_mr_destroy(&rig->b.nic, &mr);
	post(&rig->a, WRITE, .length = 90, .rkey = 0x4200);
	rig_settle(rig);
	expect_error(&rig->b, ON_RQ, 0x043);
}

static void a_window_grants_nothing(void **state)
{
	struct rig *rig = open_rig(0);
	struct nic_mr_attr attr = { NIC_MR_WINDOW_2, 0x4200, PD, NIC_REMOTE_WRITE,
				    .region = rig_region(&rig->b, rig->b.memory.data, 8) };
	struct nic_mr mr;

	assert_int_equal(nic_mr_create(&rig->b.nic, &mr, &attr), 0);
	post(&rig->a, WRITE, .length = 8, .rkey = 0x4200);
	rig_settle(rig);
	expect_error(&rig->b, ON_RQ, 0x043);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_fast_key_maps_its_pages_until_invalidated),
		cmocka_unit_test(send_with_invalidate_frees_the_key),
		cmocka_unit_test(an_ordinary_key_cannot_be_invalidated),
		cmocka_unit_test(a_bad_registration_gets_its_code),
		cmocka_unit_test(the_two_send_queues_wait_for_each_other),
		cmocka_unit_test(an_unfenced_mmq_wqe_overtakes_sends),
		cmocka_unit_test(device_memory_holds_what_is_written),
		cmocka_unit_test(a_window_grants_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
