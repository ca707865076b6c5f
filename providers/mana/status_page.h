// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The status page, which each context writes and mana-top reads.
 *
 * It is a memfd that holds a header and then an entry for each QP, in the host's byte order. It has
 * no keys, addresses of memory or data. Any change to this file's layouts needs a new version.
 */
#ifndef MANA_STATUS_PAGE_H
#define MANA_STATUS_PAGE_H

#include <assert.h>
#include <stdint.h>
#include <time.h>

#define STATUS_MEMFD_NAME "libmana-status"
#define STATUS_MAGIC UINT64_C(0x74617473616e616d)
#define STATUS_VERSION 1
#define STATUS_MAX_QPS (1 << 18)
#define STATUS_UNLIMITED UINT64_MAX

enum {
	STATUS_DEVICE_REMOVED = 1 << 0,
	STATUS_INCOMPLETE = 1 << 1, /* The context has more QPs than the page. */
};

struct status_header {
	/* Every version starts with these three. A forked child has the page too, but not the pid.
	 */
	uint64_t magic;
	uint32_t version;
	uint32_t pid;

	uint32_t sequence; /* Odd while the entries are being rewritten. */
	uint32_t qp_count;
	uint64_t refreshed_ms; /* By status_now_ms(). */
	uint64_t pinned_bytes;
	uint64_t memlock_bytes;
	uint64_t srq_discarded; /* Acknowledged messages that its SRQs have lost. */
	uint32_t failed_wakeups;
	uint32_t owed_wakeups; /* CQs whose sleeper has still not been woken. */
	uint32_t unpolled_ms;  /* The longest that a CQ has had completions, and none was taken. */
	uint32_t flags;
	char device[64];
	char sysfs_path[888]; /* The device's folder, with every link followed; or empty. */
};

enum {
	/* One of the sends outstanding is signalled. The others may have been done long ago. */
	STATUS_QP_SIGNALLED = 1 << 0,
	STATUS_QP_UNPOLLED =
		1 << 1, /* Its send CQ has completions, and none has been taken lately. */
	STATUS_QP_ON_SRQ = 1 << 2,
};

/* In the order of enum mana_ud_drop. */
enum status_drop {
	STATUS_DROP_UNSENT,
	STATUS_DROP_OVERFLOW,
	STATUS_DROP_FOREIGN,
	STATUS_DROP_ADDRESS,
	STATUS_DROP_QKEY,
	STATUS_DROP_TOO_LONG,
	STATUS_DROP_NO_RECEIVE,
	STATUS_DROP_CAUSES,
};

struct status_ud {
	uint64_t sent;
	uint64_t sent_bytes;
	uint64_t received;
	uint64_t received_bytes;
	uint64_t drops[STATUS_DROP_CAUSES];
};

struct status_qp {
	uint32_t qp_num;
	uint8_t type;  /* enum ibv_qp_type */
	uint8_t state; /* enum ibv_qp_state */
	uint8_t port;
	uint8_t flags;
	uint8_t peer_gid[16];
	uint32_t peer_qp_num;
	uint16_t error_status; /* The enum ibv_wc_status of its first error, if that is known. */
	uint16_t vendor_err;

	uint32_t send_depth;
	uint32_t sends_outstanding;
	uint32_t sends_staged;	  /* Those of them that the adapter has not been given in full. */
	uint32_t waiting_ms;	  /* For how long none of them has completed. */
	uint32_t receives_posted; /* To its SRQ, if it has one. */

	uint32_t srq_held;
	uint32_t srq_buffers;
	uint32_t srq_buffer_bytes;
	struct status_ud ud;
};

static_assert(sizeof(struct status_header) == 1024, "a new layout needs a new version");
static_assert(sizeof(struct status_qp) == 152, "a new layout needs a new version");

static inline uint64_t status_now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * UINT64_C(1000) + now.tv_nsec / 1000000;
}

static inline uint64_t status_qp_offset(uint32_t index)
{
	return sizeof(struct status_header) + (uint64_t)index * sizeof(struct status_qp);
}

#endif
