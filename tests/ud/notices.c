// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What UD tells the user. A notice comes once in a process, so these tests have one to themselves.
 */
#include "tests/ud/fixture.h"

#include <stdio.h>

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
	assert_int_equal(notices_with("UCX_TLS=rc,sm,self"), 1);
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

static uint64_t system_cap_bytes(void)
{
	FILE *file = fopen("/proc/sys/net/core/rmem_max", "re");
	char line[32];

	require(file && fgets(line, sizeof(line), file));
	fclose(file);
	return strtoull(line, NULL, 10);
}

/* Sends as many full datagrams as there are receives, and only then polls. */
static uint32_t count_survivors_of_burst(uint32_t count)
{
	struct end *a = make_ud_pair(NULL, &(struct end_attr){ .recv_wr = count }), *b = a->peer;
	uint32_t bytes = mtu_bytes(), survivors = 0;
	struct ibv_ah *ah = make_ah();

	for (uint32_t i = 0; i < count; i++)
		post_recv(b, 0, 0, GRH_BYTES + bytes);
	for (uint32_t i = 0; i < count; i++)
		send_datagram(a, ah, bytes);
	/* An empty datagram marks the end. It is sent again and again, as it can be lost too. */
	do {
		if (next_wc(b->recv_cq).byte_len == GRH_BYTES)
			return survivors;
		post_recv(b, 0, 0, GRH_BYTES + bytes);
		send_datagram(a, ah, 0);
	} while (++survivors);
	return 0;
}

TEST(loss_to_the_systems_cap_on_buffers_is_pointed_out_once, 0)
{
	enum {
		BURST = 2048
	};
	uint32_t survivors;

	catch_notices();
	assert_int_equal(count_survivors_of_burst(16), 16);
	assert_int_equal(notices_with("rmem_max"), 0);
	survivors = count_survivors_of_burst(BURST);
	count_survivors_of_burst(BURST);
	if (2 * system_cap_bytes() < (uint64_t)BURST * mtu_bytes())
		assert_true(survivors < BURST);
	assert_int_equal(notices_with("rmem_max"), survivors < BURST);
}
