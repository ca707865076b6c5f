// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Faults to inject, and their text form. docs/faults.md describes each item. */
#ifndef SIM_NIC_FAULTS_H
#define SIM_NIC_FAULTS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Firmware commands that can be refused. In a SPEC: alloc-context, alloc-pd and so on. */
enum nic_command {
	NIC_CMD_ANY, /* In a SPEC only. */
	NIC_CMD_ALLOC_CONTEXT,
	NIC_CMD_ALLOC_PD,
	NIC_CMD_DEALLOC_PD,
	NIC_CMD_REG_MR,
	NIC_CMD_DEREG_MR,
	NIC_CMD_ALLOC_MW,
	NIC_CMD_ALLOC_DM,
	NIC_CMD_CREATE_CQ,
	NIC_CMD_DESTROY_CQ,
	NIC_CMD_CREATE_QP,
	NIC_CMD_MODIFY_QP,
	NIC_CMD_DESTROY_QP,
	NIC_CMD_CREATE_WQ,
	NIC_CMD_DESTROY_WQ,
	NIC_CMD_OTHER,
	NIC_CMD_COUNT,
};

/* Items without a value. In a SPEC they are in lower case, with hyphens. */
enum nic_switch {
	NIC_HOLD_CQES,
	NIC_REUSE_IDS,
	NIC_NEAR_WRAP,
	NIC_NO_EXTENDED_WQES,
	NIC_NO_WINDOWS,
	NIC_NO_GUEST_RDMA,

	/* The other answer to each question that no source settles. */
	NIC_NO_ERROR_CQES,
	NIC_FATAL_BEFORE_CQE,
	NIC_FATAL_AFTER_CQE,
	NIC_CQE_ON_ERR,
	NIC_EXTRA_ERROR_CQES,
	NIC_UC_ERROR_NO_PSN,
	NIC_NAK_CQES,
	NIC_UNKNOWN_CQES,
	NIC_JUNK_BITS,
	NIC_LEGACY_FENCE_WAITS,
	NIC_LEGACY_SEND_INV,
	NIC_LEGACY_PADDING,
	NIC_EMPTY_SGES,
	NIC_INVALIDATE_ANY,
	NIC_LEGACY_MMQ,
	NIC_ANY_DOORBELL_PAGE,
	NIC_SHORT_DOORBELLS,
	NIC_ANY_TRANSITION,
	NIC_NO_LARGE_QUEUES,
	NIC_NO_SELF_CONNECT,
	NIC_DEAF_TO_SELF,
	NIC_NO_ZERO_READ_DEPTH,
	NIC_NO_MODIFY_IN_RTS,
	NIC_DEAF_TO_SAME_PSN,
	NIC_UNORDERED_DOORBELLS,
	NIC_SWITCH_COUNT,
};

/* What drivers infer about the hardware. To test mana-check, break=NAME has the model do this. */
enum nic_assumption {
	NIC_LOOPBACK,	     /* Drops what it sends to its own address. */
	NIC_EARLY_PSN_ARM,   /* Loses an arm for a PSN beyond the next, if the SQ is idle. */
	NIC_LATE_PSN_ARM,    /* Writes no CQE when a PSN already acknowledged is armed. */
	NIC_FAR_PSN_ARM,     /* Takes an armed PSN 2^22 ahead for an old one. */
	NIC_SECOND_PSN_ARM,  /* Ignores an arm while another is pending. */
	NIC_ONE_ACK_CQE,     /* Stays armed, and so writes a CQE for every ACK. */
	NIC_LATE_CQ_ARM,     /* Raises no event for a CQE that came before the arm. */
	NIC_CQ_ROUTING,	     /* Writes every CQE to the receive CQ. */
	NIC_READ_DATA,	     /* Completes a READ without its last byte. */
	NIC_READ_RING,	     /* Refuses a requester RQ of more than 4096 bytes. */
	NIC_READ_BATCH,	     /* Takes one scatter list from a doorbell that counts several. */
	NIC_READ_FENCE,	     /* Ignores the caller's fence. */
	NIC_EMPTY_WRITE,     /* Refuses an empty WRITE or READ for its key. */
	NIC_LARGE_MESSAGE,   /* Fails a message of more than 8 MiB. */
	NIC_RETRANSMIT,	     /* Gives up at the first RNR NAK. */
	NIC_RESET_POSITIONS, /* Keeps ring positions across RESET. */
	NIC_ERR_STOPS_DMA,   /* Goes on receiving in ERR. */
	NIC_ERROR_CODES,     /* Reports every error as 0x3ff. */
	NIC_USER_EXTENDED,   /* Fails every extended WQE; the check loopback shows it. */
	NIC_STALE_PADDING,   /* Fails an extended WQE whose padding is not zero. */
	NIC_ASSUMPTION_COUNT,
};

/* A vendor error for the nth WQE, counted from 1; 0 is none. */
struct nic_wqe_fault {
	uint32_t code;
	uint64_t nth;
};

enum {
	NIC_MAX_PARTITIONS = 8
};

/* A path that is cut both ways for a time. It is the wire's business, and the adapter ignores it.
 */
struct nic_partition {
	uint8_t ip[2][16]; /* GIDs. */
	uint64_t start_ns, end_ns;
};

/* All zeroes is no fault. It holds no pointer, so it can be copied between processes. */
struct nic_faults {
	double loss;
	double duplicate;
	double reorder;
	uint64_t delay_min_ns;
	uint64_t delay_max_ns;
	uint64_t dead_peer_nth; /* From the nth packet sent, the wire is cut both ways. */
	unsigned int partition_count;
	struct nic_partition partitions[NIC_MAX_PARTITIONS];
	struct nic_wqe_fault send_error;
	struct nic_wqe_fault recv_error;
	struct nic_wqe_fault mmq_error;
	bool refuse;
	enum nic_command refuse_command;
	uint64_t refuse_nth; /* 0 is every one. */
	uint64_t remove_nth; /* At the nth send WQE. */
	uint64_t remove_after_ns;
	uint64_t restore_after_ns; /* From a removal. Bringing it back is the embedder's job. */
	uint64_t max_cqe;
	bool on[NIC_SWITCH_COUNT];
	uint32_t broken; /* Bits of enum nic_assumption. */
};

/*
 * Adds the comma-separated items of spec to faults. Returns false with a one-line message in
 * error, and faults unchanged, if it has a mistake. It allocates nothing.
 */
bool nic_faults_parse(struct nic_faults *faults, const char *spec, char *error, size_t error_size);

#endif
