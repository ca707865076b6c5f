// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Sends an Ethernet broadcast on a raw packet QP, and prints the first frame that arrives. The
 * verbs only make the queues: the program writes the WQEs, rings the doorbells and reads the CQEs.
 * Their formats are in docs/hardware-interface.md; the structures here suit a little-endian CPU.
 *
 * Usage: example-raw-packet [DEVICE]
 *
 * On an adapter it needs CAP_NET_RAW and a port whose netdev is down. The model hands a broadcast
 * back to its sender: mana-sim --doorbell=trap -- example-raw-packet
 */
#include <err.h>
#include <net/ethernet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include <infiniband/manadv.h>

#include "loopback.h"

#define PORT 1
#define ENTRIES 128
#define PATIENCE_S 30
#define ETHERTYPE_EXPERIMENTAL 0x88b5

/* A WQE of one SGE, for either direction. A receive leaves the OOB zero. */
struct wqe {
	uint32_t reserved;
	uint32_t layout;
	uint32_t oob[2];
	uint64_t address;
	uint32_t lkey;
	uint32_t length;
};

struct cqe {
	uint32_t type;
	uint32_t flags;
	uint32_t length;
	uint32_t rest[12];
	uint32_t owner;
};

enum {
	ONE_SGE_SHORT_OOB = 1 | 2 << 8,
	DOORBELL_SEND = 0x000,
	DOORBELL_RECEIVE = 0x400,
	CQE_RECEIVED = 1,
	CQE_SENT = 32,
};

struct queues {
	struct ibv_cq *tx_cq, *rx_cq;
	struct ibv_qp *tx_qp, *rss_qp;
	struct ibv_wq *wq;
	struct ibv_rwq_ind_table *table;
	struct manadv_cq tx_done, rx_done;
	struct manadv_qp sq;
	struct manadv_rwq rq;
};

static struct frame {
	struct ether_header header;
	char text[ETH_DATA_LEN];
} frames[2];

/* The rings of raw queues are the program's memory: zeroed, and on a page boundary. */
static void *allocate_ring(size_t size, void *data)
{
	void *ring;

	(void)data;
	return posix_memalign(&ring, sysconf(_SC_PAGESIZE), size) ? NULL : memset(ring, 0, size);
}

static void free_ring(void *ring, void *data)
{
	(void)data;
	free(ring);
}

static void create_transmit_queue(struct queues *q, struct ibv_pd *port)
{
	struct ibv_qp_init_attr attr = { .qp_type = IBV_QPT_RAW_PACKET,
					 .cap = { .max_send_wr = ENTRIES, .max_send_sge = 1 } };
	struct manadv_obj dv = { .qp.out = &q->sq, .cq.out = &q->tx_done };

	q->tx_cq = need(ibv_create_cq(port->context, ENTRIES, NULL, NULL, 0), "ibv_create_cq");
	dv.cq.in = attr.send_cq = attr.recv_cq = q->tx_cq;
	dv.qp.in = q->tx_qp = need(ibv_create_qp(port, &attr), "ibv_create_qp");
	check(manadv_init_obj(&dv, MANADV_OBJ_QP | MANADV_OBJ_CQ), "manadv_init_obj");
}

/* Frames arrive through an RSS QP, even when its table has a single queue. */
static void create_receive_queue(struct queues *q, struct ibv_pd *port)
{
	struct ibv_wq_init_attr wq = { .max_wr = ENTRIES, .max_sge = 1, .pd = port };
	struct ibv_rwq_ind_table_init_attr table = { .ind_tbl = &q->wq };
	struct manadv_obj dv = { .rwq.out = &q->rq, .cq.out = &q->rx_done };
	uint8_t key[40] = {};
	struct ibv_qp_init_attr_ex rss = {
		.qp_type = IBV_QPT_RAW_PACKET,
		.pd = port,
		.rx_hash_conf = { IBV_RX_HASH_FUNC_TOEPLITZ, sizeof(key), key, 0 },
	};

	q->rx_cq = need(ibv_create_cq(port->context, ENTRIES, NULL, NULL, 0), "ibv_create_cq");
	dv.cq.in = wq.cq = q->rx_cq;
	dv.rwq.in = q->wq = need(ibv_create_wq(port->context, &wq), "ibv_create_wq");
	q->table = need(ibv_create_rwq_ind_table(port->context, &table), "the indirection table");
	rss.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_IND_TABLE | IBV_QP_INIT_ATTR_RX_HASH;
	rss.rwq_ind_tbl = q->table;
	q->rss_qp = need(ibv_create_qp_ex(port->context, &rss), "the RSS QP");
	/* Only now do the WQ and its CQ have ids. */
	check(manadv_init_obj(&dv, MANADV_OBJ_RWQ | MANADV_OBJ_CQ), "manadv_init_obj");
}

