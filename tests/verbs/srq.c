// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The software SRQ: delivery, checks, events and limits. */
#include "tests/support/support.h"

static struct ibv_srq *srq;

/* Returns the sender. Its peer receives through the SRQ, and into @cq unless that is NULL. */
static struct end *make_sender(struct ibv_cq *cq)
{
	return make_unequal_pair(NULL, &(struct end_attr){ .srq = srq, .recv_cq = cq });
}

static struct end *start(uint32_t max_wr)
{
	srq = make_srq(max_wr, 3);
	return make_sender(make_cq(2 * max_wr, make_channel()));
}

static void send_many(struct end *a, uint64_t first, uint32_t count)
{
	post_many(a, IBV_WR_SEND, first, count);
	expect_successes(a->send_cq, first, count);
}

static struct ibv_srq_attr query(void)
{
	struct ibv_srq_attr attr;

	assert_ok(ibv_query_srq(srq, &attr));
	return attr;
}

TEST(messages_take_buffers_in_order_whichever_qp_they_reach, 0)
{
	struct end *first = start(16), *pool = first->peer;
	struct end *senders[] = { first, make_sender(pool->recv_cq), make_sender(pool->recv_cq) };

	post_many_recvs(pool, 0, 16);
	for (uint64_t id = 0; id < 100; id++) {
		struct end *a = senders[id * id % 7 % 3];
		struct ibv_wc wc;

		send_many(a, id, 1);
		wc = expect_success(pool->recv_cq, id);
		assert_int_equal(wc.qp_num, a->peer->qp->qp_num);
		assert_int_equal(wc.opcode, IBV_WC_RECV);
		assert_int_equal(wc.byte_len, SLOT_BYTES);
		expect_copied(a, pool, slot_of(a, id), SLOT_BYTES);
		post_many_recvs(pool, id + 16, 1);
	}
	expect_carried(100, 100 * SLOT_BYTES);
}

TEST(no_buffer_is_stranded_on_an_idle_qp, 0)
{
	struct end *busy = start(4);

	post_many_recvs(busy->peer, 0, 4);
	for (int i = 0; i < 4; i++)
		make_sender(NULL);
	send_many(busy, 0, 4);
	expect_successes(busy->peer->recv_cq, 0, 4);
}

TEST(a_message_is_scattered_and_keeps_its_immediate, 0)
{
	struct end *a = start(4), *b = a->peer;
	struct ibv_recv_wr *bad;
	struct recv recv;
	struct ibv_wc wc;

	build_recv(&recv, b, 1, 5000, 10)->num_sge = 3;
	recv.sge[1] = (struct ibv_sge){};
	recv.sge[2] = sge_of(b, 0, 4000);
	assert_ok(ibv_post_srq_recv(srq, &recv.wr, &bad));
	post(a, IBV_WR_SEND_WITH_IMM, 1, 0, 3010);
	wc = expect_success(b->recv_cq, 1);
	assert_int_equal(wc.byte_len, 3010);
	assert_int_equal(wc.wc_flags, IBV_WC_WITH_IMM);
	assert_int_equal(wc.imm_data, immediate_of(1));
	expect_pattern(b->data + 5000, 10, a->seed, 0);
	expect_pattern(b->data, 3000, a->seed, 10);
	expect_untouched(b, 3000, 1000);
}

TEST(a_write_with_immediate_takes_a_wr_and_leaves_its_buffer_alone, 0)
{
	struct end *a = start(4), *b = a->peer;
	struct ibv_wc wc;

	post_recv(b, 1, 0, 10);
	post(a, IBV_WR_RDMA_WRITE_WITH_IMM, 1, 100, 12000);
	wc = expect_success(b->recv_cq, 1);
	assert_int_equal(wc.opcode, IBV_WC_RECV_RDMA_WITH_IMM);
	assert_int_equal(wc.byte_len, 12000);
	assert_int_equal(wc.imm_data, immediate_of(1));
	expect_untouched(b, 0, 100);
	expect_copied(a, b, 100, 12000);
}

TEST(a_buffer_is_found_by_its_iova, 0)
{
	struct end *a = start(4), *b = a->peer;
	struct ibv_mr *mr = own(ibv_reg_mr_iova2(dut.pd, b->data, 4096, 0x1000, ALL_ACCESS));
	struct ibv_recv_wr *bad;
	struct recv recv;

	*build_recv(&recv, b, 1, 0, 0)->sg_list = (struct ibv_sge){ 0x1000 + 50, 100, mr->lkey };
	assert_ok(ibv_post_srq_recv(srq, &recv.wr, &bad));
	post(a, IBV_WR_SEND, 1, 50, 100);
	expect_success(b->recv_cq, 1);
	expect_copied(a, b, 50, 100);
}

