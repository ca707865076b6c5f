// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Anyone who can reach a UD QP's port can send it anything. */
#include "tests/ud/fixture.h"

#include <pthread.h>
#include <stdatomic.h>

static struct end *make_waiting_receiver(uint32_t receive_bytes)
{
	struct end *b = make_ud_pair(NULL, NULL);

	post_recv(b, 0, 0, receive_bytes);
	return b;
}

TEST(the_header_is_as_documented, 0)
{
	static const uint8_t immediate[] = { 1, 2, 3, 4 };
	struct end *b = make_waiting_receiver(200);
	struct forged_datagram datagram;
	struct ibv_wc wc;

	forge_datagram(&datagram, b, 100);
	datagram.bytes[5] = 1;
	memcpy(datagram.bytes + 20, immediate, sizeof(immediate));
	require(send_forged(&datagram, b, dut.gid));
	wc = expect_success(b->recv_cq, 0);
	assert_int_equal(wc.byte_len, GRH_BYTES + 100);
	assert_int_equal(wc.src_qp, FORGED_QPN);
	assert_int_equal(wc.wc_flags, IBV_WC_GRH | IBV_WC_WITH_IMM);
	assert_memory_equal(&wc.imm_data, immediate, sizeof(immediate));
	expect_pattern(b->data + GRH_BYTES, 100, FORGED_QPN, 0);
}

TEST(a_wrong_header_is_dropped, 0)
{
	static const struct {
		size_t offset;
		uint8_t flipped;
	} mistakes[] = {
		{ 0, 0x01 },  /* magic */
		{ 4, 0x03 },  /* version */
		{ 5, 0x04 },  /* a ping with a payload */
		{ 5, 0x10 },  /* unknown flag */
		{ 7, 0x01 },  /* length */
		{ 9, 0x01 },  /* the destination's port */
		{ 11, 0x04 }, /* the destination's generation */
		{ 15, 0x02 }, /* a source that is no UD QP */
		{ 19, 0x01 }, /* Q_Key */
		{ 23, 0x01 }, /* an immediate without its flag */
	};
	struct end *b = make_waiting_receiver(200);
	struct forged_datagram datagram;

	FOR_EACH(mistake, mistakes) {
		forge_datagram(&datagram, b, 100);
		datagram.bytes[mistake->offset] ^= mistake->flipped;
		require(send_forged(&datagram, b, dut.gid));
	}
	expect_all_dropped(b);
}

TEST(a_cut_or_padded_datagram_is_dropped, 0)
{
	struct end *b = make_waiting_receiver(8000);
	struct forged_datagram datagram;

	forge_datagram(&datagram, b, 10);
	for (datagram.length = 0; datagram.length < HEADER_BYTES + 12; datagram.length++)
		if (datagram.length != HEADER_BYTES + 10)
			require(send_forged(&datagram, b, dut.gid));
	/* What fits the provider's buffer looks whole. */
	forge_datagram(&datagram, b, 4096);
	datagram.length++;
	require(send_forged(&datagram, b, dut.gid));
	expect_all_dropped(b);
}

TEST(a_datagram_beyond_the_mtu_is_dropped, 0)
{
	struct end *b = make_waiting_receiver(8000);
	struct forged_datagram datagram;

	forge_datagram(&datagram, b, mtu_bytes() + 1);
	require(send_forged(&datagram, b, dut.gid));
	expect_all_dropped(b);
}

TEST(a_receive_that_is_too_short_fails_alone, 0)
{
	struct end *b = make_ud_pair(NULL, NULL);

	post_recv(b, 1, 1000, GRH_BYTES + 99);
	post_recv(b, 2, 0, GRH_BYTES + 100);
	send_datagram(b->peer, make_ah(), 100);
	send_datagram(b->peer, make_ah(), 100);
	expect_wc(b->recv_cq, 1, IBV_WC_LOC_LEN_ERR);
	expect_datagram(b, 2, 100);
	expect_untouched(b, 1000, 200);
	assert_int_equal(state_of(b), IBV_QPS_RTS);
}

