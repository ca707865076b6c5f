// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Keeps the context's status page, for mana-top.
 *
 * The context's thread fills it in from what the queues hold anyway. It takes none of the
 * datapath's locks, so posts and polls pay nothing, and a thread that hangs with one hides nothing.
 * The figures of a busy queue may therefore disagree a little with each other.
 *
 * The page is written and not mapped. So it grows with no allocation, and nobody can crash us by
 * cutting it short. Only that thread writes, as it has SIGXFSZ blocked.
 */
#include "mana.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/memlock.h"
#include "hw/vendor_err.h"
#include "qp/data/stage.h"
#include "raw/raw.h"
#include "soft/srq/srq.h"
#include "soft/ud/ud.h"

/* Just under the error scan's period. Many QPs stretch it, up to just under a second. */
#define SHORTEST_PERIOD_MS 200
#define LONGEST_PERIOD_MS 900
#define QPS_PER_MS 10

#define QPS_PER_WRITE 32

/* Reads a word that another thread may be changing under its own lock. Any recent value will do. */
__attribute__((no_sanitize("thread"))) static uint32_t peek(const volatile uint32_t *word)
{
	return *word;
}

/* For how long a queue has had work, while its @progress has stood still. */
static uint32_t stalled_ms(struct mana_stall *stall, bool has_work, uint32_t progress,
			   uint64_t now_ms)
{
	if (!has_work || !stall->has_work || progress != stall->progress)
		*stall = (struct mana_stall){ has_work, progress, now_ms };
	return MIN(now_ms - stall->since_ms, UINT32_MAX);
}

static void describe_cq(struct mana_cq *cq, struct status_header *header)
{
	struct mana_cq_ring *ring;
	bool has_unread = false;
	uint32_t heads = 0, ms;

	header->pinned_bytes += cq->ethernet.buf.size_bytes;
	FOR_EACH_CQ_RING(ring, cq) {
		header->pinned_bytes += ring->kernel.buf.size_bytes;
		if (ring->for_handler || cq->visible)
			continue;
		has_unread |= !mana_cq_ring_is_empty(ring);
		heads += mana_cq_ring_head(ring);
	}
	ms = stalled_ms(&cq->stall, has_unread, heads, header->refreshed_ms);
	header->unpolled_ms = MAX(header->unpolled_ms, ms);
}

static bool any_is_signalled(const struct mana_sq *sq, uint32_t first, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++)
		if (peek(&mana_send_record(sq, first + i)->op) & GDMA_OP_SIGNALED)
			return true;
	return false;
}

/* How far @head is beyond @tail, which was read first and may have moved on since. */
static uint32_t backlog(uint32_t tail, uint32_t head, uint32_t depth)
{
	return MIN(head - tail, depth);
}

/* The device's own flush code is no failure, as it also follows a move to ERR. */
static void describe_failure(struct mana_rc_qp *qp, struct status_qp *entry)
{
	uint32_t polled_err = load_relaxed(&qp->failure) & ~MANA_FAILURE_UNREPORTED;
	uint32_t vendor_err = polled_err ?: qp->scanned_err;

	if (!vendor_err || mana_vendor_err_status(vendor_err) == IBV_WC_WR_FLUSH_ERR)
		return;
	entry->vendor_err = vendor_err;
	entry->error_status = mana_vendor_err_status(vendor_err);
}

