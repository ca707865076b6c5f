// SPDX-License-Identifier: GPL-2.0
/* QPs for the cases: making and connecting them, posting, and recording what completes. */
#include <net/ipv6.h>
#include <rdma/ib_cache.h>

#include "test.h"

#define DEFAULT_DEPTH 16
#define ALL_ACCESS (IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_WRITE)

struct logged_wr {
	struct ib_cqe cqe;
	struct wr_log *log;
	u32 number;
};

static void log_wc(struct ib_cq *cq, struct ib_wc *wc)
{
	struct wr_log *log = container_of(wc->wr_cqe, struct logged_wr, cqe)->log;

	if (log->handler_delay_us)
		udelay(log->handler_delay_us);
	log->wcs[log->completed & log->mask] = *wc;
	/* Pairs with log_has_wc(): the WC is whole before it counts. */
	smp_store_release(&log->completed, log->completed + 1);
}

static struct ib_cqe *log_wr(struct wr_log *log)
{
	struct logged_wr *wr = &log->wrs[log->posted & log->mask];

	*wr = (struct logged_wr){ .cqe.done = log_wc, .log = log, .number = log->posted++ };
	return &wr->cqe;
}

static void log_init(struct wr_log *log, u32 depth)
{
	/* The SQ and the MMQ may both be full, while earlier WCs wait to be taken. */
	u32 size = roundup_pow_of_two(4 * depth);

	log->mask = size - 1;
	log->wrs = test_alloc(size * sizeof(*log->wrs));
	log->wcs = test_alloc(size * sizeof(*log->wcs));
}

static bool log_has_wc(struct wr_log *log)
{
	if (!(current_polling & POLL_ASYNC) && log->completed == log->taken)
		ib_process_cq_direct(log->cq, 1);
	/* Pairs with log_wc(). */
	return smp_load_acquire(&log->completed) != log->taken;
}

bool log_is_idle(struct wr_log *log)
{
	return !log_has_wc(log);
}

const struct ib_wc *next_wc(struct wr_log *log)
{
	WAIT_FOR(log_has_wc(log));
	return &log->wcs[log->taken++ & log->mask];
}

u32 wc_number(const struct ib_wc *wc)
{
	return container_of(wc->wr_cqe, struct logged_wr, cqe)->number;
}

const struct ib_wc *expect_at(const char *file, int line, struct wr_log *log, u32 first, u32 count,
			      enum ib_wc_status status)
{
	const struct ib_wc *wc = NULL;

	for (u32 number = first; number < first + count; number++) {
		wc = next_wc(log);
		if (wc_number(wc) != number || wc->status != status || !wc->qp)
			test_fail(file, line, "WR %u gave '%s' (%#x), not WR %u '%s'",
				  wc_number(wc), ib_wc_status_msg(wc->status), wc->vendor_err,
				  number, ib_wc_status_msg(status));
	}
	return wc;
}

static void count_event(struct ib_cq *cq, void *context)
{
	atomic_inc(&((struct endpoint *)context)->events);
}

static void count_cq_error(struct ib_event *event, void *context)
{
	if (event->event == IB_EVENT_CQ_ERR)
		atomic_inc(&((struct endpoint *)context)->cq_errors);
}

static void free_cq(void *cq)
{
	if (current_polling == POLL_MANUAL)
		ib_destroy_cq(cq);
	else
		ib_free_cq(cq);
}

static struct ib_cq *cq_create(struct endpoint *e)
{
	struct ib_cq_init_attr attr = { .cqe = e->attr.cq_entries };
	struct ib_device *device = adapters[e->adapter];
	enum ib_poll_context context = IB_POLL_DIRECT;
	struct ib_cq *cq;

	if (current_polling & POLL_ASYNC)
		context = current_polling == POLL_SOFTIRQ ? IB_POLL_SOFTIRQ : IB_POLL_WORKQUEUE;

	if (current_polling == POLL_MANUAL)
		cq = CHECK_PTR(ib_create_cq(device, count_event, count_cq_error, e, &attr));
	else
		cq = CHECK_PTR(ib_alloc_cq_any(device, NULL, attr.cqe, context));
	test_defer(free_cq, cq);
	CHECK(cq->cqe >= attr.cqe);
	return cq;
}

static void free_buffers(void *data)
{
	struct endpoint *e = data;

	dma_free_coherent(adapters[e->adapter]->dma_device, 2 * BUFFER_BYTES, e->out, e->out_dma);
}

