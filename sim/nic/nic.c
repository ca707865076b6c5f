// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The adapter as a whole: its tables and timers, and whose turn it is to send. */
#include "sim/nic/internal.h"

/* Packets that a queue may send before the next one has its turn. */
enum {
	TURN_PACKETS = 32
};

void nic_init(struct nic *nic, const struct nic_config *config)
{
	nic->ops = *config->ops;
	nic->ctx = config->ctx;
	nic->features = config->features;
	nic->random = config->seed;
	nic->next_timer = NIC_NEVER;
	nic->remove_at = NIC_NEVER;
	TAILQ_INIT(&nic->ready);
	LIST_INIT(&nic->timers);
	for (int lane = 0; lane < NIC_LANES; lane++) {
		TAILQ_INIT(&nic->delay[lane].waiting);
		TAILQ_INIT(&nic->delay[lane].free);
	}
}

uint32_t nic_features(const struct nic *nic)
{
	uint32_t features = nic->features;

	if (nic_is(nic, NIC_NO_ERROR_CQES))
		features &= ~NIC_FEATURE_ERROR_CQES;
	if (nic_is(nic, NIC_NO_EXTENDED_WQES))
		features &= ~NIC_FEATURE_EXTENDED_WQES;
	return features;
}

void nic_enable_error_cqes(struct nic *nic, bool enable)
{
	nic->error_cqes = enable;
}

void nic_report(struct nic *nic, enum nic_driver_error error, uint32_t id, const char *detail)
{
	nic_count(nic, NIC_STAT_DRIVER_ERRORS);
	nic->stats.driver_errors[error]++;
	if (nic->ops.driver_error)
		nic->ops.driver_error(nic->ctx, error, id, detail);
}

void nic_table_add(struct nic_table *table, struct nic_entry *entry)
{
	struct nic_entry **bucket = &table->buckets[nic_table_bucket(entry->id)];

	entry->next = *bucket;
	*bucket = entry;
}

void nic_table_remove(struct nic_table *table, struct nic_entry *entry)
{
	struct nic_entry **link = &table->buckets[nic_table_bucket(entry->id)];

	while (*link != entry)
		link = &(*link)->next;
	*link = entry->next;
}

int nic_id_get(const struct nic *nic, struct nic_id_pool *pool, uint32_t *id)
{
	uint32_t start = nic_is(nic, NIC_REUSE_IDS) ? 0 : pool->next;

	for (uint32_t tried = 0; tried < pool->count; tried++) {
		uint32_t index = (start + tried) % pool->count;
		uint64_t bit = 1ULL << index % 64;

		if (pool->used[index / 64] & bit)
			continue;
		pool->used[index / 64] |= bit;
		pool->next = index + 1;
		*id = pool->first + index;
		return 0;
	}
	return ENOMEM;
}

void nic_id_put(struct nic_id_pool *pool, uint32_t id)
{
	uint32_t index = id - pool->first;

	pool->used[index / 64] &= ~(1ULL << index % 64);
}

uint64_t nic_now(struct nic *nic)
{
	if (nic->now == NIC_NEVER)
		nic->now = nic->ops.now(nic->ctx);
	return nic->now;
}

/*
 * Stopping or postponing a timer only changes the QP's deadline. The list is put right when
 * next_timer comes, so a busy QP costs one visit per timeout and none per packet.
 */
void nic_timer_start(struct nic *nic, struct nic_qp *qp, uint64_t delay_ns)
{
	qp->deadline = nic_now(nic) + delay_ns;
	nic->next_timer = MIN(nic->next_timer, qp->deadline);
	if (!qp->timer_listed)
		LIST_INSERT_HEAD(&nic->timers, qp, timer_link);
	qp->timer_listed = true;
}

void nic_timer_remove(struct nic_qp *qp)
{
	if (qp->timer_listed)
		LIST_REMOVE(qp, timer_link);
	qp->timer_listed = false;
	qp->deadline = NIC_NEVER;
}

