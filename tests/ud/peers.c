// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What goes to another host's provider, which may be of any release, and what if it is silent. */
#include "tests/ud/fixture.h"

#include <unistd.h>

TEST(a_datagram_goes_out_as_documented, 0)
{
	struct stand_in peer = open_stand_in(70);
	struct end *a = make_ud_pair(NULL, NULL);

	send_to_stand_in(a, &peer, 300);
	expect_at_stand_in(&peer, a, 0, 300);
	close(peer.fd);
}

static void send_empty(const struct stand_in *from, const struct end *to, uint8_t flags)
{
	struct forged_datagram datagram;

	forge_datagram(&datagram, to, 0);
	datagram.bytes[FLAGS_OFFSET] = flags;
	send_from_stand_in(from, &datagram, to);
}

TEST(a_ping_is_answered_with_no_poll_and_takes_no_receive, 0)
{
	struct stand_in peer = open_stand_in(71);
	struct end *b = make_ud_pair(NULL, NULL);

	send_empty(&peer, b, FLAG_PING);
	expect_at_stand_in(&peer, b, FLAG_PONG, 0);
	post_recv(b, 0, 0, 200);
	send_empty(&peer, b, FLAG_PONG);
	send_empty(&peer, b, FLAG_PING);
	expect_at_stand_in(&peer, b, FLAG_PONG, 0);
	expect_all_dropped(b);
	assert_false(readable(peer.fd));
	close(peer.fd);
}

TEST(only_a_peer_that_is_waited_for_and_never_answers_is_reported, 0)
{
	struct stand_in peers[] = { open_stand_in(72), open_stand_in(73), open_stand_in(74),
				    open_stand_in(75) };
	struct stand_in *blocked = &peers[0], *mute = &peers[1], *talker = &peers[2];
	struct stand_in *sink = &peers[3];
	struct end *waiter = make_ud_pair(NULL, NULL), *only_sends = waiter->peer;

	catch_notices();
	post_recv(waiter, 0, 0, 200);
	post_recv(waiter, 1, 0, 200);
	send_empty(talker, waiter, 0);
	expect_success(waiter->recv_cq, 0);
	FOR_EACH(peer, peers) {
		struct end *from = peer == sink ? only_sends : waiter;

		send_to_stand_in(from, peer, 0);
		expect_at_stand_in(peer, from, 0, 0);
	}
	expect_at_stand_in(mute, waiter, FLAG_PING, 0);
	send_empty(mute, waiter, FLAG_PONG);

	WAIT_UNTIL(notices_with("127.0.0.72 has never answered"));
	assert_int_equal(notices_with("open the ephemeral UDP ports"), 1);
	assert_int_equal(notices_with(""), 1);
	expect_at_stand_in(blocked, waiter, FLAG_PING, 0);
	assert_false(readable(talker->fd));
	assert_false(readable(sink->fd));
	FOR_EACH(peer, peers)
		close(peer->fd);
}
