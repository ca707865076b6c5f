// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The miniature poll-mode driver. docs/hardware-interface.md has the formats. */
#include "tests/raw/port.h"

#include <endian.h>

#define PORT_NUMBER 1
#define PAGE_BYTES 4096
#define WQE_BYTES 32
#define ONE_SGE_SHORT_OOB (1 | 2 << 8)
#define CQE_WORDS 16
#define CQE_TYPE_MASK 0x3f
#define CQ_ARM (1U << 31)

enum {
	DOORBELL_SEND = 0x000,
	DOORBELL_RECEIVE = 0x400,
	DOORBELL_CQ = 0x800,
};

enum {
	CQE_RECEIVED = 1,
	CQE_SENT = 32,
};

/* The key of Microsoft's published RSS test vectors. */
uint8_t rss_key[40] = { 0x6d, 0x5a, 0x56, 0xda, 0x25, 0x5b, 0x0e, 0xc2, 0x41, 0x67,
			0x25, 0x3d, 0x43, 0xa3, 0x8f, 0xb0, 0xd0, 0xca, 0x2b, 0xcb,
			0xae, 0x7b, 0x30, 0xb4, 0x77, 0xcb, 0x2d, 0xa3, 0x80, 0x30,
			0xf2, 0x0c, 0x6a, 0x42, 0xb7, 0x3b, 0xbe, 0xac, 0x01, 0xfa };

static void *allocate(size_t size, void *data)
{
	struct allocator *allocator = data;
	void *block;

	if (allocator->exhausted)
		return NULL;
	require(allocator->live < COUNT_OF(allocator->blocks));
	require(!posix_memalign(&block, PAGE_BYTES, size));
	allocator->blocks[allocator->live++] = block;
	return memset(block, 0, size);
}

static void release(void *block, void *data)
{
	struct allocator *allocator = data;

	/* rdma-core frees the ring that an RSS QP never had. */
	if (!block)
		return;
	for (unsigned int i = 0; i < allocator->live; i++) {
		if (allocator->blocks[i] == block) {
			allocator->blocks[i] = allocator->blocks[--allocator->live];
			free(block);
			return;
		}
	}
	stop("an allocator was given back %p, which is not its own", block);
}

bool allocator_holds(const struct allocator *allocator, const void *block)
{
	for (unsigned int i = 0; i < allocator->live; i++)
		if (allocator->blocks[i] == block)
			return true;
	return false;
}

/* DPDK passes a temporary, so the library must take a copy. */
void install_allocator(struct ibv_context *context, struct allocator *allocator)
{
	struct manadv_ctx_allocators temporary = { allocate, release, allocator };

	assert_ok(manadv_set_context_attr(context, MANADV_CTX_ATTR_BUF_ALLOCATORS, &temporary));
	explicit_bzero(&temporary, sizeof(temporary));
}

struct port *port_open(void)
{
	struct port *port = own(calloc(1, sizeof(*port)));
	struct ibv_parent_domain_init_attr parent = {
		.comp_mask = IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT,
		.pd_context = (void *)PORT_NUMBER,
	};

	set_variable("MANA_TEST_DEVICE", device_name(true));
	port->context = own(open_context());
	parent.pd = port->pd = own(ibv_alloc_pd(port->context));
	port->parent = own(ibv_alloc_parent_domain(port->context, &parent));
	port->mr = make_mr(port->pd, &port->buffers, sizeof(port->buffers), IBV_ACCESS_LOCAL_WRITE);
	return port;
}

static void create_cq(struct port *port, struct completion_queue *queue,
		      struct ibv_comp_channel *channel)
{
	install_allocator(port->context, &port->allocator);
	queue->cq = ibv_create_cq(port->context, DESCRIPTORS, queue, channel, 0);
	require(queue->cq);
}

struct ibv_qp_init_attr tx_qp_attr(struct ibv_cq *cq)
{
	return (struct ibv_qp_init_attr){
		.send_cq = cq,
		.recv_cq = cq,
		.cap = { .max_send_wr = DESCRIPTORS, .max_send_sge = 30 },
		.qp_type = IBV_QPT_RAW_PACKET,
	};
}