TEST(a_burst_longer_than_the_private_queue_arrives_whole, 0)
{
	struct end *a;

	set_variable("MANA_SRQ_DEPTH", "2");
	reopen_device();
	a = start(16);
	post_many_recvs(a->peer, 0, 16);
	post_many(a, IBV_WR_SEND, 0, 16);
	expect_successes(a->peer->recv_cq, 0, 16);
	expect_successes(a->send_cq, 0, 16);
	expect_copied(a, a->peer, 0, 16 * SLOT_BYTES);
}

TEST(a_short_buffer_fails_its_qp_and_no_other, 0)
{
	struct end *a = start(4), *b = a->peer, *other = make_sender(NULL);

	post_recv(b, 1, 0, 99);
	post(a, IBV_WR_SEND, 1, 0, 100);
	expect_wc(b->recv_cq, 1, IBV_WC_LOC_LEN_ERR);
	expect_untouched(b, 99, 10);
	expect_async_event(IBV_EVENT_QP_LAST_WQE_REACHED, b->qp);
	assert_int_equal(state_of(b), IBV_QPS_ERR);
	expect_usable(other);
}

TEST(a_buffer_outside_a_writable_mr_of_the_pd_is_refused, 0)
{
	struct end *a = start(4), *b = a->peer;

	catch_notices();
	for (int mistake = 0; mistake < 4; mistake++) {
		struct ibv_mr *mr = make_mr(mistake == 0 ? make_pd() : dut.pd, b->data,
					    mistake == 1 ? 99 : 100, mistake == 2 ? 0 : ALL_ACCESS);
		struct ibv_recv_wr *bad;
		struct recv recv;

		build_recv(&recv, b, 1, 0, 100)->sg_list->lkey = mr->lkey ^ (mistake == 3) << 12;
		assert_int_equal(ibv_post_srq_recv(srq, &recv.wr, &bad), EINVAL);
		assert_ptr_equal(bad, &recv.wr);
		expect_usable(a);
	}
}

TEST(a_bad_post_is_refused_and_those_before_it_stand, 0)
{
	struct end *a = start(4), *b = a->peer;
	uint32_t room = query().max_wr;
	struct recv good, wrong = {};
	struct ibv_recv_wr *bad;

	build_recv(&good, b, 0, 0, SLOT_BYTES)->next = build_recv(&wrong, b, 99, 0, 1);
	wrong.wr.num_sge = query().max_sge + 1;
	assert_int_equal(ibv_post_srq_recv(srq, &good.wr, &bad), EINVAL);
	assert_ptr_equal(bad, &wrong.wr);
	wrong.wr.num_sge = -1;
	assert_int_equal(ibv_post_srq_recv(srq, &wrong.wr, &bad), EINVAL);
	wrong.wr.num_sge = 2;
	wrong.sge[0] = wrong.sge[1] = sge_of(b, 0, 1U << 31);
	assert_int_equal(ibv_post_srq_recv(srq, &wrong.wr, &bad), EINVAL);
	good.wr.next = NULL;
	assert_int_equal(ibv_post_recv(b->qp, &good.wr, &bad), EINVAL);

	post_many_recvs(b, 1, room - 1);
	assert_int_equal(try_post_recv(b, 99, 0, 1), ENOMEM);
	send_many(a, 0, room);
	expect_successes(b->recv_cq, 0, room);
}

TEST(a_wr_above_the_greatest_size_that_is_set_is_refused, 0)
{
	struct end *pool, *a;

	set_variable("MANA_SRQ_MAX_BYTES", "12 KiB");
	reopen_device();
	catch_notices();
	srq = make_srq(4, 1);
	pool = make_end(&(struct end_attr){ .srq = srq });
	assert_int_equal(try_post_recv(pool, 0, 0, 12 * 1024 + 1), EINVAL);
	post_recv(pool, 1, 0, 12 * 1024);
	a = make_end(NULL);
	connect_ends(a, pool);
	post(a, IBV_WR_SEND, 1, 0, 12 * 1024);
	expect_success(pool->recv_cq, 1);
	expect_copied(a, pool, 0, 12 * 1024);
}

TEST(a_bad_setting_stops_the_device_from_opening, 0)
{
	static const char *const settings[][2] = {
		{ "MANA_SRQ_DEPTH", "0" },	  { "MANA_SRQ_DEPTH", "-1" },
		{ "MANA_SRQ_MIN_BYTES", "lots" }, { "MANA_SRQ_MAX_BYTES", "17M" },
		{ "MANA_WQE_FORMAT", "new" },
	};

	FOR_EACH(setting, settings) {
		set_variable((*setting)[0], (*setting)[1]);
		assert_refused(open_context(), EINVAL);
		set_variable((*setting)[0], NULL);
	}
}

