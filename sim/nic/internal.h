// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What the model's files share with each other. */
#ifndef SIM_NIC_INTERNAL_H
#define SIM_NIC_INTERNAL_H

#include <errno.h>
#include <sys/param.h>

#include "sim/nic/formats.h"
#include "sim/nic/nic.h"
#include "sim/nic/packet.h"

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

/* The signed distance from b to a, for 24-bit sequence numbers. */
static inline int32_t sequence_diff(uint32_t a, uint32_t b)
{
	return (int32_t)((a - b) << 8) >> 8;
}

static inline uint32_t sequence_add(uint32_t number, uint32_t step)
{
	return (number + step) & LOW24;
}

static inline uint32_t packet_count(const struct nic_qp *qp, uint32_t length)
{
	return length ? ((length - 1) >> qp->mtu_shift) + 1 : 1;
}

static inline void nic_count(struct nic *nic, enum nic_stat stat)
{
	nic->stats.count[stat]++;
}

void nic_count_qp_error(struct nic *nic, uint32_t vendor_error);

/* Returns true, for "the packet was taken". */
static inline bool nic_drop(struct nic *nic)
{
	nic_count(nic, NIC_STAT_PACKETS_DROPPED);
	return true;
}

static inline bool nic_is(const struct nic *nic, enum nic_switch which)
{
	return nic->faults.on[which];
}

static inline bool nic_breaks(const struct nic *nic, enum nic_assumption which)
{
	return nic->faults.broken & BIT(which);
}

/* Why a WQE cannot be carried out. Code 0 is no failure; a detail makes it a driver error. */
struct failure {
	uint16_t code;
	uint16_t error;
	const char *detail;
};

#define NO_FAILURE ((struct failure){ 0 })
#define FAILURE(vendor_error) ((struct failure){ .code = (vendor_error) })
#define MISTAKE(vendor_error, name, text) ((struct failure){ vendor_error, NIC_ERR_##name, text })

/* nic.c: tables, time and scheduling */

static inline uint32_t nic_table_bucket(uint32_t id)
{
	return id * 0x9e3779b1U >> (32 - NIC_TABLE_BITS);
}

static inline void *nic_table_find(const struct nic_table *table, uint32_t id)
{
	struct nic_entry *entry = table->buckets[nic_table_bucket(id)];

	while (entry && entry->id != id)
		entry = entry->next;
	return entry;
}

void nic_table_add(struct nic_table *table, struct nic_entry *entry);
void nic_table_remove(struct nic_table *table, struct nic_entry *entry);

static inline void nic_forget_time(struct nic *nic)
{
	nic->now = NIC_NEVER;
}

uint64_t nic_now(struct nic *nic);
void nic_timer_start(struct nic *nic, struct nic_qp *qp, uint64_t delay_ns);
void nic_timer_remove(struct nic_qp *qp);

/* What became of a send queue's turn. */
enum turn {
	TURN_IDLE, /* Empty, or waiting for something that will schedule it again. */
	TURN_MORE,
	TURN_BLOCKED,
};

void nic_schedule(struct nic *nic, struct nic_wq *wq);
void nic_unschedule(struct nic *nic, struct nic_wq *wq);

/* memory.c */

bool nic_ring_is_legal(const struct nic_region *region, uint64_t size_bytes);
struct nic_view nic_region_view(const struct nic_region *region);

/* These fail only where nothing is mapped. */
void *nic_map(struct nic *nic, const struct nic_view *view, uint64_t offset, size_t *length,
	      bool write);
bool nic_read(struct nic *nic, const struct nic_view *view, uint64_t offset, void *to,
	      size_t length);
bool nic_write(struct nic *nic, const struct nic_view *view, uint64_t offset, const void *from,
	       size_t length);

/* The last byte of a message, held back because programs poll it. */
struct last_byte {
	uint8_t *at;
	uint8_t value;
};

static inline void last_byte_place(const struct last_byte *last)
{
	/* Whoever sees this byte must also see the rest of the message. */
	if (last->at)
		__atomic_store_n(last->at, last->value, __ATOMIC_RELEASE);
}

enum key_use {
	KEY_GATHER,
	KEY_SCATTER,
	KEY_REMOTE_READ,
	KEY_REMOTE_WRITE,
};

struct nic_mr *nic_mr_find(struct nic *nic, uint32_t key);
struct failure nic_resolve(struct nic *nic, uint32_t pd, const struct nic_remote_range *range,
			   enum key_use use, struct nic_view *view);
struct failure nic_store(struct nic *nic, const struct nic_view *view, uint64_t offset,
			 const uint8_t *from, size_t length, struct last_byte *last);

struct sgl {
	uint32_t count;
	uint64_t length;
	struct nic_remote_range sges[NIC_MAX_SEND_SGE + 1];
};

/* The span must lie within the list. With last, the final byte is left for the caller to place. */
struct failure nic_gather(struct nic *nic, uint32_t pd, const struct sgl *sgl, uint64_t offset,
			  uint8_t *to, uint32_t length);
struct failure nic_scatter(struct nic *nic, uint32_t pd, const struct sgl *sgl, uint64_t offset,
			   const uint8_t *from, uint32_t length, struct last_byte *last);