static void describe_rc(struct mana_rc_qp *qp, struct status_qp *entry, uint64_t now_ms)
{
	uint32_t retired = load_acquire(&qp->sq.progress->retired);
	uint32_t received = load_acquire(&qp->rq.retired);
	uint32_t sends = backlog(retired, mana_sq_posted(&qp->sq), entry->send_depth);
	const struct mana_stall *cq_stall = &mana_send_cq(&qp->base)->stall;
	bool signalled = any_is_signalled(&qp->sq, retired, sends);

	memcpy(entry->peer_gid, &qp->base.attr.ah_attr.grh.dgid, sizeof(entry->peer_gid));
	entry->peer_qp_num = qp->base.attr.dest_qp_num;
	describe_failure(qp, entry);

	entry->sends_outstanding = sends;
	if (mana_qp_is_staged(qp) && !mana_qp_is_stopped(qp))
		entry->sends_staged = backlog(peek(&qp->sq.stage->fed), retired + sends, sends);
	entry->waiting_ms = stalled_ms(&qp->base.stall, signalled || sends == entry->send_depth,
				       retired, now_ms);
	if (signalled)
		entry->flags |= STATUS_QP_SIGNALLED;
	if (cq_stall->since_ms != now_ms)
		entry->flags |= STATUS_QP_UNPOLLED;
	entry->receives_posted =
		backlog(received, load_acquire(&qp->rq.posted), qp->base.cap.max_recv_wr);
}

static void describe_ud(struct mana_ud_qp *ud, struct status_qp *entry, uint64_t now_ms)
{
	struct mana_ud_counters *counters = &ud->counters;
	uint32_t polled = load_acquire(&ud->sq.completions.polled);
	uint32_t received = load_acquire(&ud->rq.completions.polled);
	uint32_t sends =
		backlog(polled, load_acquire(&ud->sq.completions.added), entry->send_depth);

	/* A send is over when its post returns, and only its completion is left. */
	entry->sends_outstanding = sends;
	entry->waiting_ms = stalled_ms(&ud->base.stall, sends, polled, now_ms);
	entry->flags = sends ? STATUS_QP_SIGNALLED | STATUS_QP_UNPOLLED : 0;
	entry->receives_posted =
		backlog(received, load_acquire(&ud->rq.posted), ud->base.cap.max_recv_wr);

	entry->ud.sent = load_relaxed(&counters->sent);
	entry->ud.sent_bytes = load_relaxed(&counters->sent_bytes);
	entry->ud.received = load_relaxed(&counters->received);
	entry->ud.received_bytes = load_relaxed(&counters->received_bytes);
	static_assert((int)STATUS_DROP_CAUSES == MANA_UD_DROP_CAUSES, "the two lists are alike");
	for (int cause = 0; cause < STATUS_DROP_CAUSES; cause++)
		entry->ud.drops[cause] = load_relaxed(&counters->dropped[cause]);
}

static void describe_srq(struct mana_qp *qp, struct status_qp *entry)
{
	const struct mana_srq *srq = to_srq(qp->ibv.srq);
	const struct mana_srq_member *member;

	entry->flags |= STATUS_QP_ON_SRQ;
	entry->receives_posted = peek(&srq->available);
	if (!mana_qp_is_rc_or_uc(qp))
		return;
	member = mana_srq_member(to_rc_qp(&qp->ibv));
	entry->srq_held = peek(&member->held_count);
	entry->srq_buffers = member->depth;
	entry->srq_buffer_bytes = srq->wr_bytes;
}

static struct status_qp describe_qp(struct mana_qp *qp, uint64_t now_ms)
{
	struct status_qp entry = {
		.qp_num = qp->ibv.qp_num,
		.type = qp->ibv.qp_type,
		.state = load_relaxed(&qp->state),
		.port = qp->attr.port_num,
		.send_depth = qp->cap.max_send_wr,
	};

	if (mana_qp_is_rc_or_uc(qp))
		describe_rc(to_rc_qp(&qp->ibv), &entry, now_ms);
	else if (qp->ibv.qp_type == IBV_QPT_UD)
		describe_ud(to_ud(qp), &entry, now_ms);
	if (qp->ibv.srq)
		describe_srq(qp, &entry);
	return entry;
}

static size_t pinned_by(struct mana_qp *qp)
{
	if (mana_qp_is_raw(qp))
		return to_raw_qp(qp)->ring.size_bytes;
	return mana_qp_is_rc_or_uc(qp) ? to_rc_qp(&qp->ibv)->rings.size_bytes : 0;
}