TEST(sizes_past_the_limits_are_refused, 0)
{
	struct ibv_device_attr device;
	struct ibv_srq_init_attr init = {};

	assert_ok(ibv_query_device(dut.context, &device));
	srq = make_srq(device.max_srq_wr, device.max_srq_sge);
	assert_true(query().max_wr >= (uint32_t)device.max_srq_wr);
	init.attr = (struct ibv_srq_attr){ device.max_srq_wr + 1, 1, 0 };
	assert_refused(ibv_create_srq(dut.pd, &init), EINVAL);
	init.attr = (struct ibv_srq_attr){ 1, device.max_srq_sge + 1, 0 };
	assert_refused(ibv_create_srq(dut.pd, &init), EINVAL);
	init.attr = (struct ibv_srq_attr){ 0, 1, 0 };
	assert_refused(ibv_create_srq(dut.pd, &init), EINVAL);
}

TEST(the_limit_event_comes_once_when_the_count_falls_below_it, 0)
{
	struct ibv_srq_attr attr = { .srq_limit = 3 };
	struct end *a = start(8), *b = a->peer;

	post_many_recvs(b, 0, 5);
	assert_ok(ibv_modify_srq(srq, &attr, IBV_SRQ_LIMIT));
	send_many(a, 0, 2);
	expect_successes(b->recv_cq, 0, 2);
	expect_no_async_event();
	assert_int_equal(query().srq_limit, 3);
	send_many(a, 2, 3);
	expect_successes(b->recv_cq, 2, 3);
	expect_async_event(IBV_EVENT_SRQ_LIMIT_REACHED, srq);
	expect_no_async_event();
	assert_int_equal(query().srq_limit, 0);
}

TEST(a_bad_modify_changes_nothing, 0)
{
	struct ibv_srq_attr attr = { .srq_limit = 2 };

	srq = make_srq(8, 1);
	assert_int_equal(ibv_modify_srq(srq, &attr, IBV_SRQ_LIMIT | 1 << 5), EINVAL);
	attr.srq_limit = query().max_wr + 1;
	assert_int_equal(ibv_modify_srq(srq, &attr, IBV_SRQ_LIMIT), EINVAL);
	attr = (struct ibv_srq_attr){ .max_wr = UINT32_MAX, .srq_limit = 2 };
	assert_int_not_equal(ibv_modify_srq(srq, &attr, IBV_SRQ_MAX_WR | IBV_SRQ_LIMIT), 0);
	assert_int_equal(query().srq_limit, 0);
}

TEST(last_wqe_reached_comes_once_and_no_srq_buffer_is_flushed, 0)
{
	struct end *a = start(8), *b = a->peer, *other = make_sender(b->recv_cq);

	post_many_recvs(b, 0, 4);
	send_many(a, 0, 2);
	post(a, IBV_WR_RDMA_READ, 2, 1000, 1);
	expect_success(a->send_cq, 2);
	move(b, IBV_QPS_ERR);
	expect_async_event(IBV_EVENT_QP_LAST_WQE_REACHED, b->qp);
	/* What had arrived is there for the next poll, and then no more. */
	expect_successes(b->recv_cq, 0, 2);
	expect_empty(b->recv_cq);
	move(b, IBV_QPS_ERR);
	expect_no_async_event();
	destroy(b->qp);
	send_many(other, 2, 2);
	expect_successes(b->recv_cq, 2, 2);
}

TEST(last_wqe_reached_follows_a_failure_too_and_comes_again_after_reset, 0)
{
	struct end *b;

	srq = make_srq(4, 1);
	b = make_unequal_pair(&(struct end_attr){ .srq = srq, .impatient = true }, NULL);
	for (int round = 0; round < 2; round++) {
		post(b, IBV_WR_SEND, 1, 0, 1);
		assert_int_not_equal(next_wc(b->send_cq).status, IBV_WC_SUCCESS);
		expect_async_event(IBV_EVENT_QP_LAST_WQE_REACHED, b->qp);
		expect_empty(b->recv_cq);
		reconnect(b);
		expect_usable(b->peer);
	}
}

TEST(more_events_than_a_socket_holds_all_arrive_in_order, MODEL)
{
	enum {
		EVENTS = 1500
	};
	struct end *ends[3];

	srq = make_srq(4, 1);
	FOR_EACH(end, ends)
		*end = make_end(&(struct end_attr){ .srq = srq });
	for (int i = 0; i < EVENTS; i++) {
		move(ends[i % 3], IBV_QPS_INIT);
		move(ends[i % 3], IBV_QPS_ERR);
		move(ends[i % 3], IBV_QPS_RESET);
	}
	destroy(ends[1]->qp);
	for (int i = 0; i < EVENTS; i++)
		if (i % 3 != 1)
			expect_async_event(IBV_EVENT_QP_LAST_WQE_REACHED, ends[i % 3]->qp);
	expect_no_async_event();
}

