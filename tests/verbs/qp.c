// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Creating, modifying and querying QPs. */
#include "tests/support/support.h"

static struct ibv_qp_init_attr small_qp(enum ibv_qp_type type)
{
	struct ibv_cq *cq = make_cq(8, NULL);

	return (struct ibv_qp_init_attr){
		.send_cq = cq, .recv_cq = cq, .cap = { 1, 1, 1, 1, 0 }, .qp_type = type
	};
}

TEST(other_types_are_refused_and_rc_then_works, 0)
{
	static const enum ibv_qp_type types[] = { IBV_QPT_XRC_SEND, IBV_QPT_DRIVER };

	FOR_EACH(type, types) {
		struct ibv_qp_init_attr init = small_qp(*type);

		assert_refused(ibv_create_qp(dut.pd, &init), EOPNOTSUPP);
	}
	expect_usable(make_pair(NULL));
}

TEST(uc_is_there_if_the_kernel_has_it, 0)
{
	struct ibv_qp_init_attr init = small_qp(IBV_QPT_UC);

	if (have(KERNEL_7_3))
		assert_int_equal(own(ibv_create_qp(dut.pd, &init))->qp_type, IBV_QPT_UC);
	else
		assert_null(ibv_create_qp(dut.pd, &init));
}

TEST(capabilities_past_a_limit_are_refused_and_never_truncated, 0)
{
	struct ibv_qp_init_attr good = small_qp(IBV_QPT_RC), init;
	struct ibv_device_attr device;

	assert_ok(ibv_query_device(dut.context, &device));
	const struct {
		uint32_t *field;
		uint32_t most;
	} limits[] = {
		{ &init.cap.max_send_wr, device.max_qp_wr },
		{ &init.cap.max_recv_wr, device.max_qp_wr },
		{ &init.cap.max_send_sge, MAX_SEND_SGE },
		{ &init.cap.max_recv_sge, MAX_RECV_SGE },
		{ &init.cap.max_inline_data, MAX_INLINE_BYTES },
	};

	FOR_EACH(limit, limits) {
		const uint32_t values[] = { limit->most + 1, (1 << 24) + 1, 1U << 31, UINT32_MAX };

		FOR_EACH(value, values) {
			init = good;
			*limit->field = *value;
			assert_refused(ibv_create_qp(dut.pd, &init), EINVAL);
		}
	}
}

TEST(a_qp_needs_both_cqs_from_its_own_context, 0)
{
	struct ibv_qp_init_attr good = small_qp(IBV_QPT_RC), init = good;

	init.send_cq = NULL;
	assert_refused(ibv_create_qp(dut.pd, &init), EINVAL);
	init = good;
	init.recv_cq = NULL;
	assert_refused(ibv_create_qp(dut.pd, &init), EINVAL);
	init.recv_cq = own(ibv_create_cq(own(open_context()), 1, NULL, NULL, 0));
	assert_refused(ibv_create_qp(dut.pd, &init), EINVAL);
}

TEST(a_qp_may_have_no_room_at_all, 0)
{
	struct ibv_qp_init_attr init = small_qp(IBV_QPT_RC);

	init.cap = (struct ibv_qp_cap){};
	assert_int_equal(own(ibv_create_qp(dut.pd, &init))->state, IBV_QPS_RESET);
	assert_int_equal(init.cap.max_inline_data, 0);
}

TEST(query_returns_what_was_granted, 0)
{
	struct end *a = make_end(&(struct end_attr){ .send_wr = 5,
						     .recv_wr = 9,
						     .send_sge = 2,
						     .inline_bytes = 20,
						     .signal_all = true });
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	assert_true(a->cap.max_send_wr >= 5 && a->cap.max_recv_wr >= 9);
	assert_true(a->cap.max_send_sge >= 2 && a->cap.max_inline_data >= 20);
	memset(&init, 0xa5, sizeof(init));
	assert_ok(ibv_query_qp(a->qp, &attr, IBV_QP_CAP, &init));
	assert_memory_equal(&attr.cap, &a->cap, sizeof(a->cap));
	assert_memory_equal(&init.cap, &a->cap, sizeof(a->cap));
	assert_ptr_equal(init.qp_context, a);
	assert_ptr_equal(init.send_cq, a->send_cq);
	assert_ptr_equal(init.recv_cq, a->recv_cq);
	assert_null(init.srq);
	assert_int_equal(init.qp_type, IBV_QPT_RC);
	assert_true(init.sq_sig_all);
}

