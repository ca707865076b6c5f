// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The verbs double. Its ibv_*() functions take the place of libibverbs' in the test program. */
#include "double.h"

#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

struct fake_device fake;
struct delivered delivered;
struct ibv_drain_attr attr;

/* The lock of the whole device, for the tests that have a polling thread. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void add_wc(struct ibv_cq *ibv_cq, uint32_t qp_num, uint64_t id, enum ibv_wc_status status)
{
	struct fake_cq *cq = (struct fake_cq *)ibv_cq;

	assert_true(cq->added - cq->taken < (unsigned int)ibv_cq->cqe);
	/* The opcode of an error completion is undefined, so make it useless. */
	cq->entries[cq->added++ % CQ_DEPTH] = (struct ibv_wc){
		.wr_id = id, .status = status, .qp_num = qp_num, .opcode = IBV_WC_BIND_MW
	};
}

static void complete(struct fake_queue *queue, enum ibv_wc_status status)
{
	add_wc(queue == &fake.sq ? fake.qp.send_cq : fake.qp.recv_cq, OUR_QP_NUM,
	       queue->ids[queue->completed++ % DEPTH], status);
}

void fake_complete(struct fake_queue *queue)
{
	complete(queue, IBV_WC_SUCCESS);
}

void fake_complete_other(struct ibv_cq *cq, unsigned int count)
{
	while (count--)
		add_wc(cq, OTHER_QP_NUM, FIRST_OTHER + fake.others_completed++, IBV_WC_SUCCESS);
}

void fake_raise(enum ibv_event_type type, struct ibv_qp *qp)
{
	struct ibv_async_event event = { .event_type = type, .element.qp = qp };

	assert_int_equal(write(fake.event_writer, &event, sizeof(event)), sizeof(event));
}

static void flush(void)
{
	if (fake.state != IBV_QPS_ERR || fake.stalled)
		return;
	while (fake.sq.completed < fake.sq.flushable)
		complete(&fake.sq, IBV_WC_WR_FLUSH_ERR);
	while (fake.rq.completed < fake.rq.flushable)
		complete(&fake.rq, IBV_WC_WR_FLUSH_ERR);
	if (fake.qp.srq && !fake.last_wqe_raised)
		fake_raise(IBV_EVENT_QP_LAST_WQE_REACHED, &fake.qp);
	fake.last_wqe_raised = true;
}

static int poll_cq(struct ibv_cq *ibv_cq, int room, struct ibv_wc *wc)
{
	struct fake_cq *cq = (struct fake_cq *)ibv_cq;
	int count = 0;

	if (fake.poll_fails)
		return -1;
	pthread_mutex_lock(&lock);
	fake.polls++;
	if (fake.other_qp_floods && ibv_cq == fake.qp.recv_cq)
		while (cq->added - cq->taken < CQ_DEPTH / 2)
			fake_complete_other(ibv_cq, 1);
	while (count < room && cq->taken < cq->added)
		wc[count++] = cq->entries[cq->taken++ % CQ_DEPTH];
	/* The device works just after a poll, so an empty poll proves as little as it can. */
	flush();
	pthread_mutex_unlock(&lock);
	return count;
}

static int enqueue(struct fake_queue *queue, uint64_t id)
{
	bool late = fake.state == IBV_QPS_ERR;

	queue->late_posts += late;
	if (late && fake.late_post == LATE_REFUSED)
		return EINVAL;
	if (queue->posted - queue->completed == queue->depth) {
		errno = ENOMEM;
		return fake.full_result;
	}
	queue->markers += ibv_drain_is_marker(&(struct ibv_wc){ .wr_id = id });
	queue->ids[queue->posted++ % DEPTH] = id;
	if (!late || fake.late_post == LATE_FLUSHED ||
	    (fake.late_post == LATE_FLUSHED_BY_MODIFY && queue == &fake.sq))
		queue->flushable = queue->posted;
	return 0;
}

static int post_send(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr)
{
	int result = EINVAL;

	pthread_mutex_lock(&lock);
	fake.last_send = *wr;
	if (fake.state >= IBV_QPS_RTS)
		result = enqueue(&fake.sq, wr->wr_id);
	pthread_mutex_unlock(&lock);
	return result;
}

static int post_recv(struct ibv_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
	int result = EINVAL;

	pthread_mutex_lock(&lock);
	if (fake.state != IBV_QPS_RESET && !qp->srq)
		result = enqueue(&fake.rq, wr->wr_id);
	pthread_mutex_unlock(&lock);
	return result;
}

void fake_load(unsigned int sends, unsigned int recvs)
{
	while (sends--)
		assert_int_equal(enqueue(&fake.sq, FIRST_SEND + fake.sq.posted), 0);
	while (recvs--)
		assert_int_equal(enqueue(&fake.rq, FIRST_RECV + fake.rq.posted), 0);
}

