// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The model of a MANA adapter, as the program that embeds it sees it.
 *
 * The model has no globals, I/O, clock or lock, and never allocates, frees or blocks. The embedder
 * serialises all calls on one adapter, provides the storage of every object (it need not be
 * zeroed, and may be freed once the destroy call returns) and chooses every id and key. A callback
 * runs inside one of these calls and must not call back into the model, but for the const queries.
 *
 * Functions that return int give 0 or a positive errno. A refusal changes nothing.
 *
 * An embedder's loop is: nic_doorbell() for each store to a doorbell page, nic_receive() for each
 * packet that has arrived, then nic_run(); and nic_run() again by nic_deadline().
 */
#ifndef SIM_NIC_NIC_H
#define SIM_NIC_NIC_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "sim/nic/faults.h"
#include "sim/nic/stats.h"
#include "sim/nic/wire.h"

struct nic;
struct nic_cq;
struct nic_mr;
struct nic_qp;
struct nic_eth_wq;

/* What the firmware reports. */
enum {
	NIC_MAX_RING_BYTES = 1 << 20, /* Gives max_qp_wr. Only no-large-queues enforces it. */
	NIC_MAX_SEND_SGE = 30,
	NIC_MAX_RECV_SGE = 15,
	NIC_MAX_READS = 16,
	NIC_MAX_QPS = 1024, /* These four are the embedder's to enforce. */
	NIC_MAX_CQS = 1024,
	NIC_MAX_MRS = 65536,
	NIC_MAX_PDS = 1024,
	NIC_MAX_MESSAGE_BYTES = 16 << 20,
	NIC_MAX_FAST_PAGES = 504,
};

/* The firmware's feature bits, at their real positions. */
enum nic_feature {
	NIC_FEATURE_ERROR_CQES = 1 << 4,
	NIC_FEATURE_DEVICE_COUNTERS = 1 << 5,
	NIC_FEATURE_MSN_IN_WQE = 1 << 7,
	NIC_FEATURE_FMR_IN_OOB = 1 << 8,
	NIC_FEATURE_EXTENDED_WQES = 1 << 9,
	NIC_FEATURE_POW2_SQ = 1 << 14,
	NIC_FEATURES_ALL = 1 << 4 | 1 << 5 | 1 << 7 | 1 << 8 | 1 << 9 | 1 << 14,
};

#define NIC_NEVER UINT64_MAX

/* Each callback gets nic_config.ctx. Those marked optional may be null. */
struct nic_ops {
	/* Nanoseconds on a monotonic clock. */
	uint64_t (*now)(void *ctx);

	/*
	 * Optional; without it a bus address is a pointer. Returns where the address is mapped, and
	 * lowers *length to what is contiguous there; or null. The model keeps no such pointer
	 * between calls, so mappings may change.
	 */
	void *(*dma)(void *ctx, uint64_t address, size_t *length, bool write);

	/*
	 * Returns room for a packet of this length (at most NIC_PACKET_MAX), or null if the wire is
	 * full for now. For a destination that is dead or unknown, return scratch space and drop
	 * the packet: retries then run out. tx_commit() sends what was last reserved. A reservation
	 * may be abandoned, so it must change nothing. Packets for this same adapter come here too.
	 *
	 * An ACK is committed before the last byte of its message is placed and its CQE written;
	 * both have happened when nic_receive() returns, so wake the peer only after that.
	 */
	void *(*tx_reserve)(void *ctx, const struct nic_route *route, enum nic_lane lane,
			    size_t length);
	void (*tx_commit)(void *ctx, const struct nic_route *route, enum nic_lane lane,
			  void *packet, size_t length);

	/*
	 * Optional. Asked when a retry timer expires. True holds the timer for another period: the
	 * peer is alive, and packets to or from it are still unread or it has a READ to answer.
	 */
	bool (*peer_busy)(void *ctx, const struct nic_route *route);

	void (*cq_event)(void *ctx, struct nic_cq *cq);
	void (*qp_fatal)(void *ctx, struct nic_qp *qp);

