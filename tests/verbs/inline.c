// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Inline data is taken at the post, from any memory. */
#include "tests/support/support.h"

static void post_inline(struct end *a, enum ibv_wr_opcode opcode, uint64_t id, size_t offset,
			uint32_t bytes)
{
	uint8_t stack[MAX_INLINE_BYTES];
	uint32_t cut = id % (bytes + 1);
	struct send send;

	fill_pattern(stack, bytes, id);
	build_send(&send, a, opcode, id, offset, 0)->send_flags |= IBV_SEND_INLINE;
	send.sge[0] = (struct ibv_sge){ (uintptr_t)stack, cut, 0xbad };
	send.sge[1] = (struct ibv_sge){ (uintptr_t)stack + cut, bytes - cut, 0xbad };
	send.wr.num_sge = cut == bytes ? 1 : 2;
	assert_ok(submit(a, &send.wr));
	explicit_bzero(stack, sizeof(stack));
}

static void send_every_size(enum ibv_qp_type type, uint32_t asked, uint32_t step)
{
	struct end *a = make_pair(&(struct end_attr){ .type = type, .inline_bytes = asked });

	assert_in_range(a->cap.max_inline_data, asked, MAX_INLINE_BYTES);
	for (int bytes = a->cap.max_inline_data; bytes >= 0; bytes -= step) {
		uint64_t id = 1000 + bytes;

		post_recv(a->peer, id, 0, MAX_INLINE_BYTES);
		post_inline(a, id % 2 ? IBV_WR_SEND : IBV_WR_SEND_WITH_IMM, id, 0, bytes);
		assert_int_equal(expect_success(a->peer->recv_cq, id).byte_len, bytes);
		expect_success(a->send_cq, id);
		expect_pattern(a->peer->data, bytes, id, 0);
	}
}

TEST(every_granted_size_works, 0)
{
	for (uint32_t asked = 0; asked < MAX_INLINE_BYTES; asked = 2 * asked + 1)
		send_every_size(IBV_QPT_RC, asked, 37);
	send_every_size(IBV_QPT_RC, MAX_INLINE_BYTES, 1);
}

TEST(uc_sends_inline, KERNEL_7_3)
{
	send_every_size(IBV_QPT_UC, MAX_INLINE_BYTES, 16);
}

TEST(a_full_queue_of_inline_data_survives_retransmission, 0)
{
	const uint32_t bytes = MAX_INLINE_BYTES;
	struct end *a = make_pair(&(struct end_attr){ .send_wr = 11, .inline_bytes = bytes });
	uint32_t depth = a->cap.max_send_wr;

	for (uint64_t first = 0; first < 3 * depth; first += depth) {
		/* No receive is there yet, so all of these are sent again. */
		for (uint32_t i = 0; i < depth; i++)
			post_inline(a, i ? IBV_WR_RDMA_WRITE : IBV_WR_SEND, first + i, i * bytes,
				    bytes);
		assert_int_equal(try_post(a, IBV_WR_SEND, 0, 0, bytes, IBV_SEND_INLINE), ENOMEM);
		expect_empty(a->send_cq);
		post_recv(a->peer, 0, 0, bytes);
		expect_successes(a->send_cq, first, depth);
		for (uint32_t i = 0; i < depth; i++)
			expect_pattern(a->peer->data + i * bytes, bytes, first + i, 0);
	}
	expect_carried(3 * depth, 3 * depth * bytes);
}

TEST(inline_wrs_are_flushed_like_others, 0)
{
	struct end *a = make_pair(&(struct end_attr){ .inline_bytes = 64 });

	post_inline(a, IBV_WR_SEND, 0, 0, 64);
	move(a, IBV_QPS_ERR);
	post_inline(a, IBV_WR_SEND, 1, 0, 64);
	expect_flushes(a->send_cq, 0, 2);
	reconnect(a);
	post_inline(a, IBV_WR_RDMA_WRITE, 2, 0, 64);
	expect_success(a->send_cq, 2);
	expect_pattern(a->peer->data, 64, 2, 0);
}

