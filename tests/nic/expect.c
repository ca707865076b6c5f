// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Assertions about a rig. */
#include "tests/nic/expect.h"

const uint32_t *expect_cqe(struct side *side, uint32_t queue, uint32_t type)
{
	static const uint32_t none[16];
	bool receive_side = queue == ON_RESPONDER_SQ || queue <= ON_RQ;
	const uint32_t *cqe = poll_cq(side, receive_side ? RECV_CQ : SEND_CQ);

	if (!cqe) {
		fail_msg("no CQE of type %u (driver error: %s)", type,
			 side->detail ? side->detail : "none");
		return none;
	}
	if ((cqe[0] & 0xff) != type || (cqe[15] & 0x1ffffff) != queue)
		fail_msg("wanted type %u on %#x, got %#x on %#x (driver error: %s)", type, queue,
			 cqe[0], cqe[15], side->detail ? side->detail : "none");
	return cqe;
}

const uint32_t *expect_error(struct side *side, uint32_t queue, uint32_t code)
{
	const uint32_t *cqe = expect_cqe(side, queue, 34);

	assert_int_equal(cqe[0] >> 8 & 0x3ff, code);
	assert_int_equal(nic_qp_state(&side->qp), NIC_QP_ERR);
	return cqe;
}

void expect_quiet(struct side *side)
{
	if (side->detail)
		fail_msg("driver error: %s", side->detail);
	assert_null(poll_cq(side, SEND_CQ));
	assert_null(poll_cq(side, RECV_CQ));
}

void expect_acked(struct side *side)
{
	uint32_t last = (side->psn - 1) & 0xffffff;

	arm_psn(side, last);
	rig_wait(side->rig, 10000 * MILLISECOND);
	assert_int_equal(expect_cqe(side, ON_REQUESTER_RQ, 7)[2] & 0xffffff, last);
	rollback_area(side)[2] = side->heads[NIC_SQ] / 32;
}

void expect_data(const struct side *side, size_t offset, const struct side *source,
		 size_t source_offset, size_t length)
{
	for (size_t i = 0; i < length; i++)
		if (side->memory.data[offset + i] != rig_pattern(source, source_offset + i))
			fail_msg("byte %zu of %zu at %zu differs", i, length, offset);
}

void expect_mistake(const struct side *side, enum nic_driver_error error)
{
	if (counter(side, NIC_STAT_DRIVER_ERRORS) != 1 ||
	    !nic_stats(&side->nic)->driver_errors[error])
		fail_msg("wanted one %s; the last of %d driver errors was: %s",
			 nic_driver_error_name(error), (int)counter(side, NIC_STAT_DRIVER_ERRORS),
			 side->detail ? side->detail : "none");
}

int move_qp(struct side *side, enum nic_qp_state state)
{
	struct nic_qp_change change = rig_change(side, state);

	return nic_qp_modify(&side->nic, &side->qp, &change);
}