	/* Optional. The error is already counted; the id is the queue's, the detail is static. */
	void (*driver_error)(void *ctx, enum nic_driver_error error, uint32_t id,
			     const char *detail);

	/* Optional. Takes a finished frame, without FCS; false if the wire is full for now. */
	bool (*eth_transmit)(void *ctx, struct nic_eth_wq *sq, const void *frame, size_t length);
};

struct nic_config {
	const struct nic_ops *ops;
	void *ctx;
	uint32_t features;
	uint64_t seed;
};

/* The adapter is about 1 MiB, most of which stays untouched. It must start zeroed. */
void nic_init(struct nic *nic, const struct nic_config *config);

/* The features to report: those configured, less any that a fault takes away. */
uint32_t nic_features(const struct nic *nic);

/* The kernel's request for error CQEs. Without it, QP_FATAL is the only sign of an error. */
void nic_enable_error_cqes(struct nic *nic, bool enable);

const struct nic_stats *nic_stats(const struct nic *nic);

/* Counts and reports a driver error that the embedder found. */
void nic_report(struct nic *nic, enum nic_driver_error error, uint32_t id, const char *detail);

/* Running */

/* A 64-bit store at this offset of this doorbell page. Sends nothing, but may raise an event. */
void nic_doorbell(struct nic *nic, uint32_t page, uint32_t offset, uint64_t value);

/* A 32-bit store, which only Ethernet queues take. */
void nic_doorbell32(struct nic *nic, uint32_t page, uint32_t offset, uint32_t value);

/* Draws whether the doorbells that were flushed together arrive last first. */
bool nic_reverses_doorbells(struct nic *nic);

/*
 * Takes one packet: BTH, extension headers, payload and padding, without ICRC. It may lie in memory
 * that a peer can write. Only UD needs the route (the sender's), which may otherwise be null.
 * Returns false if it must be offered again later, before any later packet of its lane and sender.
 */
bool nic_receive(struct nic *nic, const struct nic_route *route, const void *packet, size_t length);

enum nic_run_flags {
	NIC_RUN_WORKED = 1 << 0, /* Something happened. */
	NIC_RUN_MORE = 1 << 1,	 /* The budget ran out: call again, after receiving. */
	NIC_RUN_BLOCKED =
		1 << 2, /* The wire was full: call again when it has room or its reader died. */
};

/* Serves timers, then sends about budget packets at most. Returns nic_run_flags. */
unsigned int nic_run(struct nic *nic, unsigned int budget);

/* Whether nic_run() has work that waits for neither the deadline nor room on the wire. */
bool nic_has_work(const struct nic *nic);

/* When nic_run() is next needed, or NIC_NEVER. It may be early, and seldom moves earlier. */
uint64_t nic_deadline(const struct nic *nic);

/* Ids */

/* A range of numbers to draw from. The embedder fills in all but next, which starts at 0. */
struct nic_id_pool {
	uint32_t first;
	uint32_t count;
	uint64_t *used; /* count bits, zeroed. */
	uint32_t next;
};

/* Goes round the range, or takes the lowest free number under reuse-ids. ENOMEM if none is. */
int nic_id_get(const struct nic *nic, struct nic_id_pool *pool, uint32_t *id);
void nic_id_put(struct nic_id_pool *pool, uint32_t id);

/* Memory */

/*
 * A DMA region. Without pages it is contiguous and start is its bus address. With them, start is
 * the offset into the first page; the list is the embedder's, and must outlive the object.
 */
struct nic_region {
	uint64_t start;
	uint64_t length;
	const uint64_t *pages;
	uint32_t page_shift;
};

/* The firmware's numbers. */
enum nic_mr_type {
	NIC_MR_BUS = 1,	       /* Any bus address, for local access. */
	NIC_MR_VIRTUAL = 2,    /* region, at iova. */
	NIC_MR_FAST = 3,       /* Free until a REG_MR request fills fast_pages. */
	NIC_MR_ZERO_BASED = 4, /* region, at 0. */
	NIC_MR_DEVICE = 5,     /* region.length bytes of device_memory, at 0. */
	NIC_MR_WINDOW_1 = 6,   /* Windows hold a key, but nothing can bind them. */
	NIC_MR_WINDOW_2 = 7,
};