static void buffers_create(struct endpoint *e)
{
	e->out = dma_alloc_coherent(adapters[e->adapter]->dma_device, 2 * BUFFER_BYTES, &e->out_dma,
				    GFP_KERNEL);
	CHECK(e->out);
	test_defer(free_buffers, e);
	e->in = e->out + BUFFER_BYTES;
	e->in_dma = e->out_dma + BUFFER_BYTES;

	/* No byte is 0, and the period divides no packet or page. */
	for (u32 i = 0; i < BUFFER_BYTES; i++)
		e->out[i] = 1 + (i + 100 * e->adapter) % 251;
}

static void free_pd(void *pd)
{
	ib_dealloc_pd(pd);
}

static void free_mr(void *mr)
{
	ib_dereg_mr(mr);
}

struct ib_mr *mr_create(struct endpoint *e, u32 max_pages)
{
	struct ib_mr *mr = CHECK_PTR(ib_alloc_mr(e->pd, IB_MR_TYPE_MEM_REG, max_pages));

	test_defer(free_mr, mr);
	return mr;
}

struct ib_qp_init_attr endpoint_qp_attr(struct endpoint *e)
{
	return (struct ib_qp_init_attr){
		.qp_type = e->attr.type,
		.port_num = 1,
		.send_cq = e->send.cq,
		.recv_cq = e->recv.cq,
		.sq_sig_type = e->attr.signal_all ? IB_SIGNAL_ALL_WR : IB_SIGNAL_REQ_WR,
		.cap.max_send_wr = e->attr.depth,
		.cap.max_recv_wr = e->attr.depth,
		.cap.max_send_sge = e->attr.sges,
		.cap.max_recv_sge = min_t(u32, e->attr.sges, e->pd->device->attrs.max_recv_sge),
	};
}

void endpoint_destroy_qp(struct endpoint *e)
{
	if (e->qp)
		ib_destroy_qp(e->qp);
	e->qp = NULL;
}

static void free_qp(void *data)
{
	struct endpoint *e = data;

	/* A shared CQ outlives our logs, so no handler may still be running. */
	if (e->qp && e->attr.share_cqs)
		ib_drain_qp(e->qp);
	endpoint_destroy_qp(e);
}

struct endpoint *endpoint_create(int adapter, struct endpoint_attr attr)
{
	struct endpoint *e = test_alloc(sizeof(*e));
	struct ib_qp_init_attr init;
	struct scatterlist sg;

	attr.type = attr.type ?: IB_QPT_RC;
	attr.depth = attr.depth ?: DEFAULT_DEPTH;
	attr.cq_entries = attr.cq_entries ?: 4 * attr.depth;
	attr.sges = attr.sges ?: 1;
	e->attr = attr;
	e->adapter = adapter;
	log_init(&e->send, attr.depth);
	log_init(&e->recv, attr.depth);
	buffers_create(e);

	e->pd = CHECK_PTR(ib_alloc_pd(adapters[adapter], 0));
	test_defer(free_pd, e->pd);
	/* More room than is used, so that the descriptor must follow the pages in use. */
	e->mr = mr_create(e, 4 * BUFFER_BYTES / SZ_4K);
	sg_init_table(&sg, 1);
	sg_dma_address(&sg) = e->out_dma;
	sg_dma_len(&sg) = 2 * BUFFER_BYTES;
	CHECK_EQ(ib_map_mr_sg(e->mr, &sg, 1, NULL, SZ_4K), 1);

	if (attr.share_cqs) {
		e->send.cq = attr.share_cqs->send.cq;
		e->recv.cq = attr.share_cqs->recv.cq;
	} else {
		e->send.cq = cq_create(e);
		e->recv.cq = attr.split_cqs ? cq_create(e) : e->send.cq;
	}

	init = endpoint_qp_attr(e);
	e->qp = CHECK_PTR(ib_create_qp(e->pd, &init));
	test_defer(free_qp, e);
	return e;
}

static void put_qp(void *qp)
{
	mana_put_qp_ref(qp);
}

struct mana_ib_qp *qp_find(int adapter, u32 qpn)
{
	struct mana_ib_qp *qp = mana_get_qp_ref(driver_dev(adapter), qpn, false);

	CHECK(qp);
	test_defer(put_qp, qp);
	return qp;
}

static int find_ipv4_gid(int adapter, union ib_gid *gid)
{
	for (int i = 0; i < adapters[adapter]->port_data[1].immutable.gid_tbl_len; i++)
		if (!rdma_query_gid(adapters[adapter], 1, i, gid) &&
		    ipv6_addr_v4mapped((struct in6_addr *)gid))
			return i;
	test_fail(__FILE__, __LINE__, "adapter %d has no IPv4 address", adapter);
}

