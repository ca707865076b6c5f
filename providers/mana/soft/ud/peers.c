// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Finds peers that never answer.
 *
 * A firewall loses datagrams without a trace. So if a QP has receives posted, and has sent to an
 * address from which nothing has ever come, we ping that address. The provider there answers by
 * itself, which tells a blocked path from a peer that merely has nothing to say.
 */
#include "soft/ud/ud.h"

#include <stdlib.h>

#define MOST_PINGS 5

/* An address from which nothing has come, and the first datagram that went there. */
struct mana_ud_silent_peer {
	LIST_ENTRY(mana_ud_silent_peer) link;
	struct mana_ud_qp *ud;
	struct mana_ud_path path;
	struct mana_ud_header ping;
	unsigned int ticks_waited;
};

enum {
	PEER_NEW,
	PEER_SILENT,
	PEER_SETTLED, /* It has been heard from, or reported. */
};

/* Addresses that hash alike share their state, which at worst costs a notice. */
static atomic_uchar *state_of(const struct in6_addr *address)
{
	static atomic_uchar states[UINT16_MAX + 1];
	uint16_t hash = 0;

	for (size_t i = 0; i < ARRAY_SIZE(address->s6_addr16); i++)
		hash ^= address->s6_addr16[i];
	return &states[hash];
}

void mana_ud_note_heard(const struct in6_addr *address)
{
	if (load_relaxed(state_of(address)) != PEER_SETTLED)
		store_relaxed(state_of(address), PEER_SETTLED);
}

void mana_ud_note_sent(struct mana_ud_qp *ud, const struct mana_ud_path *path,
		       const struct mana_ud_header *header)
{
	struct mana_ud_silent_peer *peer;
	unsigned char state = load_relaxed(state_of(&path->dest));

	if (likely(state != PEER_NEW) ||
	    !atomic_compare_exchange_strong(state_of(&path->dest), &state, PEER_SILENT) ||
	    !(peer = malloc(sizeof(*peer))))
		return;
	*peer = (struct mana_ud_silent_peer){ .ud = ud, .path = *path, .ping = *header };
	peer->ping.flags = MANA_UD_PING;
	peer->ping.payload_bytes = 0;
	pthread_mutex_lock(&ud->shared->lock);
	LIST_INSERT_HEAD(&ud->shared->silent_peers, peer, link);
	pthread_mutex_unlock(&ud->shared->lock);
}

static void send_header(struct mana_ud_qp *ud, const struct mana_ud_path *path,
			const struct mana_ud_header *header)
{
	char datagram[MANA_UD_HEADER_BYTES];

	mana_ud_header_write(header, datagram);
	mana_ud_socket_send(&ud->socket, &ud->shared->spare, path,
			    mana_ud_qpn_port(header->dest_qpn),
			    &(struct iovec){ datagram, sizeof(datagram) }, 1);
}

void mana_ud_answer_ping(struct mana_ud_qp *ud, const struct mana_ud_path *path,
			 const struct mana_ud_header *ping)
{
	struct mana_ud_path back = { path->dest, path->source, path->ifindex };

	mana_ud_choose_interface(&back);
	send_header(ud, &back,
		    &(struct mana_ud_header){ .dest_qpn = ping->src_qpn,
					      .src_qpn = ping->dest_qpn,
					      .flags = MANA_UD_PONG });
}

/* The first tick may come at once, so it only starts the wait. */
static void wait_a_tick(struct mana_ud_silent_peer *peer)
{
	char name[INET6_ADDRSTRLEN];

	if (!peer->ticks_waited++)
		return;
	if (peer->ticks_waited <= 1 + MOST_PINGS) {
		send_header(peer->ud, &peer->path, &peer->ping);
		return;
	}
	store_relaxed(state_of(&peer->path.dest), PEER_SETTLED);
	verbs_notice(mana_ud_ibv(peer->ud)->context,
		     "UD: %s has never answered (UDP port %u). If the program is waiting for it, "
		     "open the ephemeral UDP ports between the hosts, in firewalls and network "
		     "security groups: net.ipv4.ip_local_port_range, by default 32768 to 60999",
		     mana_ud_name(&peer->path.dest, name), mana_ud_qpn_port(peer->ping.dest_qpn));
}

static void forget(struct mana_ud_silent_peer *peer)
{
	unsigned char silent = PEER_SILENT;

	atomic_compare_exchange_strong(state_of(&peer->path.dest), &silent, PEER_NEW);
	LIST_REMOVE(peer, link);
	free(peer);
}

void mana_ud_ping_silent_peers(struct mana_ud_context *shared)
{
	struct mana_ud_silent_peer *peer, *next;

	for (peer = LIST_FIRST(&shared->silent_peers); peer; peer = next) {
		struct mana_ud_qp *ud = peer->ud;

		next = LIST_NEXT(peer, link);
		mana_ud_lock_receiver(ud);
		if (load_relaxed(state_of(&peer->path.dest)) == PEER_SETTLED)
			forget(peer);
		else if (ud->rq.listening && mana_ud_rq_room(ud))
			wait_a_tick(peer);
		mana_ud_unlock_receiver(ud);
	}
}

void mana_ud_forget_silent_peers(struct mana_ud_qp *ud)
{
	struct mana_ud_silent_peer *peer, *next;

	for (peer = LIST_FIRST(&ud->shared->silent_peers); peer; peer = next) {
		next = LIST_NEXT(peer, link);
		if (peer->ud == ud)
			forget(peer);
	}
}