TEST(qps_destroyed_under_traffic_leave_no_completion_and_take_no_buffer, 0)
{
	struct end *a = start(8), *pool = a->peer;
	struct end_attr attr = { .srq = srq, .send_cq = pool->send_cq, .recv_cq = pool->recv_cq };
	uint32_t room = query().max_wr;
	uint64_t next = 0;

	attr.buffer_bytes = 64;
	post_many_recvs(pool, 0, room);
	for (int round = 0; round < (have(MODEL | NO_FAULTS) ? 1000 : 10); round++) {
		struct end *doomed = make_end(&attr);

		move(a, IBV_QPS_RESET);
		clear_wire();
		connect_ends(a, doomed);
		post_many(a, IBV_WR_SEND, 0, 3);
		for (int i = 0; i < round % 3; i++, next++) {
			expect_success(pool->recv_cq, next);
			post_many_recvs(pool, next + room, 1);
		}
		destroy(doomed->qp);
		destroy(doomed->mr);
		assert_int_equal(poll_cq(pool->recv_cq, 1, &(struct ibv_wc){}), 0);
	}
	send_many(make_sender(pool->recv_cq), 0, room);
	expect_successes(pool->recv_cq, next, room);
}

TEST(an_srq_in_use_stays, 0)
{
	struct ibv_srq_init_attr init = { .attr = { 4, 1, 0 } };
	struct ibv_pd *pd = make_pd();
	struct end *a = start(4);

	assert_int_equal(ibv_destroy_srq(srq), EBUSY);
	own(ibv_create_srq(pd, &init));
	assert_int_equal(ibv_dealloc_pd(pd), EBUSY);
	expect_usable(a);
}

TEST(an_srq_can_grow_and_shrink_under_its_qp, 0)
{
	struct end *a = start(4), *b = a->peer;
	struct ibv_srq_attr attr = { .max_wr = 16 };

	post_many_recvs(b, 0, 4);
	assert_ok(ibv_modify_srq(srq, &attr, IBV_SRQ_MAX_WR));
	post_many_recvs(b, 4, 12);
	attr.max_wr = 2;
	assert_int_equal(ibv_modify_srq(srq, &attr, IBV_SRQ_MAX_WR), EINVAL);
	send_many(a, 0, 16);
	expect_successes(b->recv_cq, 0, 16);

	assert_ok(ibv_modify_srq(srq, &attr, IBV_SRQ_MAX_WR));
	post_many_recvs(b, 16, 2);
	assert_int_equal(try_post_recv(b, 99, 0, 1), ENOMEM);
	send_many(a, 16, 2);
	expect_successes(b->recv_cq, 16, 2);
	expect_copied(a, b, 0, 18 * SLOT_BYTES);
}

TEST(srqs_share_a_cq_and_a_new_one_takes_the_place_of_an_old_one, MODEL)
{
	struct end *steady = start(4);
	struct ibv_cq *cq = steady->peer->recv_cq;
	unsigned int rings = 0;

	for (uint64_t id = 0; id < 20; id++) {
		struct end *a;

		srq = make_srq(4, 1);
		a = make_sender(cq);
		post_many_recvs(a->peer, 100, 2);
		post_many_recvs(steady->peer, id, 1);
		send_many(a, 0, 1);
		assert_int_equal(expect_success(cq, 100).qp_num, a->peer->qp->qp_num);
		/* This one is never read. */
		send_many(a, 1, 1);
		send_many(steady, id, 1);
		destroy(a->peer->qp);
		destroy(srq);
		expect_success(cq, id);
		expect_empty(cq);

		destroy(a->qp);
		destroy(a->send_cq);
		destroy(a->recv_cq);
		destroy(a->peer->send_cq);
		if (!id)
			rings = mana_sim_live_objects(MANA_SIM_CQ);
		assert_int_equal(mana_sim_live_objects(MANA_SIM_CQ), rings);
	}
	expect_copied(steady, steady->peer, 0, 20 * SLOT_BYTES);
}

TEST(a_uc_qp_receives_through_an_srq_and_drops_what_has_no_wr, MODEL | KERNEL_7_3 | NO_FAULTS)
{
	struct end_attr attr = { .type = IBV_QPT_UC, .srq = make_srq(4, 1) };
	struct end *a = make_unequal_pair(&(struct end_attr){ .type = IBV_QPT_UC }, &attr);

	post_many_recvs(a->peer, 0, 3);
	send_many(a, 0, 5);
	expect_successes(a->peer->recv_cq, 0, 3);
	expect_copied(a, a->peer, 0, 3 * SLOT_BYTES);
	clear_wire();
	post_many_recvs(a->peer, 5, 1);
	send_many(a, 5, 1);
	expect_success(a->peer->recv_cq, 5);
	expect_copied(a, a->peer, 5 * SLOT_BYTES, SLOT_BYTES);
}
