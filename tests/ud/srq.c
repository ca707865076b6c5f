// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* UD QPs that take their receives from an SRQ. */
#include "tests/ud/fixture.h"

#include <infiniband/drain.h>

static struct end *make_receiver(struct ibv_srq *srq)
{
	return make_ud_pair(&(struct end_attr){ .srq = srq }, NULL);
}

TEST(ud_and_rc_qps_take_from_one_srq, 0)
{
	struct ibv_srq *srq = make_srq(8, 1);
	struct end *const uds[] = { make_receiver(srq), make_receiver(srq) };
	struct end *rc = make_unequal_pair(&(struct end_attr){ .srq = srq }, NULL);
	struct ibv_ah *ah = make_ah();

	post_recv(uds[0], 1, 0, 200);
	post_recv(rc, 2, 0, 200);
	post_recv(uds[1], 3, 0, 200);
	send_datagram(uds[0]->peer, ah, 100);
	expect_datagram(uds[0], 1, 100);
	post(rc->peer, IBV_WR_SEND, 4, 0, 100);
	expect_success(rc->recv_cq, 2);
	expect_copied(rc->peer, rc, 0, 100);
	send_datagram(uds[1]->peer, ah, 50);
	expect_datagram(uds[1], 3, 50);
}

TEST(the_qp_holds_its_srq_and_has_no_queue_of_its_own, 0)
{
	struct ibv_srq *srq = make_srq(8, 1);
	struct end *b = make_receiver(srq);
	struct ibv_recv_wr wr = {}, *bad_wr;

	assert_int_equal(ibv_post_recv(b->qp, &wr, &bad_wr), EINVAL);
	assert_int_equal(ibv_destroy_srq(srq), EBUSY);
}

TEST(a_wr_that_is_too_short_fails_alone, 0)
{
	struct end *b = make_receiver(make_srq(8, 1));

	post_recv(b, 1, 1000, GRH_BYTES + 99);
	post_recv(b, 2, 0, GRH_BYTES + 100);
	send_datagram(b->peer, make_ah(), 100);
	send_datagram(b->peer, make_ah(), 100);
	expect_wc(b->recv_cq, 1, IBV_WC_LOC_LEN_ERR);
	expect_datagram(b, 2, 100);
	expect_untouched(b, 1000, 200);
}

TEST(a_datagram_can_reach_the_limit, 0)
{
	struct ibv_srq *srq = make_srq(8, 1);
	struct end *b = make_receiver(srq);

	post_recv(b, 1, 0, 200);
	post_recv(b, 2, 0, 200);
	assert_ok(ibv_modify_srq(srq, &(struct ibv_srq_attr){ .srq_limit = 2 }, IBV_SRQ_LIMIT));
	send_datagram(b->peer, make_ah(), 100);
	expect_datagram(b, 1, 100);
	expect_async_event(IBV_EVENT_SRQ_LIMIT_REACHED, srq);
}

TEST(a_bad_wr_fails_only_the_qp_that_took_it, 0)
{
	struct ibv_srq *srq = make_srq(8, 1);
	struct end *b = make_receiver(srq), *other = make_receiver(srq);
	struct ibv_mr *doomed = make_mr(dut.pd, b->data, 200, ALL_ACCESS);
	struct ibv_recv_wr *bad_wr;
	struct recv recv;

	build_recv(&recv, b, 1, 0, 200)->sg_list->lkey = doomed->lkey;
	assert_ok(ibv_post_srq_recv(srq, &recv.wr, &bad_wr));
	destroy(doomed);
	post_recv(other, 0, 0, 200);
	send_datagram(b->peer, make_ah(), 100);
	expect_wc(b->recv_cq, 1, IBV_WC_LOC_PROT_ERR);
	expect_async_event(IBV_EVENT_QP_LAST_WQE_REACHED, b->qp);
	expect_untouched(b, 0, 200);
	expect_all_dropped(other);
}

static void refuse_wc(const struct ibv_wc *wc, void *qp)
{
	stop("WR %d completed", (int)wc->wr_id);
}

static void check_event(const struct ibv_async_event *event, void *qp)
{
	assert_int_equal(event->event_type, IBV_EVENT_QP_LAST_WQE_REACHED);
	assert_ptr_equal(event->element.qp, qp);
}

TEST(a_drain_leaves_the_srqs_wrs_to_the_others, 0)
{
	struct ibv_srq *srq = make_srq(8, 1);
	struct end *b = make_receiver(srq), *other = make_receiver(srq);
	struct ibv_drain_attr attr = { .on_wc = refuse_wc,
				       .on_async_event = check_event,
				       .context = b->qp };

	post_recv(other, 0, 0, 200);
	assert_ok(ibv_drain_qp(b->qp, &attr));
	send_datagram(b->peer, make_ah(), 100);
	expect_all_dropped(other);
	expect_empty(b->recv_cq);
}

TEST(the_qp_follows_an_srq_that_grows_while_nobody_polls, 0)
{
	enum {
		COUNT = 100
	};
	const size_t slot = GRH_BYTES + COUNT;
	struct ibv_srq *srq = make_srq(4, 1);
	struct end_attr attr = { .srq = srq, .recv_cq = make_cq(COUNT, NULL) };
	struct end *b = make_ud_pair(&attr, NULL);
	struct ibv_ah *ah = make_ah();

	assert_ok(ibv_modify_srq(srq, &(struct ibv_srq_attr){ .max_wr = COUNT }, IBV_SRQ_MAX_WR));
	for (size_t i = 0; i < COUNT; i++)
		post_recv(b, i, i * slot, slot);
	assert_ok(ibv_modify_srq(srq, &(struct ibv_srq_attr){ .srq_limit = 1 }, IBV_SRQ_LIMIT));
	for (size_t i = 0; i < COUNT; i++)
		send_datagram(b->peer, ah, i);
	expect_async_event(IBV_EVENT_SRQ_LIMIT_REACHED, srq);
	for (size_t i = 0; i < COUNT; i++) {
		assert_int_equal(expect_success(b->recv_cq, i).byte_len, GRH_BYTES + i);
		expect_pattern(b->data + i * slot + GRH_BYTES, i, b->peer->seed, 0);
	}
}

TEST(removing_the_device_raises_last_wqe_reached, MODEL)
{
	struct end *b = make_receiver(make_srq(8, 1));

	mana_sim_remove_device();
	expect_async_event(IBV_EVENT_QP_LAST_WQE_REACHED, b->qp);
	expect_async_event(IBV_EVENT_DEVICE_FATAL, NULL);
}
