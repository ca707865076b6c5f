// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Needs a network namespace of its own, where nobody has the other addresses of the port's subnet.
 */
#include "tests/ud/fixture.h"

#include "tests/support/folder.h"

/* The kernel holds 208 KiB for each, so together they overfill the largest send buffer. */
TEST(absent_peers_do_not_block_sends_to_a_live_one, 0)
{
	struct end *a = make_ud_pair(NULL, NULL);
	struct ibv_ah *live = make_ah();
	unsigned int files = count_entries("/proc/self/fd");

	for (uint8_t host = 10; host < 250; host++) {
		union ibv_gid nobody = dut.gid;
		struct ibv_ah *absent;

		nobody.raw[15] = host;
		absent = make_ah_to(dut.gid_index, nobody);
		for (int i = 0; i < 100; i++)
			send_datagram(a, absent, 1024);
		post_recv(a->peer, host, 0, 2000);
		send_datagram(a, live, host);
		expect_datagram(a->peer, host, host);
	}
	assert_int_equal(count_entries("/proc/self/fd"), files);
}

TEST(a_datagram_for_another_interfaces_address_is_dropped, 0)
{
	const union ibv_gid loopback = { .raw = { [10] = 0xff, 0xff, 127, 0, 0, 1 } };
	struct end *b = make_ud_pair(NULL, NULL);
	struct forged_datagram datagram;

	post_recv(b, 0, 0, 200);
	forge_datagram(&datagram, b, 100);
	require(send_forged(&datagram, b, loopback));
	expect_all_dropped(b);
}
