// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Each mistake that a driver can make is caught and named. */
#include "tests/nic/expect.h"

static void a_spoilt_send_wqe_fails_the_qp(void **state)
{
	static const struct {
		uint32_t wqe_bytes, type, word, flip;
		enum nic_driver_error error;
		uint32_t code;
	} cases[] = {
		{ 0, SEND, 0, 0x20, NIC_ERR_WQE_FIELD, 0x211 },		 /* Generation. */
		{ 0, SEND, 0, 3, NIC_ERR_WQE_SIZE, 0x210 },		 /* All padding. */
		{ 0, SEND, 0, 1, NIC_ERR_WQE_FIELD, 0x211 },		 /* An empty SGE. */
		{ 0, SEND, 1, 0x100, NIC_ERR_DOORBELL_POSITION, 0x210 }, /* Grows. */
		{ 0, SEND, 1, 0x200, NIC_ERR_WQE_SIZE, 0x210 },		 /* OOB code. */
		{ 0, SEND, 1, 0x40, NIC_ERR_WQE_SIZE, 0x210 },		 /* Slots. */
		{ 0, SEND, 1, 1 << 30, NIC_ERR_WQE_FIELD, 0x211 },	 /* CHECK_SN. */
		{ 0, WRITE, 1, 1 << 30, NIC_ERR_WQE_FIELD, 0x211 },
		{ 0, SEND, 1, 1 << 13, NIC_ERR_WQE_FIELD, 0x211 }, /* FENCE. */
		{ 0, SEND, 1, 0xc00 << 16, NIC_ERR_WQE_MTU, 0x217 },
		{ 0, SEND, 2, 8, NIC_ERR_WQE_UNSUPPORTED, 0x215 },  /* REG_MR. */
		{ 0, SEND, 2, 6, NIC_ERR_WQE_UNSUPPORTED, 0x215 },  /* SEND_WITH_INV. */
		{ 0, SEND, 2, 0x100, NIC_ERR_WQE_SEQUENCE, 0x211 }, /* PSN. */
		{ 0, SEND, 3, 2, NIC_ERR_WQE_SEQUENCE, 0x211 },	    /* SSN. */
		{ 0, SEND, 7, 8, NIC_ERR_WQE_FIELD, 0x211 },	    /* A length. */
		{ 0, SEND, 11, 1 << 24, NIC_ERR_WQE_LENGTH, 0x216 },
		{ 0, SEND, 12, 1, NIC_ERR_WQE_FIELD, 0x211 }, /* Padding. */
		{ 0, WRITE, 7, 1, NIC_ERR_WQE_LENGTH, 0x216 },
		{ 0, READ, 7, 1, NIC_ERR_READ_WQE, 0x10f },
		{ 0, READ, 11, 8, NIC_ERR_WQE_FIELD, 0x211 }, /* Not the dummy. */
		{ 128, SEND, 0, 0x20, NIC_ERR_WQE_FIELD, 0x211 },
		{ 128, SEND, 1, 2, NIC_ERR_DOORBELL_POSITION, 0x210 },
		{ 128, WRITE, 1, 1 << 30, NIC_ERR_WQE_FIELD, 0x211 },
		{ 128, READ, 1, 1 << 12, NIC_ERR_WQE_FIELD, 0x211 }, /* CHECK_RSN. */
		{ 128, SEND, 1, 1 << 14, NIC_ERR_WQE_FIELD, 0x211 }, /* FENCE_EXTENDED. */
		{ 128, SEND, 2, 0x20, NIC_ERR_WQE_FIELD, 0x211 },    /* The OOB fence. */
		{ 128, READ, 8, 2, NIC_ERR_WQE_SEQUENCE, 0x211 },    /* RSN. */
		{ 128, SEND, 10, 1, NIC_ERR_WQE_FIELD, 0x211 },
		{ 128, LOCAL_INV, 1, 1 << 13, NIC_ERR_WQE_FIELD, 0x211 },
		{ 128, LOCAL_INV, 2, 7, NIC_ERR_WQE_UNSUPPORTED, 0x215 },
		{ 128, LOCAL_INV, 2, 0x200, NIC_ERR_WQE_SEQUENCE, 0x211 }, /* FSN. */
	};

	FOR_EACH(bad, cases) {
		struct rig *rig = open_rig(.wqe_bytes = bad->wqe_bytes);
		struct request request = { bad->type, .length = bad->type == LOCAL_INV ? 0 : 8 };
		struct draft draft;

		if (bad->type == READ)
			post_draft(&rig->a, draft_scatter(&rig->a, request));
		draft = draft_send(&rig->a, request);
		draft.words[bad->word] ^= bad->flip;
		post_draft(&rig->a, draft);
		rig_settle(rig);
		expect_mistake(&rig->a, bad->error);
		expect_error(&rig->a, bad->type == LOCAL_INV ? ON_MMQ : ON_SQ, bad->code);
		assert_int_equal(counter(&rig->a, NIC_STAT_PACKETS), 0);
	}
}

