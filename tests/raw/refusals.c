// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Raw QPs, WQs and tables refuse bad requests, and leave the port as it was. */
#include "tests/raw/port.h"

static struct ibv_cq *spare_cq(struct port *port)
{
	install_allocator(port->context, &port->allocator);
	return own(ibv_create_cq(port->context, DESCRIPTORS, NULL, NULL, 0));
}

static void expect_port_still_starts(struct port *port, struct ibv_cq *spare)
{
	destroy(spare);
	port_start(port);
	port_stop(port);
}

TEST(a_transmit_qp_past_a_limit, 0)
{
	static const struct ibv_qp_cap too_large[] = {
		{ .max_send_wr = DESCRIPTORS, .max_send_sge = 31 },
		{ .max_send_wr = 1 << 27, .max_send_sge = 1 },
		{ .max_send_wr = UINT32_MAX, .max_send_sge = UINT32_MAX },
	};
	struct port *port = port_open();
	struct ibv_qp_init_attr attr = tx_qp_attr(spare_cq(port));

	FOR_EACH(cap, too_large) {
		attr.cap = *cap;
		assert_refused(ibv_create_qp(port->parent, &attr), EINVAL);
	}
	expect_port_still_starts(port, attr.send_cq);
}

TEST(a_transmit_qp_whose_domain_names_no_port, 0)
{
	struct port *port = port_open();
	struct ibv_qp_init_attr attr = tx_qp_attr(spare_cq(port));
	struct ibv_parent_domain_init_attr absent = {
		.pd = port->pd,
		.comp_mask = IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT,
		.pd_context = (void *)99,
	};
	struct ibv_pd *parent = own(ibv_alloc_parent_domain(port->context, &absent));

	assert_refused(ibv_create_qp(port->pd, &attr), EOPNOTSUPP);
	assert_refused(ibv_create_qp(parent, &attr), EINVAL);
	expect_port_still_starts(port, attr.send_cq);
}

TEST(a_wq_past_a_limit, 0)
{
	struct port *port = port_open();
	struct ibv_wq_init_attr attr = wq_attr(port, spare_cq(port));

	attr.max_sge = 16;
	assert_refused(ibv_create_wq(port->context, &attr), EINVAL);
	attr.max_sge = 1;
	attr.max_wr = 1 << 27;
	assert_refused(ibv_create_wq(port->context, &attr), EINVAL);
	expect_port_still_starts(port, attr.cq);
}

TEST(rings_when_the_allocator_has_no_memory, 0)
{
	struct port *port = port_open();
	struct ibv_qp_init_attr qp = tx_qp_attr(spare_cq(port));
	struct ibv_wq_init_attr wq = wq_attr(port, qp.send_cq);

	port->allocator.exhausted = true;
	assert_refused(ibv_create_cq(port->context, DESCRIPTORS, NULL, NULL, 0), ENOMEM);
	assert_refused(ibv_create_qp(port->parent, &qp), ENOMEM);
	assert_refused(ibv_create_wq(port->context, &wq), ENOMEM);
	port->allocator.exhausted = false;
	expect_port_still_starts(port, wq.cq);
}

TEST(rings_when_the_kernel_says_no, MODEL)
{
	struct port *port = port_open();
	struct ibv_qp_init_attr qp = tx_qp_attr(spare_cq(port));
	struct ibv_wq_init_attr wq = wq_attr(port, qp.send_cq);

	mana_sim_fail_command(1, EPROTO);
	assert_refused(ibv_create_qp(port->parent, &qp), EPROTO);
	mana_sim_fail_command(1, EPROTO);
	assert_refused(ibv_create_wq(port->context, &wq), EPROTO);
	expect_port_still_starts(port, wq.cq);
}

TEST(a_table_of_more_than_64_entries, 0)
{
	struct port *port = port_open();
	struct ibv_wq *wqs[128];
	struct ibv_rwq_ind_table_init_attr attr = { 7, wqs, 0 };

	port_start(port);
	FOR_EACH(wq, wqs)
		*wq = port->rx[0].wq;
	assert_refused(ibv_create_rwq_ind_table(port->context, &attr), EINVAL);
	port_stop(port);
}

TEST(an_rss_qp_with_another_key_length_or_hash, 0)
{
	static const uint8_t lengths[] = { 0, 39, 41, 255 };
	struct port *port = port_open();
	struct ibv_qp_init_attr_ex attr;

	port_start(port);
	attr = rss_qp_attr(port);
	FOR_EACH(length, lengths) {
		attr.rx_hash_conf.rx_hash_key_len = *length;
		assert_refused(ibv_create_qp_ex(port->context, &attr), EINVAL);
	}
	attr = rss_qp_attr(port);
	attr.rx_hash_conf.rx_hash_function = IBV_RX_HASH_FUNC_TOEPLITZ << 1;
	assert_null(ibv_create_qp_ex(port->context, &attr));
	port_stop(port);
}

TEST(a_second_rss_qp, KERNEL_7_3)
{
	struct port *port = port_open();
	struct ibv_qp_init_attr_ex attr;

	port_start(port);
	attr = rss_qp_attr(port);
	assert_refused(ibv_create_qp_ex(port->context, &attr), EBUSY);
	port_stop(port);
}

TEST(destroying_what_is_in_use, 0)
{
	struct port *port = port_open();

	port_start(port);
	assert_int_equal(ibv_destroy_rwq_ind_table(port->table), EBUSY);
	assert_int_equal(ibv_destroy_wq(port->rx[0].wq), EBUSY);
	assert_int_equal(ibv_destroy_cq(port->rx[0].done.cq), EBUSY);
	assert_int_equal(ibv_destroy_cq(port->tx_done.cq), EBUSY);
	assert_int_equal(port->allocator.live, 2 * (1 + RX_QUEUES));
	port_stop(port);
}

/* The rings of raw queues are the application's to write. */
TEST(posting_to_or_modifying_a_raw_queue, 0)
{
	struct ibv_wq_attr wq = { .attr_mask = IBV_WQ_ATTR_STATE, .wq_state = IBV_WQS_RDY };
	struct ibv_qp_attr qp = { .qp_state = IBV_QPS_INIT, .port_num = 1 };
	struct ibv_send_wr *bad_send, send = { .opcode = IBV_WR_SEND };
	struct ibv_recv_wr *bad_recv, recv = {};
	struct port *port = port_open();

	port_start(port);
	assert_int_equal(ibv_post_send(port->tx_qp, &send, &bad_send), EOPNOTSUPP);
	assert_ptr_equal(bad_send, &send);
	assert_int_equal(ibv_post_recv(port->rss_qp, &recv, &bad_recv), EOPNOTSUPP);
	assert_ptr_equal(bad_recv, &recv);
	assert_int_equal(ibv_post_wq_recv(port->rx[0].wq, &recv, &bad_recv), EOPNOTSUPP);
	assert_int_equal(ibv_modify_qp(port->tx_qp, &qp, IBV_QP_STATE | IBV_QP_PORT), EOPNOTSUPP);
	assert_int_equal(ibv_modify_wq(port->rx[0].wq, &wq), EOPNOTSUPP);
	port_stop(port);
}