static unsigned int serve_timers(struct nic *nic)
{
	struct nic_qp *qp, *next;
	unsigned int flags = 0;

	if (nic->next_timer == NIC_NEVER || nic_now(nic) < nic->next_timer)
		return 0;
	nic->next_timer = NIC_NEVER;
	for (qp = LIST_FIRST(&nic->timers); qp; qp = next) {
		next = LIST_NEXT(qp, timer_link);
		if (qp->deadline <= nic_now(nic)) {
			qp->deadline = NIC_NEVER;
			nic_timer_expired(nic, qp);
			flags = NIC_RUN_WORKED;
		}
		if (qp->deadline == NIC_NEVER)
			nic_timer_remove(qp);
		nic->next_timer = MIN(nic->next_timer, qp->deadline);
	}
	return flags;
}

void nic_schedule(struct nic *nic, struct nic_wq *wq)
{
	if (wq->ready)
		return;
	TAILQ_INSERT_TAIL(&nic->ready, wq, ready_link);
	nic->blocked = false;
	wq->ready = true;
}

void nic_unschedule(struct nic *nic, struct nic_wq *wq)
{
	if (wq->ready)
		TAILQ_REMOVE(&nic->ready, wq, ready_link);
	wq->ready = false;
}

static enum turn serve(struct nic *nic, struct nic_wq *wq, unsigned int *budget)
{
	struct nic_qp *qp = wq->qp;

	if (!qp)
		return nic_serve_eth(nic, (struct nic_eth_wq *)wq, budget);
	if (wq->kind == NIC_RESPONDER_SQ)
		return nic_serve_reads(nic, qp, budget);
	if (qp->state != NIC_QP_RTS)
		return TURN_IDLE;
	if (wq->kind == NIC_MMQ)
		return nic_serve_mmq(nic, qp, budget);
	if (qp->type == NIC_QP_RC || qp->type == NIC_QP_UC)
		return nic_serve_sq(nic, qp, budget);
	return nic_serve_ud(nic, qp, budget);
}

/* Goes round the ready queues until they are idle, or a whole round of them has been blocked. */
static unsigned int serve_queues(struct nic *nic, unsigned int budget)
{
	struct nic_wq *wq, *first_blocked = NULL;
	unsigned int flags = 0;

	while ((wq = TAILQ_FIRST(&nic->ready)) && !nic->removed) {
		unsigned int granted = MIN(budget, TURN_PACKETS), left = granted;
		enum turn turn;

		nic->blocked = wq == first_blocked;
		if (nic->blocked)
			return flags | NIC_RUN_BLOCKED;
		if (!budget)
			return flags | NIC_RUN_MORE;
		nic_unschedule(nic, wq);
		turn = serve(nic, wq, &left);
		budget -= granted - left;
		if (turn != TURN_IDLE)
			nic_schedule(nic, wq);
		if (turn != TURN_BLOCKED || left != granted) {
			flags |= NIC_RUN_WORKED;
			first_blocked = NULL;
		} else if (!first_blocked) {
			first_blocked = wq;
		}
	}
	return flags;
}

unsigned int nic_run(struct nic *nic, unsigned int budget)
{
	unsigned int flags = 0;

	nic_forget_time(nic);
	if (nic->remove_at != NIC_NEVER && nic_now(nic) >= nic->remove_at)
		nic_remove(nic);
	if (nic->removed)
		return 0;
	for (int lane = 0; lane < NIC_LANES; lane++)
		if (nic->delay[lane].count)
			flags |= nic_release_packets(nic, lane);
	flags |= serve_timers(nic);
	return flags | serve_queues(nic, budget);
}

bool nic_has_work(const struct nic *nic)
{
	return !nic->removed && !nic->blocked && !TAILQ_EMPTY(&nic->ready);
}

uint64_t nic_deadline(const struct nic *nic)
{
	uint64_t deadline = MIN(nic->next_timer, nic->remove_at);

	if (nic->removed)
		return NIC_NEVER;
	for (int lane = 0; lane < NIC_LANES; lane++) {
		const struct nic_delay_line *line = &nic->delay[lane];

		if (line->count && !line->stalled)
			deadline = MIN(deadline, TAILQ_FIRST(&line->waiting)->due);
	}
	return deadline;
}

bool nic_removed(const struct nic *nic)
{
	return nic->removed;
}

void nic_remove(struct nic *nic)
{
	nic_release_cqes(nic);
	nic->removed = true;
}
