// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What UD tells the user. A notice comes once in a process, so these tests have one to themselves.
 */
#include "tests/ud/fixture.h"

static void exchange(struct end *a, struct ibv_ah *ah, uint32_t total_bytes)
{
	for (uint32_t sent = 0; sent < total_bytes; sent += 1024) {
		post_recv(a->peer, 1, 0, 2000);
		send_datagram(a, ah, 1024);
		expect_datagram(a->peer, 1, 1024);
	}
}

TEST(bulk_data_is_pointed_out_once_and_setting_up_is_not, 0)
{
	struct end *a = make_ud_pair(NULL, NULL);
	struct ibv_ah *ah = make_ah();

	catch_notices();
	exchange(a, ah, 256 << 10);
	assert_int_equal(notices_with(""), 0);
	exchange(a, ah, 3 << 20);
	assert_int_equal(notices_with("UCX_TLS=rc,sm,self for UCX and FI_PROVIDER"), 1);
}

TEST(a_send_to_a_qp_that_is_not_ours_says_so_once, 0)
{
	struct end *a = make_ud(NULL);
	struct ibv_ah *ah = make_ah();

	catch_notices();
	a->peer = make_end(NULL);
	send_datagram(a, ah, 100);
	send_datagram(a, ah, 100);
	assert_int_equal(notices_with("only libmana's UD QPs"), 1);
}

TEST(a_mistake_that_drops_every_datagram_is_pointed_out_once, 0)
{
	struct end *a = make_ud_pair(NULL, NULL), *b = a->peer;
	struct ibv_ah *ah = make_ah();
	struct send send;

	catch_notices();
	for (uint64_t id = 0; id < 2; id++) {
		post_recv(b, id, 0, 100);
		build_datagram(&send, a, ah, 1, 0, 0)->wr.ud.remote_qkey = QKEY + 1;
		send.wr.send_flags = 0;
		assert_ok(submit(a, &send.wr));
		send_datagram(a, ah, 100);
		expect_wc(b->recv_cq, id, IBV_WC_LOC_LEN_ERR);
	}
	assert_int_equal(notices_with("wrong Q_Key"), 1);
	assert_int_equal(notices_with("40 bytes of the GRH"), 1);
}

/* With no receive posted, the datagrams stay in the socket. */
TEST(an_overflow_of_the_socket_is_pointed_out_once, 0)
{
	struct end *b = make_ud(NULL);
	struct forged_datagram datagram;
	uint64_t since = 0;

	catch_notices();
	forge_datagram(&datagram, b, 8000);
	do {
		for (int i = 0; i < 1000; i++)
			require(send_forged(&datagram, b, dut.gid));
	} while (!notices_with("rmem_max") && keep_waiting(&since));
	for (int i = 0; i < 1000; i++)
		require(send_forged(&datagram, b, dut.gid));
	move_ud(b, IBV_QPS_RESET);
	assert_int_equal(notices_with("rmem_max"), 1);
}