/* wqe.c */

struct wqe {
	uint32_t size_bytes;
	uint32_t type;
	uint32_t psn;
	uint32_t length;
	struct nic_remote_range oob_sge; /* SGE 0, if the header says that it is not payload. */
	struct sgl sgl;
	uint32_t words[SEND_WQE_MAX_BYTES / 4];
};

/* Each reads the WQE at a position below wq->head, and checks all that needs no other state. */
struct failure nic_wqe_read_send(struct nic *nic, const struct nic_wq *sq, uint32_t position,
				 struct wqe *wqe);
struct failure nic_wqe_read_recv(struct nic *nic, const struct nic_wq *rq, uint32_t position,
				 struct wqe *wqe);
uint32_t nic_wqe_count(struct nic *nic, const struct nic_wq *wq, uint32_t from, uint32_t to);
struct failure nic_wqe_check_rollback(struct nic *nic, const struct nic_wq *sq, uint32_t position);

/* cq.c */

static inline bool wq_is_send(const struct nic_wq *wq)
{
	return wq->kind <= NIC_MMQ;
}

/* The words are in the CPU's order; the last is filled in here. */
void nic_complete(struct nic *nic, const struct nic_wq *wq, uint32_t words[NIC_CQE_WORDS]);
void nic_cq_ring(struct nic *nic, struct nic_cq *cq, uint32_t index, bool arm);
void nic_release_cqes(struct nic *nic);

/* qp.c */

/* The caller fills in the queue first. */
void nic_wq_attach(struct nic *nic, struct nic_wq *wq);
void nic_wq_detach(struct nic *nic, struct nic_wq *wq);
void nic_wq_report(struct nic *nic, const struct nic_wq *wq, struct failure failure);

/* Stops the QP, and blames the oldest WQE that this queue has not finished. */
void nic_qp_fail(struct nic *nic, struct nic_wq *wq, struct failure failure);

/* requester.c and retire.c */

enum turn nic_serve_sq(struct nic *nic, struct nic_qp *qp, unsigned int *budget);
void nic_sq_count(struct nic *nic, const struct wqe *wqe);
void nic_sq_finish_unreliable(struct nic *nic, struct nic_qp *qp, const struct wqe *wqe);
void nic_take_response(struct nic *nic, struct nic_qp *qp, const struct packet *packet);
void nic_arm_psn(struct nic *nic, struct nic_qp *qp, uint32_t psn);
void nic_retry_timer_start(struct nic *nic, struct nic_qp *qp);
void nic_timer_expired(struct nic *nic, struct nic_qp *qp);

/* responder.c */

bool nic_take_request(struct nic *nic, struct nic_qp *qp, const struct packet *packet);
enum turn nic_serve_reads(struct nic *nic, struct nic_qp *qp, unsigned int *budget);

/* mmq.c, ud.c and eth.c */

enum turn nic_serve_mmq(struct nic *nic, struct nic_qp *qp, unsigned int *budget);
struct failure nic_invalidate(struct nic *nic, uint32_t pd, uint32_t key);
enum turn nic_serve_ud(struct nic *nic, struct nic_qp *qp, unsigned int *budget);
void nic_ud_receive(struct nic *nic, struct nic_qp *qp, const struct nic_route *route,
		    const struct packet *packet);
enum turn nic_serve_eth(struct nic *nic, struct nic_eth_wq *sq, unsigned int *budget);

/* inject.c and packet.c */

uint32_t nic_random(struct nic *nic);
bool nic_inject(struct nic *nic, double probability);

/* Each counts one WQE, and returns the vendor error that it is to get, or 0. */
uint32_t nic_inject_send(struct nic *nic);
uint32_t nic_inject_wqe(struct nic *nic, const struct nic_wqe_fault *fault, uint64_t *seen);

static inline bool nic_route_is_local(const struct nic_route *route)
{
	return !memcmp(route->src_ip, route->dest_ip, sizeof(route->src_ip));
}

/*
 * A provider wakes a sleeper with an empty WRITE that has no key, on a private connection inside
 * the adapter. The faults that stand for the network spare such a connection.
 */
static inline bool nic_qp_is_spared(const struct nic_qp *qp)
{
	return qp->own_peer || qp->only_wakes;
}

static inline bool nic_wire_is_cut(const struct nic *nic, const struct nic_qp *qp)
{
	if (nic_breaks(nic, NIC_LOOPBACK))
		return nic_route_is_local(&qp->attr.route);
	if (qp->own_peer)
		return nic_is(nic, NIC_DEAF_TO_SELF);
	return nic->faults.dead_peer_nth && nic->seen.packets + 1 >= nic->faults.dead_peer_nth &&
	       !nic_qp_is_spared(qp);
}

bool nic_delays(const struct nic *nic, enum nic_lane lane);
bool nic_delay(struct nic *nic, enum nic_lane lane, const struct nic_route *route,
	       const void *bytes, size_t length);
unsigned int nic_release_packets(struct nic *nic, enum nic_lane lane);
bool nic_deliver(struct nic *nic, const struct nic_route *route, const void *bytes, size_t length);

#endif