enum nic_right {
	NIC_LOCAL_READ = 1 << 0, /* Always granted. */
	NIC_LOCAL_WRITE = 1 << 1,
	NIC_REMOTE_READ = 1 << 2,
	NIC_REMOTE_WRITE = 1 << 3,
	NIC_REMOTE_ATOMIC = 1 << 4,
	NIC_BIND = 1 << 5,
};

/* An MR in this PD serves every queue, as a registered device's own bus-address key does. */
#define NIC_PD_ANY UINT32_MAX

struct nic_mr_attr {
	enum nic_mr_type type;
	uint32_t key; /* An index, unique and not 0, above an 8-bit tag. Both lkey and rkey. */
	uint32_t pd;
	uint32_t rights;
	uint64_t iova;
	struct nic_region region;
	void *device_memory;
	uint64_t *fast_pages;
	uint32_t max_fast_pages;
};

int nic_mr_create(struct nic *nic, struct nic_mr *mr, const struct nic_mr_attr *attr);
void nic_mr_destroy(struct nic *nic, struct nic_mr *mr);

/* Completion queues */

struct nic_cq_attr {
	uint32_t id;
	uint32_t doorbell_page;
	struct nic_region ring; /* 64 bytes an entry. */
	bool ethernet;		/* Lax arming, any number of entries, and no overrun check. */
};

int nic_cq_create(struct nic *nic, struct nic_cq *cq, const struct nic_cq_attr *attr);

/* EBUSY while a queue completes to it. */
int nic_cq_destroy(struct nic *nic, struct nic_cq *cq);

/* Queue pairs */

/* The verbs' numbers, here and for states and masks. */
enum nic_qp_type {
	NIC_QP_GSI = 1,
	NIC_QP_RC = 2,
	NIC_QP_UC = 3,
	NIC_QP_UD = 4,
};

enum nic_qp_state {
	NIC_QP_RESET,
	NIC_QP_INIT,
	NIC_QP_RTR,
	NIC_QP_RTS,
	NIC_QP_SQD,
	NIC_QP_SQE,
	NIC_QP_ERR,
};

/* In the order of the firmware's RC command. UC has SQ, RQ and MMQ; UD has SQ and RQ. */
enum nic_queue {
	NIC_SQ,
	NIC_RESPONDER_SQ,
	NIC_MMQ,
	NIC_REQUESTER_RQ,
	NIC_RQ,
	NIC_QUEUES,
};

struct nic_qp_attr {
	enum nic_qp_type type;
	/*
	 * Multiples of 4, not 0; the QP takes up to three ids from each. rq_id is the QP number,
	 * and is 1 for GSI.
	 */
	uint32_t sq_id;
	uint32_t rq_id;
	uint32_t pd;
	uint32_t doorbell_page;
	struct nic_cq *send_cq;
	struct nic_cq *recv_cq;
	/* Length 0 for a queue that is absent. The SQ's length counts any rollback area. */
	struct nic_region rings[NIC_QUEUES];
	uint32_t max_send_sge;
	uint32_t max_recv_sge;
	uint32_t fixed_wqe_bytes; /* RC: the size of every SQ WQE, or 0 for the legacy format. */
	bool msn_in_wqe;
};

int nic_qp_create(struct nic *nic, struct nic_qp *qp, const struct nic_qp_attr *attr);
void nic_qp_destroy(struct nic *nic, struct nic_qp *qp);

/* The id to return to the driver. The QP number is that of NIC_RQ. */
uint32_t nic_qp_queue_id(const struct nic_qp *qp, enum nic_queue queue);
enum nic_qp_state nic_qp_state(const struct nic_qp *qp);

