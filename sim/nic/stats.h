// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The adapter's counters, and the mistakes that it can catch a driver making. */
#ifndef SIM_NIC_STATS_H
#define SIM_NIC_STATS_H

#include <stdint.h>

/*
 * Messages and bytes count once, at the requester: when acknowledged on RC, when sent otherwise.
 * The received ones count SENDs and WRITEs at the responder. Packets include retransmissions.
 */
#define NIC_STAT_LIST(X)                                                                           \
	X(MESSAGES, messages)                                                                      \
	X(BYTES, bytes)                                                                            \
	X(PACKETS, packets)                                                                        \
	X(DRIVER_ERRORS, driver_errors)                                                            \
	X(SENDS, sends)                                                                            \
	X(WRITES, writes)                                                                          \
	X(READS, reads)                                                                            \
	X(LEGACY_WQES, legacy_wqes)                                                                \
	X(EXTENDED_WQES, extended_wqes)                                                            \
	X(MMQ_WQES, mmq_wqes)                                                                      \
	X(MESSAGES_RECEIVED, messages_received)                                                    \
	X(BYTES_RECEIVED, bytes_received)                                                          \
	X(PACKETS_RECEIVED, packets_received)                                                      \
	X(PACKETS_DROPPED, packets_dropped)                                                        \
	X(RETRANSMITS, retransmits)                                                                \
	X(TIMEOUTS, timeouts)                                                                      \
	X(DUPLICATES, duplicates)                                                                  \
	X(ACKS, acks)                                                                              \
	X(NAKS, naks)                                                                              \
	X(RNR_NAKS, rnr_naks)                                                                      \
	X(DOORBELLS, doorbells)                                                                    \
	X(CQES, cqes)                                                                              \
	X(ERROR_CQES, error_cqes)                                                                  \
	X(CQ_EVENTS, cq_events)                                                                    \
	X(QPS_CONNECTED, qps_connected)                                                            \
	X(QP_ERRORS, qp_errors)                                                                    \
	X(FRAMES_SENT, frames_sent)                                                                \
	X(FRAMES_RECEIVED, frames_received)                                                        \
	X(FRAMES_DROPPED, frames_dropped)                                                          \
	X(FAULTS_INJECTED, faults_injected)

#define NIC_DRIVER_ERROR_LIST(X)                                                                   \
	X(DOORBELL_OFFSET, doorbell_offset)                                                        \
	X(DOORBELL_QUEUE, doorbell_queue)                                                          \
	X(DOORBELL_PAGE, doorbell_page)                                                            \
	X(DOORBELL_FIELD, doorbell_field)                                                          \
	X(DOORBELL_POSITION, doorbell_position)                                                    \
	X(DOORBELL_COUNT, doorbell_count)                                                          \
	X(DOORBELL_STATE, doorbell_state)                                                          \
	X(RING_OVERRUN, ring_overrun)                                                              \
	X(WQE_SIZE, wqe_size)                                                                      \
	X(WQE_FIELD, wqe_field)                                                                    \
	X(WQE_UNSUPPORTED, wqe_unsupported)                                                        \
	X(WQE_LENGTH, wqe_length)                                                                  \
	X(WQE_MTU, wqe_mtu)                                                                        \
	X(WQE_SEQUENCE, wqe_sequence)                                                              \
	X(RECV_WQE, recv_wqe)                                                                      \
	X(READ_WQE, read_wqe)                                                                      \
	X(ROLLBACK, rollback)                                                                      \
	X(CQ_INDEX, cq_index)                                                                      \
	X(CQ_OVERRUN, cq_overrun)                                                                  \
	X(DMA, dma)                                                                                \
	X(COMMAND, command) /* For embedders. */

#define NIC_STAT_ID(id, name) NIC_STAT_##id,
enum nic_stat {
	NIC_STAT_LIST(NIC_STAT_ID) NIC_STAT_COUNT
};

#define NIC_DRIVER_ERROR_ID(id, name) NIC_ERR_##id,
enum nic_driver_error {
	NIC_DRIVER_ERROR_LIST(NIC_DRIVER_ERROR_ID) NIC_ERR_COUNT
};

struct nic_stats {
	uint64_t count[NIC_STAT_COUNT];
	uint64_t driver_errors[NIC_ERR_COUNT]; /* They add up to count[NIC_STAT_DRIVER_ERRORS]. */
};

/* The lower-case names above, fit for JSON keys. */
const char *nic_stat_name(enum nic_stat stat);
const char *nic_driver_error_name(enum nic_driver_error error);

#endif