void fake_set_state(enum ibv_qp_state state)
{
	fake.state = fake.qp.state = state;
}

int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *change, int mask)
{
	/* Providers that send their commands by write() have a cancellation point here. */
	pthread_testcancel();
	if (fake.modify_result)
		return fake.modify_result;
	if (fake.state == IBV_QPS_RESET || mask != IBV_QP_STATE)
		return EINVAL;
	pthread_mutex_lock(&lock);
	fake_set_state(change->qp_state);
	if (fake.late_post == LATE_FLUSHED_BY_MODIFY)
		fake.rq.flushable = fake.rq.posted;
	pthread_mutex_unlock(&lock);
	return 0;
}

int ibv_query_qp(struct ibv_qp *qp, struct ibv_qp_attr *out, int mask,
		 struct ibv_qp_init_attr *init)
{
	if (fake.cannot_query)
		return EOPNOTSUPP;
	if (fake.queries_until_err && !--fake.queries_until_err)
		fake_set_state(IBV_QPS_ERR);
	*out = (struct ibv_qp_attr){
		.qp_state = fake.state,
		.cap = { .max_send_wr = fake.sq.depth, .max_recv_wr = fake.rq.depth },
		.port_num = 1,
		.qkey = 0x1234,
	};
	return 0;
}

int ibv_query_srq(struct ibv_srq *srq, struct ibv_srq_attr *out)
{
	*out = (struct ibv_srq_attr){ .max_wr = fake.srq_wrs };
	return 0;
}

/* The parentheses keep the header's macro of this name away. */
int(ibv_query_port)(struct ibv_context *context, uint8_t port, struct _compat_ibv_port_attr *out)
{
	((struct ibv_port_attr *)out)->gid_tbl_len = 4;
	return 0;
}

int ibv_query_gid(struct ibv_context *context, uint8_t port, int index, union ibv_gid *gid)
{
	*gid = (union ibv_gid){ .raw[15] = index };
	return 0;
}

struct ibv_ah *ibv_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *route)
{
	static struct ibv_ah ah;

	if (route->grh.sgid_index != fake.usable_gid)
		return NULL;
	fake.address_handles++;
	return &ah;
}

int ibv_destroy_ah(struct ibv_ah *ah)
{
	fake.address_handles--;
	return 0;
}

int ibv_get_async_event(struct ibv_context *context, struct ibv_async_event *event)
{
	if (read(context->async_fd, event, sizeof(*event)) != sizeof(*event))
		return -1;
	fake.events_unacknowledged++;
	return 0;
}

void ibv_ack_async_event(struct ibv_async_event *event)
{
	fake.events_unacknowledged--;
	if (event->element.qp)
		event->element.qp->events_completed++;
}

static void on_wc(const struct ibv_wc *wc, void *context)
{
	struct delivered *log = context;

	if (wc->qp_num == OTHER_QP_NUM)
		assert_int_equal(wc->wr_id, FIRST_OTHER + log->others++);
	else if (wc->wr_id < FIRST_RECV)
		assert_int_equal(wc->wr_id, FIRST_SEND + log->sends++);
	else
		assert_int_equal(wc->wr_id, FIRST_RECV + log->recvs++);
}

static void on_async_event(const struct ibv_async_event *event, void *context)
{
	struct delivered *log = context;

	assert_int_equal(fake.events_unacknowledged, 1);
	log->events[log->event_count++] = *event;
}

void expect_delivered(unsigned int sends, unsigned int recvs)
{
	assert_int_equal(delivered.sends, sends);
	assert_int_equal(delivered.recvs, recvs);
}

int fake_setup(void **state)
{
	struct ibv_cq cq = { .context = &fake.context, .cqe = CQ_DEPTH };
	int events[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, events))
		return -1;
	fake = (struct fake_device){
		.context.async_fd = events[0],
		.context.ops = { .poll_cq = poll_cq,
				 .post_send = post_send,
				 .post_recv = post_recv },
		.qp = { .context = &fake.context,
			.pd = &fake.pd,
			.send_cq = &fake.send_cq.cq,
			.recv_cq = &fake.recv_cq.cq,
			.qp_num = OUR_QP_NUM,
			.qp_type = IBV_QPT_RC,
			.mutex = PTHREAD_MUTEX_INITIALIZER },
		.send_cq.cq = cq,
		.recv_cq.cq = cq,
		.sq.depth = DEPTH,
		.rq.depth = DEPTH,
		.event_writer = events[1],
		.full_result = ENOMEM,
	};
	fake_set_state(IBV_QPS_RTS);
	delivered = (struct delivered){};
	attr = (struct ibv_drain_attr){ .on_wc = on_wc,
					.on_async_event = on_async_event,
					.context = &delivered };
	return 0;
}

int fake_teardown(void **state)
{
	close(fake.context.async_fd);
	close(fake.event_writer);
	return fake.events_unacknowledged || fake.address_handles ? -1 : 0;
}