void port_start_tx(struct port *port)
{
	struct ibv_qp_init_attr attr;
	struct manadv_obj object;

	create_cq(port, &port->tx_done, NULL);
	attr = tx_qp_attr(port->tx_done.cq);
	port->tx_qp = ibv_create_qp(port->parent, &attr);
	require(port->tx_qp);

	object = (struct manadv_obj){ .qp = { port->tx_qp, &port->tx },
				      .cq = { port->tx_done.cq, &port->tx_done.dv } };
	assert_ok(manadv_init_obj(&object, MANADV_OBJ_QP | MANADV_OBJ_CQ));
	port->tx_done.head = port->tx_done.dv.count;
	port->sent = 0;
}

static void ring(void *page, unsigned int offset, uint32_t id, uint32_t position)
{
	__sync_synchronize();
	*(volatile uint64_t *)((char *)page + offset) = htole64((uint64_t)position << 32 | id);
}

static void write_wqe(uint32_t *wqe, uint32_t oob0, uint32_t oob1, struct ibv_sge sge)
{
	uint32_t words[] = { 0,	       ONE_SGE_SHORT_OOB, oob0,	    oob1,
			     sge.addr, sge.addr >> 32,	  sge.lkey, sge.length };

	for (size_t i = 0; i < COUNT_OF(words); i++)
		wqe[i] = htole32(words[i]);
}

static void post_buffer(struct port *port, unsigned int queue)
{
	struct rx_queue *rx = &port->rx[queue];
	uint8_t *buffer = port->buffers.rx[queue][rx->posted % DESCRIPTORS];
	uint32_t offset = rx->posted++ * WQE_BYTES % rx->dv.size;

	write_wqe((uint32_t *)((char *)rx->dv.buf + offset), 0, 0,
		  (struct ibv_sge){ (uintptr_t)buffer, FRAME_BYTES, port->mr->lkey });
}

static void ring_receive(struct rx_queue *rx)
{
	ring(rx->dv.db_page, DOORBELL_RECEIVE, rx->dv.wq_id, rx->posted * WQE_BYTES);
}

struct ibv_wq_init_attr wq_attr(const struct port *port, struct ibv_cq *cq)
{
	return (struct ibv_wq_init_attr){ .wq_type = IBV_WQT_RQ,
					  .max_wr = DESCRIPTORS,
					  .max_sge = 1,
					  .pd = port->parent,
					  .cq = cq };
}

struct ibv_qp_init_attr_ex rss_qp_attr(const struct port *port)
{
	return (struct ibv_qp_init_attr_ex){
		.qp_type = IBV_QPT_RAW_PACKET,
		.comp_mask =
			IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_RX_HASH | IBV_QP_INIT_ATTR_IND_TABLE,
		.pd = port->parent,
		.rwq_ind_tbl = port->table,
		.rx_hash_conf = { .rx_hash_function = IBV_RX_HASH_FUNC_TOEPLITZ,
				  .rx_hash_key_len = sizeof(rss_key),
				  .rx_hash_key = rss_key,
				  .rx_hash_fields_mask =
					  IBV_RX_HASH_SRC_IPV4 | IBV_RX_HASH_DST_IPV4 },
	};
}

/* The ids are known only once the RSS QP exists. */
static void fill_rx_queue(struct port *port, unsigned int queue)
{
	struct rx_queue *rx = &port->rx[queue];
	struct manadv_obj object = { .cq = { rx->done.cq, &rx->done.dv },
				     .rwq = { rx->wq, &rx->dv } };

	assert_ok(manadv_init_obj(&object, MANADV_OBJ_CQ | MANADV_OBJ_RWQ));
	rx->done.head = rx->done.dv.count;
	rx->posted = rx->received = 0;
	while (rx->posted < DESCRIPTORS)
		post_buffer(port, queue);
	ring_receive(rx);
}

