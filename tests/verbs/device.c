// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What the device says about itself, and whether it keeps to that. */
#include "sim/host/os/config.h"
#include "tests/support/support.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>

static struct ibv_device_attr query(void)
{
	struct ibv_device_attr attr;

	memset(&attr, 0xa5, sizeof(attr));
	assert_ok(ibv_query_device(dut.context, &attr));
	return attr;
}

TEST(the_provider_that_bound_can_be_named, 0)
{
	Dl_info info;

	require(dladdr(dut.context->ops.post_send, &info));
	assert_non_null(strstr(info.dli_fname, "libmana"));
	/* rdma-core's has no SRQ. */
	assert_true(query().max_srq > 0);
}

TEST(the_device_claims_only_what_it_can_do, 0)
{
	struct ibv_device_attr attr = query();

	assert_in_range(attr.max_sge, 1, MAX_SEND_SGE);
	assert_in_range(attr.max_sge_rd, 1, MAX_RECV_SGE);
	assert_in_range(attr.max_srq_sge, 1, MAX_SEND_SGE);
	assert_int_equal(attr.atomic_cap, IBV_ATOMIC_NONE);
	assert_int_equal(attr.max_mcast_grp, 0);
	assert_true(attr.phys_port_cnt >= dut.port);
	assert_false(attr.device_cap_flags &
		     (IBV_DEVICE_XRC | IBV_DEVICE_RESIZE_MAX_WR | IBV_DEVICE_MEM_WINDOW |
		      IBV_DEVICE_MEM_WINDOW_TYPE_2A | IBV_DEVICE_MEM_WINDOW_TYPE_2B));
}

TEST(both_device_queries_agree, 0)
{
	struct ibv_device_attr attr = query();
	struct ibv_device_attr_ex ex;

	memset(&ex, 0xa5, sizeof(ex));
	assert_ok(ibv_query_device_ex(dut.context, NULL, &ex));
	assert_int_equal(ex.orig_attr.node_guid, attr.node_guid);
	assert_int_equal(ex.orig_attr.max_qp_wr, attr.max_qp_wr);
	assert_int_equal(ex.orig_attr.max_sge, attr.max_sge);
	assert_int_equal(ex.orig_attr.max_srq_wr, attr.max_srq_wr);
	assert_int_equal(ex.completion_timestamp_mask, 0);
	assert_int_equal(ex.odp_caps.general_caps, 0);
}

TEST(the_port_is_ethernet_and_carries_16_mib, 0)
{
	struct ibv_port_attr port;

	assert_ok(ibv_query_port(dut.context, dut.port, &port));
	assert_int_equal(port.state, IBV_PORT_ACTIVE);
	assert_int_equal(port.link_layer, IBV_LINK_LAYER_ETHERNET);
	assert_int_equal(port.max_mtu, IBV_MTU_4096);
	assert_int_equal(port.max_msg_sz, MAX_MESSAGE_BYTES);
	assert_int_equal(ibv_query_port(dut.context, 0, &port), EINVAL);
	assert_int_equal(ibv_query_port(dut.context, query().phys_port_cnt + 1, &port), EINVAL);
}

TEST(the_device_works_when_its_port_has_no_sysfs_files, MODEL)
{
	char ports[PATH_MAX], hidden[PATH_MAX + 8];
	struct ibv_context *context;
	struct ibv_port_attr port;
	int error;

	snprintf(ports, sizeof(ports), "%s%s/ports", getenv(HOST_RUN_VARIABLE),
		 dut.context->device->ibdev_path);
	snprintf(hidden, sizeof(hidden), "%s.hidden", ports);
	assert_ok(rename(ports, hidden));
	context = open_context();
	error = context ? ibv_query_port(context, dut.port, &port) : errno;
	assert_ok(rename(hidden, ports));
	own(context);
	assert_ok(error);
}

TEST(a_cq_reports_at_least_the_size_asked_for, 0)
{
	static const int sizes[] = { 1, 2, 63, 64, 65, 1000 };

	FOR_EACH(size, sizes)
		assert_true(make_cq(*size, NULL)->cqe >= *size);
}

TEST(a_cq_may_have_max_cqe_entries_and_no_more, MODEL)
{
	int most = query().max_cqe;
	const int too_many[] = { 0, -1, most + 1, (1 << 26) + 1, INT_MAX };

	assert_true(make_cq(most, NULL)->cqe >= most);
	FOR_EACH(size, too_many)
		assert_refused(ibv_create_cq(dut.context, *size, NULL, NULL, 0), EINVAL);
}