static void path_init(struct rdma_ah_attr *path, int adapter)
{
	union ib_gid gid;
	int index = find_ipv4_gid(adapter, &gid);

	find_ipv4_gid(!adapter, &gid);
	*path = (struct rdma_ah_attr){ .type = RDMA_AH_ATTR_TYPE_ROCE, .port_num = 1 };
	rdma_ah_set_grh(path, &gid, 0, index, 64, 0);
	ether_addr_copy(path->roce.dmac, mana_ib_get_netdev(adapters[!adapter], 1)->dev_addr);
}

static void free_ah(void *ah)
{
	rdma_destroy_ah(ah, RDMA_DESTROY_AH_SLEEPABLE);
}

struct ib_ah *ah_create(int from_adapter, struct ib_pd *pd)
{
	struct rdma_ah_attr path;
	struct ib_ah *ah;

	path_init(&path, from_adapter);
	ah = CHECK_PTR(rdma_create_ah(pd, &path, RDMA_CREATE_AH_SLEEPABLE));
	test_defer(free_ah, ah);
	return ah;
}

void qp_connect(struct ib_qp *qp, int adapter, u32 dest_qpn, u32 psn)
{
	static const struct {
		enum ib_qp_state state;
		int rc_mask, ud_mask;
	} steps[] = {
		{ IB_QPS_INIT, IB_QP_PKEY_INDEX | IB_QP_PORT | IB_QP_ACCESS_FLAGS,
		  IB_QP_PKEY_INDEX | IB_QP_PORT | IB_QP_QKEY },
		{ IB_QPS_RTR, IB_QP_AV | IB_QP_PATH_MTU | IB_QP_DEST_QPN | IB_QP_RQ_PSN |
				      IB_QP_MAX_DEST_RD_ATOMIC | IB_QP_MIN_RNR_TIMER },
		{ IB_QPS_RTS,
		  IB_QP_SQ_PSN | IB_QP_TIMEOUT | IB_QP_RETRY_CNT | IB_QP_RNR_RETRY |
			  IB_QP_MAX_QP_RD_ATOMIC,
		  IB_QP_SQ_PSN },
	};
	struct ib_qp_attr attr = {
		.port_num = 1,
		.qkey = QKEY,
		.qp_access_flags = ALL_ACCESS,
		.path_mtu = ib_mtu_int_to_enum(PATH_MTU_BYTES),
		.dest_qp_num = dest_qpn,
		.rq_psn = psn,
		.sq_psn = psn,
		.max_rd_atomic = 4,
		.max_dest_rd_atomic = 4,
		.min_rnr_timer = IB_RNR_TIMER_001_28,
		/* A SEND waits for a receive for ever, which is how cases hold WRs back. */
		.rnr_retry = 7,
		.retry_cnt = 7,
		.timeout = 20,
	};

	path_init(&attr.ah_attr, adapter);
	for (int i = 0; i < ARRAY_SIZE(steps); i++) {
		int mask = qp->qp_type == IB_QPT_RC ? steps[i].rc_mask : steps[i].ud_mask;

		attr.qp_state = steps[i].state;
		CHECK_EQ(ib_modify_qp(qp, &attr, IB_QP_STATE | mask), 0);
	}
}

int qp_move(struct ib_qp *qp, enum ib_qp_state state)
{
	struct ib_qp_attr attr = { .qp_state = state };

	return ib_modify_qp(qp, &attr, IB_QP_STATE);
}

static void endpoint_connect(struct endpoint *e)
{
	e->send.taken = READ_ONCE(e->send.completed);
	e->recv.taken = READ_ONCE(e->recv.completed);
	memset(e->in, 0, BUFFER_BYTES);
	qp_connect(e->qp, e->adapter, e->peer->qp->qp_num, e->attr.psn);
}

struct endpoint *pair_create(struct endpoint_attr attr)
{
	struct endpoint *e = endpoint_create(0, attr);

	attr.share_cqs = NULL;
	e->peer = endpoint_create(1, attr);
	e->peer->peer = e;
	endpoint_connect(e);
	endpoint_connect(e->peer);
	if (e->attr.type == IB_QPT_RC)
		post_and_wait(e->peer, IB_WR_REG_MR, 0);
	return e;
}

void pair_reconnect(struct endpoint *e)
{
	CHECK_EQ(qp_move(e->qp, IB_QPS_RESET), 0);
	CHECK_EQ(qp_move(e->peer->qp, IB_QPS_RESET), 0);
	endpoint_connect(e);
	endpoint_connect(e->peer);
}