/* An RSS QP has no CQ. */
static bool is_hidden(struct mana_qp *qp)
{
	return !mana_qp_is_raw(qp) && mana_send_cq(qp)->visible;
}

static void append(int fd, struct status_header *header, const struct status_qp *entries,
		   uint32_t count)
{
	ssize_t bytes = count * sizeof(*entries);

	if (header->qp_count + count <= STATUS_MAX_QPS &&
	    pwrite(fd, entries, bytes, status_qp_offset(header->qp_count)) == bytes)
		header->qp_count += count;
	else
		header->flags |= STATUS_INCOMPLETE;
}

static void describe_qps(struct mana_context *ctx, struct status_header *header)
{
	struct status_qp entries[QPS_PER_WRITE];
	struct mana_qp *qp;
	uint32_t count = 0;

	LIST_FOREACH(qp, &ctx->all_qps, link) {
		header->pinned_bytes += pinned_by(qp);
		if (!is_hidden(qp))
			entries[count++] = describe_qp(qp, header->refreshed_ms);
		if (count == QPS_PER_WRITE || (count && !LIST_NEXT(qp, link))) {
			append(ctx->status.fd, header, entries, count);
			count = 0;
		}
	}
}

static void describe_context(struct mana_context *ctx, struct status_header *header)
{
	const struct mana_soft_context *soft = to_soft(ctx);
	const struct mana_srq *srq;

	header->flags = ctx->device_gone ? STATUS_DEVICE_REMOVED : 0;
	header->pinned_bytes = load_relaxed(&ctx->mr_pinned_bytes);
	header->memlock_bytes = mana_memlock_limit_bytes();
	header->failed_wakeups = MIN(soft->wakers.failures, UINT32_MAX);
	header->owed_wakeups = soft->wakers.owed_count;
	header->srq_discarded = 0;
	LIST_FOREACH(srq, &soft->srqs.all, link)
		header->srq_discarded += srq->discarded_total;
}

/* A page that cannot be written only grows old, which mana-top shows. */
static bool write_header(int fd, struct status_header *header)
{
	header->sequence++;
	return pwrite(fd, header, sizeof(*header), 0) == sizeof(*header);
}

void mana_status_refresh(struct mana_context *ctx)
{
	struct status_header *header = &ctx->status.header;
	uint64_t now_ms = status_now_ms();
	struct mana_cq *cq;

	if (ctx->status.fd < 0 || now_ms < ctx->status.due_ms)
		return;
	write_header(ctx->status.fd, header);

	header->refreshed_ms = now_ms;
	header->qp_count = header->unpolled_ms = 0;
	describe_context(ctx, header);
	LIST_FOREACH(cq, &ctx->all_cqs, link)
		describe_cq(cq, header);
	describe_qps(ctx, header);

	write_header(ctx->status.fd, header);
	ctx->status.due_ms =
		now_ms + MIN(SHORTEST_PERIOD_MS + header->qp_count / QPS_PER_MS, LONGEST_PERIOD_MS);
}

void mana_status_open(struct mana_context *ctx)
{
	const struct ibv_device *device = to_ibv_context(ctx)->device;
	struct status_header *header = &ctx->status.header;
	char path[PATH_MAX];

	header->magic = STATUS_MAGIC;
	header->version = STATUS_VERSION;
	header->pid = getpid();
	header->memlock_bytes = STATUS_UNLIMITED;
	memcpy(header->device, device->name, sizeof(header->device) - 1);
	if (realpath(device->ibdev_path, path) && strlen(path) < sizeof(header->sysfs_path))
		memcpy(header->sysfs_path, path, strlen(path));

	ctx->status.fd = memfd_create(STATUS_MEMFD_NAME, MFD_CLOEXEC);
	if (ctx->status.fd < 0)
		verbs_log(to_ibv_context(ctx), VERBS_LOG_INFO,
			  "mana-top will not see this context: memfd_create: %s", strerror(errno));
}

void mana_status_close(struct mana_context *ctx)
{
	if (ctx->status.fd >= 0)
		close(ctx->status.fd);
}