TEST(a_cq_may_be_larger_than_any_ring_that_firmware_takes, MODEL)
{
	struct ibv_cq *cq;

	set_faults("max-cqe=4096");
	cq = make_cq(4097, NULL);
	assert_true(cq->cqe >= 4097);
	expect_usable(make_pair(&(struct end_attr){ .send_cq = cq }));
}

TEST(a_cq_may_use_the_last_vector_and_no_later_one, 0)
{
	int vectors = dut.context->num_comp_vectors;

	own(ibv_create_cq(dut.context, 1, NULL, NULL, vectors - 1));
	assert_refused(ibv_create_cq(dut.context, 1, NULL, NULL, vectors), EINVAL);
	assert_refused(ibv_create_cq(dut.context, 1, NULL, NULL, -1), EINVAL);
}

TEST(a_qp_may_have_every_limit_that_the_device_reports, MODEL)
{
	struct ibv_device_attr attr = query();
	struct ibv_cq *cq = make_cq(4, NULL);
	struct end *deep = make_end(&(struct end_attr){ .send_wr = attr.max_qp_wr,
							.recv_wr = attr.max_qp_wr,
							.send_sge = attr.max_sge,
							.recv_sge = attr.max_sge_rd,
							.send_cq = cq,
							.recv_cq = cq });
	/* The manual gives max_sge for both queues. */
	struct end *wide =
		make_end(&(struct end_attr){ .send_sge = attr.max_sge, .recv_sge = attr.max_sge });

	assert_int_equal(deep->cap.max_send_wr, attr.max_qp_wr);
	assert_int_equal(deep->cap.max_recv_wr, attr.max_qp_wr);
	connect_ends(deep, wide);
	expect_usable(deep);
}

TEST(verbs_that_the_adapter_lacks_say_so, 0)
{
	struct ibv_xrcd_init_attr xrcd = { IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS, -1,
					   0 };
	struct end *a = make_pair(NULL);

	assert_int_equal(ibv_attach_mcast(a->qp, &dut.gid, 0), EOPNOTSUPP);
	assert_refused(ibv_open_xrcd(dut.context, &xrcd), EOPNOTSUPP);
	expect_usable(a);
}

TEST(two_contexts_talk_to_each_other, 0)
{
	struct ibv_context *other = own(open_context());
	struct ibv_pd *pd = own(ibv_alloc_pd(other));
	struct ibv_cq *cq = own(ibv_create_cq(other, 64, NULL, NULL, 0));
	struct end *a = make_unequal_pair(
		NULL, &(struct end_attr){ .pd = pd, .send_cq = cq, .recv_cq = cq });
	struct ibv_wc wc;

	post_recv(a, 1, 0, 100);
	post(a->peer, IBV_WR_SEND, 2, 0, 100);
	expect_success(a->recv_cq, 1);
	WAIT_UNTIL(ibv_poll_cq(cq, 1, &wc));
	assert_int_equal(wc.status, IBV_WC_SUCCESS);
	expect_copied(a->peer, a, 0, 100);
	expect_carried(1, 100);
}

TEST(an_object_in_use_cannot_be_destroyed, 0)
{
	struct end *a = make_pair(&(struct end_attr){ .channel = make_channel() });

	assert_int_equal(ibv_dealloc_pd(dut.pd), EBUSY);
	assert_int_equal(ibv_destroy_cq(a->send_cq), EBUSY);
	assert_int_equal(ibv_destroy_cq(a->peer->recv_cq), EBUSY);
	assert_int_equal(ibv_destroy_comp_channel(a->send_cq->channel), EBUSY);
	expect_usable(a);

	/* The refusals have not cost the CQ its means of waking a sleeper. */
	post_recv(a->peer, 1, 0, 1);
	assert_ok(ibv_req_notify_cq(a->peer->recv_cq, 0));
	move(a->peer, IBV_QPS_ERR);
	expect_cq_event(a->peer->recv_cq);
}

TEST(an_address_handle_can_be_made_and_holds_its_pd, 0)
{
	struct ibv_ah_attr attr = { .grh = { .dgid = dut.gid, .sgid_index = dut.gid_index },
				    .is_global = 1,
				    .port_num = dut.port };
	struct ibv_pd *pd = make_pd();
	struct ibv_ah *ah = own(ibv_create_ah(pd, &attr));

	assert_ptr_equal(ah->pd, pd);
	assert_int_equal(ibv_dealloc_pd(pd), EBUSY);

	attr.port_num = 9;
	assert_refused(ibv_create_ah(pd, &attr), EINVAL);
	attr.port_num = dut.port;
	attr.is_global = 0;
	assert_refused(ibv_create_ah(pd, &attr), EINVAL);
}
