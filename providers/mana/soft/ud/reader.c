// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Who reads a socket, and when.
 *
 * If every poll read it, an empty poll would cost microseconds. If a thread always did, latency
 * would treble. So an idle socket is left to the watcher, which makes it a feed of its CQ when a
 * datagram arrives. Pollers then read it, and hand it back once it has been quiet for a while.
 *
 * While the CQ is armed nobody may be polling, and only the datagram can tell whether it deserves
 * an event. The watcher then keeps the socket, and reads it itself.
 */
#include "soft/ud/reader.h"

#include "soft/ud/recv.h"

/* Several round trips, so that the pollers keep the socket through an exchange of messages. */
#define QUIET_NS 200000
/* More than the rough clock can be behind. */
#define LONG_AGO_NS 20000000
#define LOSS_CHECK_PERIOD_NS (NS_PER_SECOND / 10)

static void notice_if_lost(struct mana_ud_qp *ud)
{
	if (mana_ud_socket_lost_to_cap(&ud->socket))
		verbs_notice(
			mana_ud_ibv(ud)->context,
			"UD datagrams were lost, because the system limits the buffer of their "
			"socket. Raise the limit: sysctl -w net.core.rmem_max=%d",
			ud->socket.wanted_receive_bytes);
}

static bool is_for_us(struct mana_ud_qp *ud, const struct mana_ud_header *header,
		      const struct mana_ud_path *path)
{
	return header->dest_qpn == mana_ud_ibv(ud)->qp_num && header->qkey == ud->qkey &&
	       header->payload_bytes <= ud->port.mtu_bytes &&
	       mana_ud_port_has_address(&ud->port, &path->dest, ud->rq.last_arrival_ns);
}

static void take(struct mana_ud_qp *ud, struct mana_ud_datagram *datagram)
{
	struct mana_ud_header header;

	if (mana_ud_header_parse(&header, mana_ud_datagram_data(datagram), datagram->bytes) &&
	    is_for_us(ud, &header, &datagram->path) && !mana_ud_rq_deliver(ud, datagram, &header))
		mana_ud_enter_error(ud);
}

/*
 * Reads no more datagrams than there are receives, as the program may be about to post others. If
 * there are none at all, the datagrams are dropped as an adapter would drop them.
 */
static bool read_batch(struct mana_ud_qp *ud)
{
	struct mana_ud_rq *rq = &ud->rq;
	uint32_t room = mana_ud_rq_room(ud);
	unsigned int count = mana_ud_socket_receive(
		&ud->socket, rq->datagrams, room ? MIN(room, MANA_UD_BATCH) : MANA_UD_BATCH);

	if (!count)
		return false;
	rq->last_arrival_ns = mana_ud_rough_now_ns();
	rq->quiet_since_ns = 0;
	for (unsigned int i = 0; i < count && rq->listening; i++)
		take(ud, &rq->datagrams[i]);
	if (rq->last_arrival_ns >= rq->next_loss_check_ns) {
		rq->next_loss_check_ns = rq->last_arrival_ns + LOSS_CHECK_PERIOD_NS;
		notice_if_lost(ud);
	}
	return true;
}

static void hand_to_watcher(struct mana_ud_feed *feed)
{
	struct mana_ud_qp *ud = container_of(feed, struct mana_ud_qp, rq.feed);

	mana_ud_remove_feed(mana_recv_cq(&ud->base), feed);
	if (!ud->rq.listening)
		return;
	notice_if_lost(ud);
	mana_ud_watch_again(ud->watcher, &ud->rq.watch);
}

static bool has_fallen_quiet(struct mana_ud_rq *rq)
{
	uint64_t now_ns = mana_ud_clock_ns(CLOCK_MONOTONIC);

	if (!rq->quiet_since_ns)
		rq->quiet_since_ns = now_ns;
	return now_ns - rq->quiet_since_ns > QUIET_NS || now_ns - rq->last_arrival_ns > LONG_AGO_NS;
}

static void read_for_poller(struct mana_ud_feed *feed)
{
	struct mana_ud_qp *ud = container_of(feed, struct mana_ud_qp, rq.feed);

	/*
	 * Read no more until the program has polled these completions, and had a chance to post
	 * their buffers again.
	 */
	if (mana_ud_completions_waiting(&ud->rq.completions))
		return;
	if (!read_batch(ud) && has_fallen_quiet(&ud->rq))
		hand_to_watcher(feed);
}

static void became_readable(struct mana_ud_watch *watch)
{
	struct mana_ud_qp *ud = container_of(watch, struct mana_ud_qp, rq.watch);
	struct mana_cq *cq = mana_recv_cq(&ud->base);

	mana_ud_lock_receiver(ud);
	if (ud->rq.listening) {
		/* Add the feed before looking at the arm; see mana_req_notify_cq(). */
		mana_ud_add_feed(cq, &ud->rq.feed);
		if (mana_cq_is_armed(cq)) {
			read_batch(ud);
			hand_to_watcher(&ud->rq.feed);
		}
	}
	mana_ud_unlock_receiver(ud);
}

int mana_ud_start_reading(struct mana_ud_qp *ud)
{
	struct mana_ud_rq *rq = &ud->rq;
	int err;

	rq->feed.fetch = read_for_poller;
	rq->feed.armed = hand_to_watcher;
	rq->watch.readable = became_readable;
	err = mana_ud_socket_listen(&ud->socket);
	if (!err)
		err = mana_ud_watch_start(ud->watcher, &rq->watch, ud->socket.fd);
	if (err)
		mana_ud_socket_ignore(&ud->socket);
	rq->listening = !err;
	return err;
}

void mana_ud_stop_reading(struct mana_ud_qp *ud)
{
	if (!ud->rq.listening)
		return;
	ud->rq.listening = false;
	mana_ud_remove_feed(mana_recv_cq(&ud->base), &ud->rq.feed);
	notice_if_lost(ud);
	mana_ud_watch_stop(ud->watcher, &ud->rq.watch);
	mana_ud_socket_ignore(&ud->socket);
}

/* Sends never wait, so only receives are left to flush. The caller runs the deferred work. */
void mana_ud_enter_error(struct mana_ud_qp *ud)
{
	if (atomic_exchange(&ud->base.state, IBV_QPS_ERR) == IBV_QPS_ERR)
		return;
	mana_ud_stop_reading(ud);
	mana_ud_rq_flush(ud);
	if (mana_ud_ibv(ud)->srq)
		mana_defer(ud->base.ctx, &ud->report_last_wqe);
}
