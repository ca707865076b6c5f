// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Who reads a socket, and when.
 *
 * If every poll read it, an empty poll would cost microseconds. If a thread always did, latency
 * would treble. So an idle socket is left to the watcher, which makes it a *feed* of its CQ when a
 * datagram arrives. Pollers then read it, and hand it back once it has been quiet for a while. The
 * watcher visits each feed every millisecond, and reads it too, as the program may not be polling.
 *
 * While the CQ is armed nobody may be polling, and only the datagram can tell whether it deserves
 * an event. The watcher then keeps the socket.
 */
#include "soft/ud/ud.h"

#include <sys/epoll.h>

/* Several round trips, so that the pollers keep the socket through an exchange of messages. */
#define QUIET_NS 200000
/* Nor do they lose it because the program computes for a moment. */
#define UNPOLLED_QUIET_NS 20000000
/* Bounds the time that a flood can take from the CQ's other work. */
#define MOST_READ_AT_ONCE 256
/* How long the watcher lets datagrams wait for a receive to be posted. */
#define MOST_VISITS_WITHOUT_ROOM (1000 / MANA_UD_VISIT_PERIOD_MS)

static void take(struct mana_ud_qp *ud, struct mana_ud_datagram *datagram)
{
	const struct mana_ud_path *path = &datagram->path;
	struct mana_ud_header header;

	if (!mana_ud_header_parse(&header, datagram->buffer + MANA_UD_HEADROOM_BYTES,
				  datagram->bytes) ||
	    header.dest_qpn != mana_ud_ibv(ud)->qp_num) {
		mana_ud_drop(ud, MANA_UD_DROP_FOREIGN, path, "its header does not name this QP");
		return;
	}
	mana_ud_note_heard(&path->source);
	if (header.flags == MANA_UD_PONG)
		return;
	if (header.qkey != ud->qkey)
		mana_ud_drop(ud, MANA_UD_DROP_QKEY, path, "it has the wrong Q_Key");
	else if (!mana_ud_port_has_gid(ud, &path->dest))
		mana_ud_drop(ud, MANA_UD_DROP_ADDRESS, path, "that is no GID of the QP's port");
	else if (header.payload_bytes > mana_ud_mtu_bytes(ud))
		mana_ud_drop(ud, MANA_UD_DROP_TOO_LONG, path, "it is longer than the port's MTU");
	else if (header.flags == MANA_UD_PING)
		mana_ud_answer_ping(ud, path, &header);
	else if (!mana_ud_rq_deliver(ud, datagram, &header))
		mana_ud_enter_error(ud);
}

/*
 * Reads until @wanted completions are waiting, and returns false if nothing came. It stops when the
 * receives run out, as the program may be about to post others. If there are none to begin with,
 * the datagrams are dropped as an adapter would drop them.
 */
static bool read_socket(struct mana_ud_qp *ud, uint32_t wanted)
{
	struct mana_ud_datagram *datagrams = ud->rq.datagrams;
	uint32_t room = mana_ud_rq_room(ud), total = 0, waiting;
	bool dropping = !room;

	while (total < MOST_READ_AT_ONCE && ud->rq.listening && (room || dropping) &&
	       (waiting = mana_ud_completions_waiting(&ud->rq.completions)) < wanted) {
		uint32_t asked =
			MIN(room ? MIN(room, wanted - waiting) : UINT32_MAX, MANA_UD_BATCH);
		uint32_t count = mana_ud_socket_receive(&ud->socket, datagrams, asked);

		if (count)
			ud->rq.last_arrival_ns = mana_ud_now_ns();
		for (uint32_t i = 0; i < count && ud->rq.listening; i++)
			take(ud, &datagrams[i]);
		total += count;
		if (count < asked)
			break;
		room = mana_ud_rq_room(ud);
	}
	return total;
}

static void set_feed(struct mana_ud_qp *ud, bool is_feed)
{
	struct mana_ud_feeds *feeds = ud->rq.feeds;

	if (ud->rq.is_feed == is_feed)
		return;
	if (is_feed)
		TAILQ_INSERT_TAIL(&feeds->qps, ud, rq.feed_link);
	else
		TAILQ_REMOVE(&feeds->qps, ud, rq.feed_link);
	ud->rq.is_feed = is_feed;
	ud->rq.visits_without_room = 0;
	mana_cq_flag(ud->rq.completions.cq, MANA_CQ_FEEDS, !TAILQ_EMPTY(&feeds->qps));
}