TEST(a_datagram_that_finds_no_receive_is_dropped, 0)
{
	struct end *b = make_waiting_receiver(200);
	struct ibv_ah *ah = make_ah();

	send_datagram(b->peer, ah, 100);
	send_datagram(b->peer, ah, 50);
	expect_datagram(b, 0, 100);
	expect_empty(b->recv_cq);
	post_recv(b, 0, 0, 200);
	expect_all_dropped(b);
}

TEST(a_datagram_for_an_address_that_is_no_gid_is_dropped, 0)
{
	const union ibv_gid other = { .raw = { [10] = 0xff, 0xff, 127, 0, 0, 77 } };
	struct end *b = make_waiting_receiver(200);
	struct forged_datagram datagram;

	forge_datagram(&datagram, b, 100);
	require(send_forged(&datagram, b, other));
	expect_all_dropped(b);
}

TEST(a_send_to_a_qp_that_is_gone_disturbs_no_other, 0)
{
	struct end *b = make_waiting_receiver(200), *a = b->peer, *gone = make_ud(NULL);
	struct send send;

	build_datagram(&send, a, make_ah(), 1, 0, 100)->wr.ud.remote_qpn = gone->qp->qp_num;
	destroy(gone->qp);
	for (int i = 0; i < 100; i++) {
		assert_ok(submit(a, &send.wr));
		expect_success(a->send_cq, 1);
	}
	expect_all_dropped(b);
}

struct flood {
	struct end *victim;
	struct forged_datagram datagrams[2];
	atomic_uint sent;
	atomic_bool stop;
};

#define MOST_FLOODED 1000000

static void *run_flood(void *argument)
{
	struct flood *flood = argument;

	while (!flood->stop && flood->sent < MOST_FLOODED)
		send_forged(&flood->datagrams[flood->sent++ % 2], flood->victim, dut.gid);
	return NULL;
}

/* Polls for one completion at a time, and keeps the victim's queue full. */
static bool rc_write_completes_amid_flood(struct end *rc, struct end *victim)
{
	uint64_t since = 0;
	struct ibv_wc wc;

	if (try_post(rc, IBV_WR_RDMA_WRITE, 1, 0, 100, IBV_SEND_SIGNALED))
		return false;
	do {
		while (poll_cq(rc->send_cq, 1, &wc) != 1)
			if (!keep_waiting(&since))
				return false;
	} while (wc.qp_num == victim->qp->qp_num && !try_post_recv(victim, 0, 0, 200));
	return wc.qp_num == rc->qp->qp_num && wc.status == IBV_WC_SUCCESS;
}

TEST(a_flood_starves_no_rc_qp_of_the_same_cq, 0)
{
	enum {
		WRITES = 100
	};
	struct ibv_cq *cq = make_cq(64, NULL);
	struct end *rc = make_unequal_pair(&(struct end_attr){ .send_cq = cq }, NULL);
	struct flood flood = { .victim = make_ud(&(struct end_attr){ .recv_cq = cq }) };
	unsigned int completed = 0;
	pthread_t thread;

	forge_datagram(&flood.datagrams[0], flood.victim, 100);
	flood.datagrams[1].length = 100;
	for (uint32_t i = 0; i < flood.victim->cap.max_recv_wr; i++)
		post_recv(flood.victim, 0, 0, 200);
	assert_ok(pthread_create(&thread, NULL, run_flood, &flood));
	WAIT_UNTIL(flood.sent > 1000);
	while (completed < WRITES && rc_write_completes_amid_flood(rc, flood.victim))
		completed++;
	flood.stop = true;
	assert_ok(pthread_join(thread, NULL));

	assert_int_equal(completed, WRITES);
	expect_copied(rc, rc->peer, 0, 100);
	expect_carried(WRITES, WRITES * 100UL);
	assert_int_equal(state_of(flood.victim), IBV_QPS_RTS);
}
