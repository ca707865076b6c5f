// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Opens the idle adapter, connects its QPs, and writes CQEs as docs/hardware-interface.md says. */
#include "tests/idle/idle.h"

#include <endian.h>
#include <err.h>
#include <string.h>

#include "tests/idle/setup.h"

#define CQE_WORDS 16
#define CQE_IS_SEND (1U << 24)
#define CQE_OWNER_SHIFT 29
#define ACK_SYNDROME (0x1fU << 24)
#define UNIT_BYTES 32
#define SGE_BYTES 16
#define RECV_SGE_COUNT_OFFSET 4
#define RECV_SGE_OFFSET 16

enum {
	CQE_UC_SENT = 1,
	CQE_RECEIVED_SEND = 3,
	CQE_ARMED = 7,
};

struct ibv_context *idle_open(const char *provider_folder)
{
	struct ibv_context *context = setup_open(provider_folder);

	if (!idle_doorbell_page)
		errx(1, "the provider was not seen to map its doorbell page");
	return context;
}

void idle_connect(struct ibv_qp *qp, enum ibv_mtu mtu, uint32_t psn)
{
	idle_qp_of(qp)->rq_consumed_bytes = 0;
	setup_connect(qp, qp, mtu, psn);
}

/* Every type that we write ends within five words, so the rest of a slot stays zero. */
static inline void write_cqe(struct idle_cq *cq, uint32_t queue, const uint32_t body[5])
{
	uint32_t *cqe = (uint32_t *)cq->ring + CQE_WORDS * (cq->produced & (cq->entries - 1));
	uint32_t owner = cq->produced >> __builtin_ctz(cq->entries);

	for (int i = 0; i < 5; i++)
		cqe[i] = htole32(body[i]);
	/* A poller that sees the owner must see the body. */
	__atomic_store_n(&cqe[CQE_WORDS - 1], htole32(queue | owner << CQE_OWNER_SHIFT),
			 __ATOMIC_RELEASE);
	cq->produced++;
}

void idle_acknowledge(struct idle_qp *qp, uint32_t psn, uint32_t msn)
{
	uint32_t body[5] = { CQE_ARMED, ACK_SYNDROME | (msn & IDLE_PSN_MASK), psn & IDLE_PSN_MASK };

	write_cqe(qp->send_cq, qp->read_rq.id, body);
}

void idle_sent(struct idle_qp *qp, uint32_t position_bytes)
{
	/* The position in 32-byte units starts at bit 5, so it reads as bytes. */
	uint32_t body[5] = { CQE_UC_SENT, position_bytes };

	write_cqe(qp->send_cq, qp->sq.id | CQE_IS_SEND, body);
}

void *idle_receive_buffer(const struct idle_qp *qp)
{
	const uint8_t *wqe = idle_ring_at(&qp->rq, qp->rq_consumed_bytes);
	uint64_t address;

	memcpy(&address, wqe + RECV_SGE_OFFSET, sizeof(address));
	return (void *)(uintptr_t)le64toh(address);
}

void idle_receive(struct idle_qp *qp, uint32_t length)
{
	const uint8_t *wqe = idle_ring_at(&qp->rq, qp->rq_consumed_bytes);
	uint32_t body[5] = { CQE_RECEIVED_SEND, length, 0, 0, qp->rq_consumed_bytes };
	uint32_t wqe_bytes = RECV_SGE_OFFSET + SGE_BYTES * wqe[RECV_SGE_COUNT_OFFSET];

	qp->rq_consumed_bytes += (wqe_bytes + UNIT_BYTES - 1) & -UNIT_BYTES;
	write_cqe(qp->recv_cq, qp->rq.id, body);
}