static void a_spoilt_receive_wqe_fails_the_qp(void **state)
{
	static const uint32_t flips[][2] = { { 0, 1 }, { 1, 1 << 30 }, { 2, 1 }, { 7, 8 } };

	FOR_EACH(flip, flips) {
		struct rig *rig = open_rig(0);
		struct draft draft = draft_recv((struct request){ .length = 8 });

		draft.words[(*flip)[0]] ^= (*flip)[1];
		post_draft(&rig->b, draft);
		post(&rig->a, SEND, .length = 0);
		rig_settle(rig);
		expect_mistake(&rig->b, NIC_ERR_RECV_WQE);
		expect_error(&rig->b, ON_RQ, 0x109);
	}
}

static void a_read_needs_its_matching_half(void **state)
{
	for (int word = 1; word <= 3; word++) {
		struct rig *rig = open_rig(.wqe_bytes = 64);
		struct request request = { READ, .length = 8 };
		struct draft scatter = draft_scatter(&rig->a, request);

		scatter.words[word]++;
		if (word > 1)
			post_draft(&rig->a, scatter);
		post_draft(&rig->a, draft_send(&rig->a, request));
		rig_settle(rig);
		expect_mistake(&rig->a, NIC_ERR_READ_WQE);
	}
}

static void the_rollback_area_must_cover_what_is_outstanding(void **state)
{
	/* A word, and what it gets while the second WQE, at unit 2, is unacknowledged. */
	static const uint32_t cases[][2] = { { 0, 0 },	       { 1, 32 }, { 2, 4 },  { 2, 1 << 27 },
					     { 2, 0x7ffff00 }, { 3, 0 },  { 3, 200 } };

	FOR_EACH(bad, cases) {
		struct rig *rig = open_rig(0);

		post(&rig->a, WRITE, .length = 8);
		rig_settle(rig);
		post(&rig->a, SEND, .length = 8);
		rig_settle(rig);
		expect_quiet(&rig->a);
		rollback_area(&rig->a)[(*bad)[0]] = (*bad)[1];
		rig_wait(rig, MILLISECOND);
		expect_mistake(&rig->a, NIC_ERR_ROLLBACK);
		expect_error(&rig->a, ON_SQ, 0x201);
	}
}

static void an_unacknowledged_wqe_must_stay(void **state)
{
	struct rig *rig = open_rig(0);

	post(&rig->a, WRITE, .length = 8);
	rig_step(&rig->a);
	memset(rig->a.memory.rings[NIC_SQ], 0, 64);
	rig_settle(rig);
	expect_mistake(&rig->a, NIC_ERR_RING_OVERRUN);
}

static void a_ring_may_be_full_but_no_more(void **state)
{
	struct side *a = &open_rig(0)->a;

	for (int i = 0; i < RING_BYTES / 32; i++)
		post_recv(a, .length = 8);
	expect_quiet(a);
	post_recv(a, .length = 8);
	expect_mistake(a, NIC_ERR_RING_OVERRUN);
}

static void a_bad_doorbell_is_named(void **state)
{
	static const struct {
		uint32_t page, offset;
		uint64_t value;
		enum nic_driver_error error;
	} cases[] = {
		{ PAGE, 0x008, 0x40, NIC_ERR_DOORBELL_OFFSET },
		{ PAGE, 0x820, SEND_CQ_ID, NIC_ERR_DOORBELL_OFFSET },
		{ PAGE, 0x000, 0x80, NIC_ERR_DOORBELL_QUEUE },
		{ PAGE, 0x000, 0x41, NIC_ERR_DOORBELL_QUEUE },
		{ PAGE, 0x408, 0x01000080, NIC_ERR_DOORBELL_QUEUE },
		{ PAGE, 0x800, 99, NIC_ERR_DOORBELL_QUEUE },
		{ PAGE + 1, 0x000, 0x40, NIC_ERR_DOORBELL_PAGE },
		{ PAGE + 1, 0x800, SEND_CQ_ID, NIC_ERR_DOORBELL_PAGE },
		{ PAGE, 0x408, 0x81, NIC_ERR_DOORBELL_FIELD },
		{ PAGE, 0x408, 0x0100000001000081, NIC_ERR_DOORBELL_FIELD },
		{ PAGE, 0x800, 1 << 24 | SEND_CQ_ID, NIC_ERR_DOORBELL_FIELD },
		{ PAGE, 0x000, 0x0000000200000040, NIC_ERR_DOORBELL_POSITION },
		{ PAGE, 0x000, 0xffffffc000000040, NIC_ERR_DOORBELL_POSITION },
		{ PAGE, 0x000, 0x01000040, NIC_ERR_DOORBELL_COUNT },
		{ PAGE, 0x400, 0x01000080, NIC_ERR_DOORBELL_COUNT },
	};

	FOR_EACH(bad, cases) {
		struct side *a = &open_rig(0)->a;

		nic_doorbell(&a->nic, bad->page, bad->offset, bad->value);
		expect_mistake(a, bad->error);
	}
}