void port_start_rx(struct port *port)
{
	struct ibv_wq *wqs[RX_QUEUES];
	struct ibv_rwq_ind_table_init_attr table = { __builtin_ctz(RX_QUEUES), wqs, 0 };
	struct ibv_qp_init_attr_ex attr;

	for (unsigned int i = 0; i < RX_QUEUES; i++) {
		struct ibv_wq_init_attr wq;

		create_cq(port, &port->rx[i].done, port->channel);
		wq = wq_attr(port, port->rx[i].done.cq);
		wqs[i] = port->rx[i].wq = ibv_create_wq(port->context, &wq);
		require(wqs[i]);
	}
	port->table = ibv_create_rwq_ind_table(port->context, &table);
	require(port->table);
	attr = rss_qp_attr(port);
	port->rss_qp = ibv_create_qp_ex(port->context, &attr);
	require(port->rss_qp);
	for (unsigned int i = 0; i < RX_QUEUES; i++)
		fill_rx_queue(port, i);
}

void port_start(struct port *port)
{
	port_start_tx(port);
	port_start_rx(port);
}

void port_stop_tx(struct port *port)
{
	assert_ok(ibv_destroy_qp(port->tx_qp));
	assert_ok(ibv_destroy_cq(port->tx_done.cq));
}

void port_stop_rx(struct port *port)
{
	assert_ok(ibv_destroy_qp(port->rss_qp));
	assert_ok(ibv_destroy_rwq_ind_table(port->table));
	FOR_EACH(rx, port->rx) {
		assert_ok(ibv_destroy_wq(rx->wq));
		assert_ok(ibv_destroy_cq(rx->done.cq));
	}
}

void port_stop(struct port *port)
{
	port_stop_tx(port);
	port_stop_rx(port);
	assert_int_equal(port->allocator.live, 0);
}

static uint32_t last_word(const uint32_t *cqe)
{
	return le32toh(__atomic_load_n(&cqe[CQE_WORDS - 1], __ATOMIC_ACQUIRE));
}

static const uint32_t *next_cqe(struct completion_queue *queue, uint32_t type, uint32_t queue_id)
{
	const uint32_t *cqe = (uint32_t *)queue->dv.buf + queue->head % queue->dv.count * CQE_WORDS;

	WAIT_UNTIL(last_word(cqe) >> 29 == queue->head / queue->dv.count % 8);
	queue->head++;
	assert_int_equal(le32toh(cqe[0]) & CQE_TYPE_MASK, type);
	assert_int_equal(last_word(cqe) & 0xffffff, queue_id);
	return cqe;
}

void port_send(struct port *port, uint32_t length)
{
	const struct manadv_qp *tx = &port->tx;
	uint32_t offset = port->sent++ * WQE_BYTES % tx->sq_size;

	write_wqe((uint32_t *)((char *)tx->sq_buf + offset), port->tx_done.dv.cq_id << 8,
		  (tx->sq_id & 0xfffc00) | tx->tx_vp_offset << 24,
		  (struct ibv_sge){ (uintptr_t)port->buffers.tx, length, port->mr->lkey });
	ring(tx->db_page, DOORBELL_SEND, tx->sq_id, port->sent * WQE_BYTES);
	next_cqe(&port->tx_done, CQE_SENT, tx->sq_id);
}

struct frame port_receive(struct port *port, unsigned int queue)
{
	struct rx_queue *rx = &port->rx[queue];
	const uint32_t *cqe = next_cqe(&rx->done, CQE_RECEIVED, rx->dv.wq_id);

	post_buffer(port, queue);
	ring_receive(rx);
	return (struct frame){ port->buffers.rx[queue][rx->received++ % DESCRIPTORS],
			       le32toh(cqe[2]) & 0xffff, le32toh(cqe[4]) };
}

void port_arm(struct port *port, unsigned int queue)
{
	const struct rx_queue *rx = &port->rx[queue];

	ring(rx->dv.db_page, DOORBELL_CQ, rx->done.dv.cq_id,
	     rx->done.head % (8 * rx->done.dv.count) | CQ_ARM);
}
