// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * An adapter that does nothing, for looking at a provider alone, ours or rdma-core's.
 *
 * A program that links this and runs under mana-sim keeps the model's control path. But its
 * doorbell page is plain memory and there is no seam, so the model never hears of a WQE. The
 * program reads the rings and writes the CQEs itself. Any failure here ends it with a message.
 */
#ifndef TESTS_IDLE_H
#define TESTS_IDLE_H

#include <infiniband/verbs.h>
#include <stdbool.h>
#include <stdint.h>

#define IDLE_PSN_MASK 0xffffffU
#define IDLE_ID_MASK 0xffffffU

/* Offsets in the doorbell page. */
enum idle_doorbell {
	IDLE_DB_SEND = 0x000,
	IDLE_DB_RECV = 0x400,
	IDLE_DB_ARM_PSN = 0x408,
	IDLE_DB_CQ = 0x800,
};

struct idle_ring {
	uint8_t *base;
	uint32_t size_bytes;
	uint32_t id;
};

/* The adapter's side of a CQ and of a QP. Each has cache lines of its own, and one writer. */
struct idle_cq {
	_Alignas(64) uint8_t *ring;
	uint32_t entries;
	uint32_t produced;
	uint32_t id;
	uint32_t handle;
	struct idle_cq *older;
};

struct idle_qp {
	_Alignas(64) struct idle_ring sq;
	struct idle_ring rq;
	struct idle_ring read_rq;
	struct idle_ring mmq;
	struct idle_cq *send_cq;
	struct idle_cq *recv_cq;
	uint32_t rq_consumed_bytes;
	bool extended;
	/* The four words after the SQ, or NULL. */
	const uint32_t *rollback;
	/* The pages that the kernel was given. */
	size_t pinned_bytes;
	struct idle_qp *older;
};

/* The page of the context that was opened last. */
extern volatile uint64_t *idle_doorbell_page;

/*
 * If set before a context is opened, the provider keeps the model's page, whose stores trap. The
 * program's observer must then copy each doorbell to idle_doorbell_page.
 */
extern bool idle_traps_doorbells;

/* The size of all the CQ rings that the kernel has been given, freed or not. */
extern size_t idle_cq_ring_bytes;

/* If set, called just before and just after each kernel command. */
extern void (*idle_command_hook)(bool before);

/* As setup_open(). */
struct ibv_context *idle_open(const char *provider_folder);

struct idle_qp *idle_qp_of(const struct ibv_qp *qp);

/* Takes @qp from RESET to RTS, as its own peer. */
void idle_connect(struct ibv_qp *qp, enum ibv_mtu mtu, uint32_t psn);

/* Reports that the peer has acknowledged @psn, on an RC QP. */
void idle_acknowledge(struct idle_qp *qp, uint32_t psn, uint32_t msn);

/* Reports that the WQE at @position_bytes has been sent, on a UC QP. */
void idle_sent(struct idle_qp *qp, uint32_t position_bytes);

/* Where the payload of the oldest receive goes. */
void *idle_receive_buffer(const struct idle_qp *qp);

/* Completes the oldest receive as a SEND of @length. */
void idle_receive(struct idle_qp *qp, uint32_t length);

static inline uint64_t idle_doorbell(enum idle_doorbell which)
{
	return idle_doorbell_page[which / sizeof(uint64_t)];
}

static inline uint8_t *idle_ring_at(const struct idle_ring *ring, uint32_t position_bytes)
{
	return ring->base + (position_bytes & (ring->size_bytes - 1));
}

#endif