TEST(a_read_never_lands_in_the_inline_ring, CLASSIC_API)
{
	struct end *a = make_pair(&(struct end_attr){ .inline_bytes = 64 });
	int error = try_post(a, IBV_WR_RDMA_READ, 1, 0, 64, IBV_SEND_INLINE | IBV_SEND_SIGNALED);

	/* The flag is "valid only for Send and RDMA Write". */
	assert_int_equal(error, EINVAL);
	expect_usable(a);
}

TEST(only_a_qp_with_inline_data_costs_an_mr, MODEL)
{
	unsigned int before = mana_sim_live_objects(MANA_SIM_MR);

	/* Each end has one for its buffer. */
	make_end(NULL);
	assert_int_equal(mana_sim_live_objects(MANA_SIM_MR), before + 1);
	make_end(&(struct end_attr){ .inline_bytes = 1 });
	assert_int_equal(mana_sim_live_objects(MANA_SIM_MR), before + 3);
}

TEST(the_inline_rings_of_a_pd_share_mrs_but_no_bytes, MODEL)
{
	struct end *ends[8];
	unsigned int before = mana_sim_live_objects(MANA_SIM_MR);

	/* Their rings take 1 KiB each. No receive is there yet, so all hold their data at once. */
	for (size_t i = 0; i < COUNT_OF(ends); i++) {
		ends[i] = make_unequal_pair(&(struct end_attr){ .inline_bytes = 64 }, NULL);
		post_inline(ends[i], IBV_WR_SEND, i, 0, 64);
	}
	assert_int_equal(mana_sim_live_objects(MANA_SIM_MR), before + 2 * COUNT_OF(ends) + 2);
	for (size_t i = 0; i < COUNT_OF(ends); i++) {
		post_recv(ends[i]->peer, i, 0, 64);
		expect_success(ends[i]->send_cq, i);
		expect_pattern(ends[i]->peer->data, 64, i, 0);
	}
}

static uint64_t commands_for_a_qp(struct ibv_cq *cq, uint32_t inline_bytes)
{
	struct ibv_qp_init_attr attr = { .send_cq = cq,
					 .recv_cq = cq,
					 .cap = { 256, 1, 1, 1, inline_bytes },
					 .qp_type = IBV_QPT_RC };
	uint64_t before = counted("firmware_commands");

	destroy(own(ibv_create_qp(dut.pd, &attr)));
	return counted("firmware_commands") - before;
}

TEST(inline_data_costs_a_later_connection_no_firmware_command, MODEL)
{
	struct ibv_cq *cq = make_cq(16, NULL);
	uint64_t plain;

	commands_for_a_qp(cq, 64);
	plain = commands_for_a_qp(cq, 0);
	assert_int_equal(commands_for_a_qp(cq, 64), plain);
}

#define SURVIVORS 8

/* Makes many QPs, and returns what those that are spread most thinly over the MRs keep pinned. */
static uint64_t pinned_by_survivors(struct ibv_cq *cq, uint32_t inline_bytes)
{
	struct ibv_qp_init_attr attr = { .send_cq = cq,
					 .recv_cq = cq,
					 .cap = { 64, 1, 1, 1, inline_bytes },
					 .qp_type = IBV_QPT_RC };
	struct ibv_qp *qps[SURVIVORS * 32];
	uint64_t pinned_bytes;

	FOR_EACH(qp, qps)
		*qp = own(ibv_create_qp(dut.pd, &attr));
	for (size_t i = 0; i < COUNT_OF(qps); i++)
		if (i % 32 != 31)
			destroy(qps[i]);
	pinned_bytes = mana_sim_counter("pinned_bytes");
	for (size_t i = 31; i < COUNT_OF(qps); i += 32)
		destroy(qps[i]);
	return pinned_bytes;
}

/* These rings take 4 KiB each. The PD may also keep one MR that no ring uses. */
TEST(a_few_rings_that_outlive_many_pin_little, MODEL | NO_FAULTS)
{
	struct ibv_cq *cq = make_cq(16, NULL);
	uint64_t plain_bytes;

	mana_sim_set_memlock(UINT64_MAX);
	plain_bytes = pinned_by_survivors(cq, 0);
	assert_in_range(pinned_by_survivors(cq, 64) - plain_bytes, SURVIVORS * 4096,
			(SURVIVORS + 1) * 8 * 4096);
}