static void destroy_queues(struct queues *q)
{
	check(ibv_destroy_qp(q->rss_qp), "ibv_destroy_qp");
	check(ibv_destroy_rwq_ind_table(q->table), "ibv_destroy_rwq_ind_table");
	check(ibv_destroy_wq(q->wq), "ibv_destroy_wq");
	check(ibv_destroy_cq(q->rx_cq), "ibv_destroy_cq");
	check(ibv_destroy_qp(q->tx_qp), "ibv_destroy_qp");
	check(ibv_destroy_cq(q->tx_cq), "ibv_destroy_cq");
}

/* Tells the adapter that a queue holds its first WQE. On arm64 the fences must be `dsb st`. */
static void ring_doorbell(void *page, unsigned int offset, uint32_t queue_id)
{
	uint64_t tail_bytes = sizeof(struct wqe);

	__sync_synchronize();
	*(volatile uint64_t *)((char *)page + offset) = tail_bytes << 32 | queue_id;
	__sync_synchronize();
}

/* The ring starts zeroed, and the adapter writes owner 1 on its first pass. */
static const struct cqe *await_first_cqe(const struct manadv_cq *cq, uint32_t type)
{
	time_t deadline = time(NULL) + PATIENCE_S;
	const struct cqe *cqe = cq->buf;

	while (__atomic_load_n(&cqe->owner, __ATOMIC_ACQUIRE) >> 29 != 1)
		if (time(NULL) > deadline)
			errx(EXIT_FAILURE, "no completion (on the model, use --doorbell=trap)");
	if ((cqe->type & 0x3f) != type)
		errx(EXIT_FAILURE, "a completion of type %u", cqe->type & 0x3f);
	return cqe;
}

static void exchange(const struct queues *q, uint32_t lkey)
{
	struct frame *out = &frames[0], *in = &frames[1];
	struct wqe *send = q->sq.sq_buf, *receive = q->rq.buf;
	uint32_t length;

	*receive = (struct wqe){ 0, ONE_SGE_SHORT_OOB, {}, (uintptr_t)in, lkey, sizeof(*in) };
	ring_doorbell(q->rq.db_page, DOORBELL_RECEIVE, q->rq.wq_id);

	memset(out->header.ether_dhost, 0xff, ETH_ALEN);
	out->header.ether_type = htobe16(ETHERTYPE_EXPERIMENTAL);
	snprintf(out->text, sizeof(out->text), "hello from a raw queue");
	*send = (struct wqe){ 0, ONE_SGE_SHORT_OOB, {}, (uintptr_t)out, lkey, ETH_ZLEN };
	send->oob[0] = q->tx_done.cq_id << 8;
	send->oob[1] = (q->sq.sq_id & 0xfffc00) | q->sq.tx_vp_offset << 24;
	ring_doorbell(q->sq.db_page, DOORBELL_SEND, q->sq.sq_id);
	await_first_cqe(&q->tx_done, CQE_SENT);

	length = await_first_cqe(&q->rx_done, CQE_RECEIVED)->length & 0xffff;
	printf("received %u bytes of type %#06x%s\n", length, be16toh(in->header.ether_type),
	       memcmp(in, out, ETH_ZLEN) ? "" : ", equal to those sent");
}

int main(int argc, char **argv)
{
	/* A parent domain names the port. */
	struct ibv_parent_domain_init_attr domain = {
		.comp_mask = IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT,
		.pd_context = (void *)PORT,
	};
	struct manadv_ctx_allocators allocators = { allocate_ring, free_ring, NULL };
	struct queues queues = {};
	struct ibv_context *context;
	struct ibv_pd *port;
	struct ibv_mr *mr;

	if (argc > 2 || (argc > 1 && *argv[1] == '-'))
		errx(2, "usage: %s [DEVICE]", argv[0]);
	context = open_device(argv[1], true);
	domain.pd = need(ibv_alloc_pd(context), "ibv_alloc_pd");
	port = need(ibv_alloc_parent_domain(context, &domain), "ibv_alloc_parent_domain");
	mr = need(ibv_reg_mr(domain.pd, frames, sizeof(frames), IBV_ACCESS_LOCAL_WRITE),
		  "ibv_reg_mr");

	check(manadv_set_context_attr(context, MANADV_CTX_ATTR_BUF_ALLOCATORS, &allocators),
	      "manadv_set_context_attr");
	create_transmit_queue(&queues, port);
	create_receive_queue(&queues, port);
	exchange(&queues, mr->lkey);
	destroy_queues(&queues);

	check(ibv_dereg_mr(mr), "ibv_dereg_mr");
	check(ibv_dealloc_pd(port), "ibv_dealloc_pd");
	check(ibv_dealloc_pd(domain.pd), "ibv_dealloc_pd");
	return ibv_close_device(context);
}
