// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The objects that more than one file needs to look into. */
#ifndef SIM_HOST_KERNEL_UVERBS_KINDS_H
#define SIM_HOST_KERNEL_UVERBS_KINDS_H

#include "command.h"

struct cq {
	struct object object;
	struct event_source completions;
	struct nic_cq_attr attr;
	/* An Ethernet CQ reaches the adapter only with the one work queue that it serves. */
	bool started;
	struct nic_cq nic;
};

int cq_start(struct cq *cq);
void cq_stop(struct cq *cq);

struct qp {
	struct object object;
	enum ib_uverbs_qp_type type;
	uint8_t port;
	struct object *pd;
	struct cq *send_cq;
	struct cq *recv_cq;
	struct observed_queue queues[NIC_QUEUES];
	union {
		struct nic_qp rdma;
		struct nic_eth_wq raw;
		struct ind_table *table;
	};
};

/* Each finishes a QP whose common part is filled in. */
int qp_start_raw(struct command *command, struct qp *qp,
		 const struct ib_uverbs_ex_create_qp *request);
int qp_start_rss(struct command *command, struct qp *qp,
		 const struct ib_uverbs_ex_create_qp *request);

void raw_after_fork(void);

static inline struct observed_queue queue_over(struct nic_region ring, bool send, uint32_t id)
{
	return (struct observed_queue){
		.ring = (const void *)ring.start, .ring_bytes = ring.length, .send = send, .id = id
	};
}

#endif
