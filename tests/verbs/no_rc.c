// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Linux 6.2 to 6.10, whose only device has raw packet queues and no RC. */
#include "tests/support/support.h"
#include "tests/verbs/ledger.h"

#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/rdma_user_ioctl_cmds.h>

static const struct ib_uverbs_attr *find_attr(const struct ib_uverbs_ioctl_hdr *call, uint16_t id)
{
	for (unsigned int i = 0; i < call->num_attrs; i++)
		if (call->attrs[i].attr_id == id)
			return &call->attrs[i];
	stop("the command has no attribute %u", id);
}

/* The model has no kernel so old. Those kernels leave these fields of their answer 0. */
static void age_the_device(void)
{
	const struct ib_uverbs_ioctl_hdr *call = ledger_command();
	struct ib_uverbs_query_device_resp *resp;

	if (call->object_id != UVERBS_OBJECT_DEVICE ||
	    call->method_id != UVERBS_METHOD_INVOKE_WRITE ||
	    find_attr(call, UVERBS_ATTR_WRITE_CMD)->data !=
		    (IB_USER_VERBS_CMD_FLAG_EXTENDED | IB_USER_VERBS_EX_CMD_QUERY_DEVICE))
		return;
	resp = (void *)(uintptr_t)find_attr(call, UVERBS_ATTR_CORE_OUT)->data;
	resp->vendor_part_id = resp->max_qp_rd_atom = resp->max_qp_init_rd_atom = 0;
}

TEST(a_kernel_without_rc_is_offered_no_srq, MODEL)
{
	struct ibv_srq_init_attr init = { .attr = { 1, 1, 0 } };
	struct ibv_device_attr attr;

	ledger_after_commands(age_the_device);
	reopen_device();
	ledger_after_commands(NULL);

	assert_ok(ibv_query_device(dut.context, &attr));
	assert_int_equal(attr.max_srq, 0);
	assert_int_equal(attr.max_srq_wr, 0);
	assert_false(attr.device_cap_flags & IBV_DEVICE_SRQ_RESIZE);
	assert_refused(ibv_create_srq(dut.pd, &init), EOPNOTSUPP);
}