/* After an EPOLL_CTL_ADD or _MOD, the watcher visits the QP once when its socket is readable. */
static int watch(struct mana_ud_qp *ud, int operation)
{
	struct epoll_event event = { .events = EPOLLIN | EPOLLONESHOT, .data.ptr = ud };

	return epoll_ctl(ud->shared->epoll_fd, operation, ud->socket.fd, &event) ? errno : 0;
}

static void hand_to_watcher(struct mana_ud_qp *ud)
{
	set_feed(ud, false);
	if (ud->rq.listening)
		watch(ud, EPOLL_CTL_MOD);
}

static bool has_fallen_quiet(struct mana_ud_rq *rq)
{
	uint64_t now_ns = mana_ud_now_ns();

	if (rq->quiet_since_ns <= rq->last_arrival_ns)
		rq->quiet_since_ns = now_ns;
	return now_ns - rq->quiet_since_ns > QUIET_NS;
}

/* Returns how many completions the QP now has for a poller that wants @wanted. */
static uint32_t read_for_poller(struct mana_ud_qp *ud, uint32_t wanted)
{
	struct mana_ud_rq *rq = &ud->rq;
	uint32_t waiting = mana_ud_completions_waiting(&rq->completions);

	rq->visits_without_room = 0;
	/* Drop nothing until the program has had a chance to post those buffers again. */
	if (waiting >= wanted || (waiting && !mana_ud_rq_room(ud)))
		return waiting;
	if (!read_socket(ud, wanted) && has_fallen_quiet(rq))
		hand_to_watcher(ud);
	return mana_ud_completions_waiting(&rq->completions);
}

/* To return fewer than @count is to call the CQ empty, so until then we try every feed. */
void mana_ud_feeds_fetch(struct mana_cq *cq, int count)
{
	struct mana_ud_feeds *feeds = &to_soft_cq(cq)->feeds;
	struct mana_ud_qp *ud, *last;

	pthread_mutex_lock(&feeds->lock);
	last = TAILQ_LAST(&feeds->qps, mana_ud_feed_list);
	for (ud = NULL; ud != last && count > 0;) {
		ud = TAILQ_FIRST(&feeds->qps);
		TAILQ_REMOVE(&feeds->qps, ud, rq.feed_link);
		TAILQ_INSERT_TAIL(&feeds->qps, ud, rq.feed_link);
		count -= read_for_poller(ud, count);
	}
	pthread_mutex_unlock(&feeds->lock);
}

void mana_ud_feeds_armed(struct mana_cq *cq)
{
	struct mana_ud_feeds *feeds = &to_soft_cq(cq)->feeds;

	pthread_mutex_lock(&feeds->lock);
	while (!TAILQ_EMPTY(&feeds->qps))
		hand_to_watcher(TAILQ_FIRST(&feeds->qps));
	pthread_mutex_unlock(&feeds->lock);
}

/*
 * We add a feed and then look at the arm, and arming does the reverse. The CQ's source lock guards
 * both marks, so one of us hands the socket back.
 */
static void read_for_watcher(struct mana_ud_qp *ud)
{
	bool armed = mana_cq_is_armed(ud->rq.completions.cq);

	if (mana_ud_rq_room(ud))
		ud->rq.visits_without_room = 0;
	else if (!armed && ++ud->rq.visits_without_room < MOST_VISITS_WITHOUT_ROOM)
		return;
	read_socket(ud, UINT32_MAX);
	if (armed || mana_ud_now_ns() - ud->rq.last_arrival_ns > UNPOLLED_QUIET_NS)
		hand_to_watcher(ud);
}

/* The watcher's turn. Returns whether the QP is a feed, and so needs another visit. */
bool mana_ud_visit(struct mana_ud_qp *ud, bool readable)
{
	struct mana_ud_rq *rq = &ud->rq;
	bool is_feed;

	mana_ud_lock_receiver(ud);
	if (readable && rq->listening)
		set_feed(ud, true);
	if (rq->is_feed)
		read_for_watcher(ud);
	if (rq->listening)
		mana_ud_count_overflow(ud);
	is_feed = rq->is_feed;
	mana_ud_unlock_receiver(ud);
	return is_feed;
}

int mana_ud_start_reading(struct mana_ud_qp *ud)
{
	int err = mana_ud_socket_listen(&ud->socket);

	if (!err)
		err = watch(ud, EPOLL_CTL_ADD);
	if (err)
		mana_ud_socket_ignore(&ud->socket);
	ud->rq.listening = !err;
	ud->rq.gid_trusted_until_ns = 0;
	return err;
}

void mana_ud_stop_reading(struct mana_ud_qp *ud)
{
	if (!ud->rq.listening)
		return;
	ud->rq.listening = false;
	set_feed(ud, false);
	mana_ud_count_overflow(ud);
	watch(ud, EPOLL_CTL_DEL);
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