TEST(query_returns_what_was_set, 0)
{
	struct end *a = make_unequal_pair(&(struct end_attr){ .psn = 77, .mtu = IBV_MTU_512 },
					  &(struct end_attr){ .psn = 99, .mtu = IBV_MTU_512 });
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr set, got;
	int mask = 0;

	for (enum ibv_qp_state step = IBV_QPS_INIT; step <= IBV_QPS_RTS; step++)
		mask |= transition_attr(a, step, &set);
	assert_ok(ibv_query_qp(a->qp, &got, mask, &init));
#define SAME(field) assert_int_equal(got.field, set.field)
	SAME(qp_state);
	SAME(port_num);
	SAME(qp_access_flags);
	SAME(path_mtu);
	SAME(dest_qp_num);
	SAME(rq_psn);
	SAME(sq_psn);
	SAME(max_dest_rd_atomic);
	SAME(max_rd_atomic);
	SAME(min_rnr_timer);
	SAME(timeout);
	SAME(retry_cnt);
	SAME(rnr_retry);
	SAME(ah_attr.grh.sgid_index);
	assert_memory_equal(&got.ah_attr.grh.dgid, &dut.gid, sizeof(dut.gid));
}

static bool allowed(enum ibv_qp_state from, enum ibv_qp_state to)
{
	if (to == IBV_QPS_RESET)
		return true;
	if (to == IBV_QPS_ERR)
		return from != IBV_QPS_RESET;
	return to <= IBV_QPS_RTS && (to == from + 1 || (to == from && to != IBV_QPS_RTR));
}

TEST(only_the_transitions_of_the_state_table_are_taken, NO_FAULTS)
{
	static const enum ibv_qp_state starts[] = { IBV_QPS_RESET, IBV_QPS_INIT, IBV_QPS_RTR,
						    IBV_QPS_RTS, IBV_QPS_ERR };
	struct end *a = make_end(NULL);

	/* So that it is the provider that refuses. */
	if (have(MODEL))
		set_faults("any-transition");
	FOR_EACH(from, starts) {
		for (enum ibv_qp_state to = IBV_QPS_RESET; to <= IBV_QPS_UNKNOWN; to++) {
			struct ibv_qp_attr attr;
			int mask = transition_attr(a, to, &attr), error;

			/* Devices differ on RESET to ERR. */
			if (*from == IBV_QPS_RESET && to == IBV_QPS_ERR)
				continue;
			move(a, IBV_QPS_RESET);
			bring_up(a, *from);
			error = ibv_modify_qp(a->qp, &attr, to == *from ? IBV_QP_STATE : mask);
			if (allowed(*from, to) ? error : error != EINVAL && error != EOPNOTSUPP)
				stop("from %d to %d gives %d", *from, to, error);
			assert_int_equal(state_of(a), error ? *from : to);
		}
	}
}

TEST(a_transition_needs_its_attributes_and_takes_no_foreign_ones, 0)
{
	struct end *a = make_end(NULL);

	for (enum ibv_qp_state to = IBV_QPS_INIT; to <= IBV_QPS_RTS; to++) {
		struct ibv_qp_attr attr;
		int mask = transition_attr(a, to, &attr);

		for (int bit = IBV_QP_STATE << 1; bit <= mask; bit <<= 1)
			if (mask & bit)
				assert_int_equal(ibv_modify_qp(a->qp, &attr, mask & ~bit), EINVAL);
		assert_int_equal(ibv_modify_qp(a->qp, &attr, mask | IBV_QP_QKEY), EINVAL);
		assert_int_not_equal(ibv_modify_qp(a->qp, &attr, mask | 1 << 30), 0);
		assert_int_equal(state_of(a), to - 1);
		move(a, to);
	}
	expect_usable(a);
}