void wr_init(struct endpoint *e, struct send_wr *wr, enum ib_wr_opcode opcode, u32 length,
	     int flags)
{
	memset(wr, 0, sizeof(*wr));
	wr->sge = (struct ib_sge){ e->out_dma, length, e->pd->local_dma_lkey };
	wr->wr.wr_cqe = log_wr(&e->send);
	wr->wr.opcode = opcode;
	wr->wr.send_flags = flags;
	wr->wr.sg_list = &wr->sge;
	wr->wr.num_sge = !!length;

	switch (opcode) {
	case IB_WR_RDMA_READ:
		wr->sge.addr = e->in_dma;
		wr->rdma.remote_addr = e->peer->out_dma;
		wr->rdma.rkey = e->peer->mr->rkey;
		break;
	case IB_WR_RDMA_WRITE:
	case IB_WR_RDMA_WRITE_WITH_IMM:
		wr->rdma.remote_addr = e->peer->in_dma;
		wr->rdma.rkey = e->peer->mr->rkey;
		break;
	case IB_WR_SEND_WITH_INV:
		wr->wr.ex.invalidate_rkey = e->peer->mr->rkey;
		break;
	case IB_WR_LOCAL_INV:
		wr->wr.ex.invalidate_rkey = e->mr->rkey;
		break;
	case IB_WR_REG_MR:
		ib_update_fast_reg_key(e->mr, ib_inc_rkey(e->mr->rkey));
		wr->reg.mr = e->mr;
		wr->reg.key = e->mr->rkey;
		wr->reg.access = ALL_ACCESS;
		break;
	default:
		break;
	}
}

void recv_init(struct endpoint *e, struct ib_recv_wr *wr, struct ib_sge *sge)
{
	*sge = (struct ib_sge){ e->in_dma, BUFFER_BYTES, e->pd->local_dma_lkey };
	*wr = (struct ib_recv_wr){ .wr_cqe = log_wr(&e->recv), .sg_list = sge, .num_sge = 1 };
}

u32 post_wr(struct endpoint *e, struct send_wr *wr)
{
	CHECK_EQ(ib_post_send(e->qp, &wr->wr, NULL), 0);
	return container_of(wr->wr.wr_cqe, struct logged_wr, cqe)->number;
}

u32 post(struct endpoint *e, enum ib_wr_opcode opcode, u32 length, int flags)
{
	struct send_wr wr;

	wr_init(e, &wr, opcode, length, flags);
	return post_wr(e, &wr);
}

u32 post_bad_send(struct endpoint *e)
{
	struct send_wr wr;

	wr_init(e, &wr, IB_WR_SEND, 64, 0);
	wr.sge.lkey = ~wr.sge.lkey;
	return post_wr(e, &wr);
}

void post_and_wait(struct endpoint *e, enum ib_wr_opcode opcode, u32 length)
{
	EXPECT(&e->send, post(e, opcode, length, IB_SEND_SIGNALED), IB_WC_SUCCESS);
}

u32 post_recvs(struct endpoint *e, u32 count)
{
	struct ib_recv_wr wr;
	struct ib_sge sge;

	for (u32 i = 0; i < count; i++) {
		recv_init(e, &wr, &sge);
		CHECK_EQ(ib_post_recv(e->qp, &wr, NULL), 0);
	}
	return e->recv.posted - count;
}

void check_received(struct endpoint *e, u32 length)
{
	CHECK(!memcmp(e->in, e->peer->out, length));
	CHECK(length == BUFFER_BYTES || !e->in[length]);
	memset(e->in, 0, length);
}

void send_to(struct endpoint *e, u32 count)
{
	post_recvs(e, count);
	for (u32 i = 1; i < count; i++)
		post(e->peer, IB_WR_SEND, 8, 0);
	post_and_wait(e->peer, IB_WR_SEND, 8);
}

void check_send_works(struct endpoint *e)
{
	const u32 length = 3 * PATH_MTU_BYTES - 1;
	u32 recv = post_recvs(e->peer, 1);

	post_and_wait(e, IB_WR_SEND, length);
	CHECK_EQ(EXPECT(&e->peer->recv, recv, IB_WC_SUCCESS)->byte_len, length);
	check_received(e->peer, length);
}

void wait_for_acks(struct endpoint *e)
{
	/* The response to a READ acknowledges all that went before. */
	e->in[0] = 0;
	post(e, IB_WR_RDMA_READ, 1, 0);
	WAIT_FOR(READ_ONCE(e->in[0]));
	e->in[0] = 0;
}

void wait_for_cqes(struct wr_log *log, u32 count)
{
	struct gdma_queue *ring = driver_cq(log)->queue.kmem;

	WAIT_FOR(mana_gd_peek_cqe(ring, ring->head + count - 1));
}