enum nic_qp_mask {
	NIC_QP_STATE = 1 << 0,
	NIC_QP_ACCESS = 1 << 3,
	NIC_QP_QKEY = 1 << 6,
	NIC_QP_ROUTE = 1 << 7,
	NIC_QP_MTU = 1 << 8,
	NIC_QP_TIMEOUT = 1 << 9,
	NIC_QP_RETRY_COUNT = 1 << 10,
	NIC_QP_RNR_RETRY = 1 << 11,
	NIC_QP_RQ_PSN = 1 << 12,
	NIC_QP_MAX_READS = 1 << 13,
	NIC_QP_MIN_RNR_TIMER = 1 << 15,
	NIC_QP_SQ_PSN = 1 << 16,
	NIC_QP_MAX_DEST_READS = 1 << 17,
	NIC_QP_DEST_QPN = 1 << 20,
};

/*
 * Other mask bits are ignored. For a kernel that does not forward timeout, max_reads or access,
 * clear their bits: they default to 14, NIC_MAX_READS and everything.
 */
struct nic_qp_change {
	uint32_t mask;
	uint32_t state;
	uint32_t access; /* The verbs' flags: 2 is remote write, 4 remote read. */
	uint32_t qkey;
	uint32_t mtu; /* The verbs' code: 1 is 256 bytes, 5 is 4096. */
	uint32_t rq_psn;
	uint32_t sq_psn;
	uint32_t dest_qpn;
	uint32_t timeout;
	uint32_t retry_count;
	uint32_t rnr_retry;
	uint32_t min_rnr_timer;
	uint32_t max_reads;
	uint32_t max_dest_reads;
	struct nic_route route; /* Its dest_qpn is ignored. */
};

/* After ERR or RESET the QP does no more DMA, and all its CQEs are written. */
int nic_qp_modify(struct nic *nic, struct nic_qp *qp, const struct nic_qp_change *change);

/* Ethernet queues. Their ids share the spaces of the QPs' queues. */

struct nic_eth_wq_attr {
	bool send;
	uint32_t id;
	uint32_t pd; /* Or NIC_PD_ANY, to take any key. */
	uint32_t doorbell_page;
	struct nic_region ring;
	struct nic_cq *cq;
};

int nic_eth_wq_create(struct nic *nic, struct nic_eth_wq *wq, const struct nic_eth_wq_attr *attr);
void nic_eth_wq_destroy(struct nic *nic, struct nic_eth_wq *wq);

/* Writes the fence CQE of a receive queue. */
void nic_eth_fence(struct nic *nic, struct nic_eth_wq *rq);

enum {
	NIC_RSS_KEY_BYTES = 40,
	NIC_RSS_MAX_ENTRIES = 256,
	NIC_FRAME_MAX = 9018,
};

/* A port's steering, kept by the embedder. Queues go by id, so a stale one only drops frames. */
struct nic_steering {
	uint32_t default_rq; /* For what is not IP, and for everything if entries is 0. */
	uint32_t entries;
	uint32_t table[NIC_RSS_MAX_ENTRIES];
	uint8_t key[NIC_RSS_KEY_BYTES];
};

/* Delivers a frame, or drops it if there is no buffer. The embedder filters by MAC address. */
void nic_eth_receive(struct nic *nic, const struct nic_steering *steering, const void *frame,
		     size_t length);

/* Faults; faults.h has the grammar. */

/*
 * Replaces the faults, at any time. Every "Nth" and every time counts from this call. Call
 * nic_run() afterwards, to release what was held.
 */
void nic_set_faults(struct nic *nic, const struct nic_faults *faults);
const struct nic_faults *nic_faults(const struct nic *nic);
void nic_seed(struct nic *nic, uint64_t seed);

/* Call once before each firmware command. True: refuse it, as firmware would. */
bool nic_refuses(struct nic *nic, enum nic_command command);

/*
 * True once the remove fault has struck, or after nic_remove(). The adapter then does no DMA and
 * sends nothing; objects can still be destroyed. Look after nic_run(), and tell the driver.
 */
bool nic_removed(const struct nic *nic);
void nic_remove(struct nic *nic);

/* Only so that the objects can be embedded: their members are private. */
#include "sim/nic/objects.h"

#endif