#define EXPECT_BAD_VALUE(end, to, field, value)                                                    \
	do {                                                                                       \
		struct ibv_qp_attr attr;                                                           \
		int mask = transition_attr(end, to, &attr);                                        \
                                                                                                   \
		attr.field = value;                                                                \
		assert_int_equal(ibv_modify_qp((end)->qp, &attr, mask), EINVAL);                   \
	} while (0)

TEST(an_attribute_out_of_range_is_refused, 0)
{
	struct end *a = make_end(NULL);
	struct ibv_device_attr device;

	assert_ok(ibv_query_device(dut.context, &device));
	EXPECT_BAD_VALUE(a, IBV_QPS_INIT, port_num, 0);
	EXPECT_BAD_VALUE(a, IBV_QPS_INIT, port_num, device.phys_port_cnt + 1);
	EXPECT_BAD_VALUE(a, IBV_QPS_INIT, pkey_index, 1);
	move(a, IBV_QPS_INIT);
	EXPECT_BAD_VALUE(a, IBV_QPS_RTR, path_mtu, 0);
	EXPECT_BAD_VALUE(a, IBV_QPS_RTR, path_mtu, IBV_MTU_4096 + 1);
	EXPECT_BAD_VALUE(a, IBV_QPS_RTR, min_rnr_timer, 32);
	EXPECT_BAD_VALUE(a, IBV_QPS_RTR, dest_qp_num, 1 << 24);
	EXPECT_BAD_VALUE(a, IBV_QPS_RTR, ah_attr.is_global, 0);
	move(a, IBV_QPS_RTR);
	EXPECT_BAD_VALUE(a, IBV_QPS_RTS, timeout, 32);
	EXPECT_BAD_VALUE(a, IBV_QPS_RTS, retry_cnt, 8);
	EXPECT_BAD_VALUE(a, IBV_QPS_RTS, rnr_retry, 8);
	move(a, IBV_QPS_RTS);
	expect_usable(a);
}

TEST(a_psn_is_taken_modulo_24_bits, 0)
{
	struct end *a = make_pair(&(struct end_attr){ .psn = 0x81000100 });

	expect_usable(a);
	expect_usable(a->peer);
}

TEST(a_modify_in_rts_leaves_traffic_alone, NO_FAULTS)
{
	struct ibv_qp_attr attr = { .min_rnr_timer = 5 };
	struct end *a = make_pair(NULL);
	struct ibv_qp_init_attr init;

	post_many(a, IBV_WR_SEND, 0, 3);
	assert_ok(ibv_modify_qp(a->qp, &attr, IBV_QP_MIN_RNR_TIMER));
	post_many_recvs(a->peer, 0, 3);
	expect_successes(a->send_cq, 0, 3);
	expect_copied(a, a->peer, 0, 3 * SLOT_BYTES);
	assert_ok(ibv_query_qp(a->qp, &attr, IBV_QP_STATE | IBV_QP_MIN_RNR_TIMER, &init));
	assert_int_equal(attr.qp_state, IBV_QPS_RTS);
	assert_int_equal(attr.min_rnr_timer, 5);
}

TEST(a_refused_modify_changes_nothing, MODEL)
{
	struct end *a = make_end(NULL);

	for (enum ibv_qp_state to = IBV_QPS_INIT; to <= IBV_QPS_RTS; to++) {
		set_faults("refuse=modify-qp@1");
		assert_int_not_equal(try_move(a, to), 0);
		assert_int_equal(state_of(a), to - 1);
		move(a, to);
	}
	post_recv(a, 1, 100, 100);
	set_faults("refuse=modify-qp@1");
	assert_int_not_equal(try_move(a, IBV_QPS_RESET), 0);
	post(a, IBV_WR_SEND, 2, 0, 100);
	expect_success(a->recv_cq, 1);
	expect_success(a->send_cq, 2);
}

TEST(a_qp_whose_destruction_failed_still_works, MODEL)
{
	struct end *a = make_pair(NULL);

	post_many(a, IBV_WR_RDMA_WRITE, 0, 2);
	mana_sim_fail_command(1, EBUSY);
	assert_int_equal(ibv_destroy_qp(a->qp), EBUSY);
	expect_successes(a->send_cq, 0, 2);
	expect_usable(a);
}
