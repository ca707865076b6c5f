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

/*
 * The port's counters, in firmware's order and under Linux's names. Only the names are known, so
 * what the model counts in each is a guess. Its bytes are payload, retransmissions included.
 */
#define NIC_PORT_COUNTER_LIST(X)                                                                   \
	X(TIMEOUTS, requester_timeout)                                                             \
	X(SEQUENCE_NAKS_RECEIVED, requester_oos_nak)                                               \
	X(RNR_NAKS_RECEIVED, requester_rnr_nak)                                                    \
	X(RNR_NAKS_SENT, responder_rnr_nak)                                                        \
	X(OUT_OF_SEQUENCE, responder_oos)                                                          \
	X(DUPLICATE_REQUESTS, responder_dup_request)                                               \
	X(IMPLICIT_NAKS, requester_implicit_nak)                                                   \
	X(READ_PSN_MISMATCHES, requester_readresp_psn_mismatch)                                    \
	X(INVALID_REQUEST_NAKS, nak_inv_req)                                                       \
	X(ACCESS_NAKS, nak_access_error)                                                           \
	X(OPERATION_NAKS, nak_opp_error)                                                           \
	X(INVALID_READ_NAKS, nak_inv_read)                                                         \
	X(LENGTH_ERRORS, responder_local_len_error)                                                \
	X(PROTECTION_ERRORS, requestor_local_prot_error)                                           \
	X(ACCESS_ERRORS, responder_rem_access_error)                                               \
	X(QP_ERRORS, responder_local_qp_error)                                                     \
	X(MALFORMED_WQES, responder_malformed_wqe)                                                 \
	X(OTHER_ERRORS, general_hw_error)                                                          \
	X(RNR_RETRIES_EXCEEDED, requester_rnr_nak_retries_exceeded)                                \
	X(RETRIES_EXCEEDED, requester_retries_exceeded)                                            \
	X(FATAL_ERRORS, total_fatal_error)                                                         \
	X(CNPS, received_cnps)                                                                     \
	X(QPS_CONGESTED, num_qps_congested)                                                        \
	X(RATE_INCREASES, rate_inc_events)                                                         \
	X(QPS_RECOVERED, num_qps_recovered)                                                        \
	X(RATE, current_rate)                                                                      \
	X(RX_DUPLICATES, dup_rx_requests)                                                          \
	X(TX_BYTES, tx_bytes)                                                                      \
	X(RX_BYTES, rx_bytes)                                                                      \
	X(RX_SENDS, rx_send_requests)                                                              \
	X(RX_WRITES, rx_write_requests)                                                            \
	X(RX_READS, rx_read_requests)                                                              \
	X(TX_PACKETS, tx_packets)                                                                  \
	X(RX_PACKETS, rx_packets)

#define NIC_STAT_ID(id, name) NIC_STAT_##id,
enum nic_stat {
	NIC_STAT_LIST(NIC_STAT_ID) NIC_STAT_COUNT
};

#define NIC_DRIVER_ERROR_ID(id, name) NIC_ERR_##id,
enum nic_driver_error {
	NIC_DRIVER_ERROR_LIST(NIC_DRIVER_ERROR_ID) NIC_ERR_COUNT
};

#define NIC_PORT_COUNTER_ID(id, name) NIC_PORT_##id,
enum nic_port_counter {
	NIC_PORT_COUNTER_LIST(NIC_PORT_COUNTER_ID) NIC_PORT_COUNTERS
};

struct nic_stats {
	uint64_t count[NIC_STAT_COUNT];
	uint64_t driver_errors[NIC_ERR_COUNT]; /* They add up to count[NIC_STAT_DRIVER_ERRORS]. */
	uint64_t port[NIC_PORT_COUNTERS]; /* Those that count[] lacks. Use nic_port_counters(). */
};

/* The lower-case names above, fit for JSON keys. */
const char *nic_stat_name(enum nic_stat stat);
const char *nic_driver_error_name(enum nic_driver_error error);
const char *nic_port_counter_name(enum nic_port_counter counter);

void nic_stats_add(struct nic_stats *sum, const struct nic_stats *a, const struct nic_stats *b);
void nic_port_counters(const struct nic_stats *stats, uint64_t values[NIC_PORT_COUNTERS]);

#endif
