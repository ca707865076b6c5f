// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A little checked traffic, for tools.sh to run under a debugger, a sanitizer or a capture. */
#include "tests/support/support.h"

TEST(each_operation_carries_its_bytes, 0)
{
	struct end *end = make_pair(NULL);

	post_recv(end->peer, 1, 0, 2000);
	post(end, IBV_WR_SEND, 1, 0, 2000);
	post(end, IBV_WR_RDMA_WRITE, 2, 2000, 100);
	post(end, IBV_WR_RDMA_READ, 3, 3000, 100);
	expect_successes(end->send_cq, 1, 3);
	expect_success(end->peer->recv_cq, 1);
	expect_copied(end, end->peer, 0, 2100);
	expect_copied(end->peer, end, 3000, 100);
	expect_carried(3, 2200);
}

int main(int argc, char **argv)
{
	return run_declared_tests(argc, argv);
}
