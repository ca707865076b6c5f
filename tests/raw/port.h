// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A poll-mode Ethernet driver in miniature. It makes the calls of DPDK's mana driver in DPDK's
 * order, and then writes WQEs, rings doorbells and reads CQEs by itself.
 */
#ifndef TESTS_RAW_PORT_H
#define TESTS_RAW_PORT_H

#include "tests/support/support.h"

#include MANADV_HEADER

#define RX_QUEUES 4
#define DESCRIPTORS 128
#define FRAME_BYTES 256

extern uint8_t rss_key[40];

/* Counts what it hands out, and fails the test if it is given back another's memory. */
struct allocator {
	void *blocks[2 * (RX_QUEUES + 1)];
	unsigned int live;
	bool exhausted;
};

struct completion_queue {
	struct ibv_cq *cq;
	struct manadv_cq dv;
	uint32_t head;
};

struct rx_queue {
	struct ibv_wq *wq;
	struct manadv_rwq dv;
	struct completion_queue done;
	uint32_t posted;
	uint32_t received;
};

struct port {
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_pd *parent;
	struct ibv_comp_channel *channel;
	struct allocator allocator;
	struct {
		uint8_t tx[FRAME_BYTES];
		uint8_t rx[RX_QUEUES][DESCRIPTORS][FRAME_BYTES];
	} buffers;
	struct ibv_mr *mr;

	struct ibv_qp *tx_qp;
	struct manadv_qp tx;
	struct completion_queue tx_done;
	uint32_t sent;

	struct rx_queue rx[RX_QUEUES];
	struct ibv_rwq_ind_table *table;
	struct ibv_qp *rss_qp;
};

struct frame {
	const uint8_t *bytes;
	uint32_t length;
	uint32_t hash;
};

void install_allocator(struct ibv_context *context, struct allocator *allocator);
bool allocator_holds(const struct allocator *allocator, const void *block);

/* The test owns the port and its domains. The queues last from start to stop. */
struct port *port_open(void);
void port_start(struct port *port);
void port_stop(struct port *port);

/* The steps of those two, and what they ask for. */
void port_start_tx(struct port *port);
void port_start_rx(struct port *port);
void port_stop_tx(struct port *port);
void port_stop_rx(struct port *port);
struct ibv_qp_init_attr tx_qp_attr(struct ibv_cq *cq);
struct ibv_wq_init_attr wq_attr(const struct port *port, struct ibv_cq *cq);
struct ibv_qp_init_attr_ex rss_qp_attr(const struct port *port);

/* Sends the start of buffers.tx, and waits for its completion. */
void port_send(struct port *port, uint32_t length);
/* Waits for a frame on that queue, and gives the queue another buffer. */
struct frame port_receive(struct port *port, unsigned int queue);
void port_arm(struct port *port, unsigned int queue);

#endif
