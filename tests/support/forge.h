// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Lets a test play the adapter, writing CQEs that the model would not. It needs MODEL. */
#ifndef TESTS_SUPPORT_FORGE_H
#define TESTS_SUPPORT_FORGE_H

#include <stdbool.h>
#include <stdint.h>

#include "tests/support/end.h"

enum cqe_type {
	CQE_UC_SEND = 1,
	CQE_RECV = 3,
	CQE_RECV_IMM = 4,
	CQE_RECV_INV = 5,
	CQE_RECV_WRITE_IMM = 6,
	CQE_ARMED = 7,
	CQE_MMQ = 8,
	CQE_ERROR = 34,
};

#define CQE_BYTES 64
#define CQE_SEND_QUEUE (1U << 24)
#define CQE_QUEUE_MASK (2 * CQE_SEND_QUEUE - 1)

struct cqe {
	uint32_t word[5]; /* The rest are zero. */
	uint32_t queue;	  /* An id, with CQE_SEND_QUEUE for a send queue's. */
};

struct forged_cq {
	struct ibv_cq *cq;
	uint32_t *ring;
	uint32_t entries;
	uint32_t next;		 /* The index of the next CQE, which starts at @entries. */
	struct forged_cq *added; /* The ring that the provider made next, as for an SRQ. */
};

/* @flags are those of ibv_create_cq_ex(). */
struct forged_cq *make_forged_cq(int entries, uint32_t flags);
void forge(struct forged_cq *cq, struct cqe cqe);

/* Keeps all doorbells from the adapter until the test ends. */
void mute_adapter(void);
/* The queue of the latest send doorbell since then, as a CQE would name it. */
uint32_t last_send_queue(void);

/* Says that @end's PSNs up to @psn are acknowledged. */
struct cqe armed_cqe(const struct end *end, uint32_t psn);
/* Completes @end's @nth receive (from 0), if none had more than one SGE. */
struct cqe recv_cqe(const struct end *end, uint32_t nth, uint32_t bytes);
struct cqe error_cqe(uint32_t queue, uint32_t vendor_error, uint32_t psn);

#endif