static void a_queue_cannot_be_rung_too_early(void **state)
{
	struct side *a = &open_rig(.unconnected = true)->a;

	assert_int_equal(move_qp(a, NIC_QP_INIT), 0);
	post_recv(a, .length = 8);
	post(a, SEND, .length = 8);
	expect_mistake(a, NIC_ERR_DOORBELL_STATE);
}

static void dma_stays_within_what_is_mapped(void **state)
{
	struct rig *rig = open_rig(0);
	struct sge sge = { BUS_ADDRESS + sizeof(struct memory) - 4, BUS_KEY, 8 };

	post(&rig->a, WRITE, .sges = &sge, .count = 1);
	rig_settle(rig);
	expect_mistake(&rig->a, NIC_ERR_DMA);
	expect_error(&rig->a, ON_SQ, 0x209);
}

static void with_an_empty_sge(struct side *side)
{
	struct sge sges[] = { { LOCAL_ADDRESS, LKEY, 0 }, { LOCAL_ADDRESS, LKEY, 8 } };

	post(side, WRITE, .sges = sges, .count = 2);
}

static void with_more_padding(struct side *side)
{
	struct draft draft = draft_send(side, (struct request){ WRITE, .length = 8 });

	draft.words[0] += 2;
	draft.words[1] += 2;
	draft.bytes += 32;
	post_draft(side, draft);
}

static void write_unrung(struct side *side)
{
	struct draft draft = draft_send(side, (struct request){ WRITE, .length = 8 });

	write_wqe(side, &draft);
}

static void through_another_page(struct side *side)
{
	write_unrung(side);
	nic_doorbell(&side->nic, PAGE + 1, 0, 64ULL << 32 | SQ_ID);
}

static void by_a_short_doorbell(struct side *side)
{
	write_unrung(side);
	nic_doorbell32(&side->nic, PAGE, 0x010, SQ_ID << 16 | 64);
}

static void with_legacy_invalidation(struct side *side)
{
	post_recv(side->peer, .length = 8);
	post(side, SEND_INV, .length = 8, .value = RKEY);
}

static void what_is_unknown_needs_its_switch(void **state)
{
	static const struct {
		const char *faults;
		void (*submit)(struct side *side);
	} cases[] = {
		{ "empty-sges", with_an_empty_sge },
		{ "legacy-padding", with_more_padding },
		{ "any-doorbell-page", through_another_page },
		{ "short-doorbells", by_a_short_doorbell },
		{ "legacy-send-inv,invalidate-any", with_legacy_invalidation },
	};

	FOR_EACH(unknown, cases) {
		struct rig *rig = open_rig(0);

		unknown->submit(&rig->a);
		rig_settle(rig);
		assert_int_equal(counter(&rig->a, NIC_STAT_DRIVER_ERRORS), 1);
		expect_data(&rig->b, 0, &rig->b, 0, 8);

		rig = open_rig(.faults = unknown->faults);
		unknown->submit(&rig->a);
		expect_acked(&rig->a);
		expect_data(&rig->b, 0, &rig->a, 0, 8);
		expect_quiet(&rig->a);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_spoilt_send_wqe_fails_the_qp),
		cmocka_unit_test(a_spoilt_receive_wqe_fails_the_qp),
		cmocka_unit_test(a_read_needs_its_matching_half),
		cmocka_unit_test(the_rollback_area_must_cover_what_is_outstanding),
		cmocka_unit_test(an_unacknowledged_wqe_must_stay),
		cmocka_unit_test(a_ring_may_be_full_but_no_more),
		cmocka_unit_test(a_bad_doorbell_is_named),
		cmocka_unit_test(a_queue_cannot_be_rung_too_early),
		cmocka_unit_test(dma_stays_within_what_is_mapped),
		cmocka_unit_test(what_is_unknown_needs_its_switch),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
