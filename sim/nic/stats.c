// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The counters' names and sums, and those that firmware reports for the port. */
#include "sim/nic/internal.h"

#define NAME_OF(id, name) #name,

const struct nic_stats *nic_stats(const struct nic *nic)
{
	return &nic->stats;
}

const char *nic_stat_name(enum nic_stat stat)
{
	static const char *const names[] = { NIC_STAT_LIST(NAME_OF) };

	return names[stat];
}

const char *nic_driver_error_name(enum nic_driver_error error)
{
	static const char *const names[] = { NIC_DRIVER_ERROR_LIST(NAME_OF) };

	return names[error];
}

const char *nic_port_counter_name(enum nic_port_counter counter)
{
	static const char *const names[] = { NIC_PORT_COUNTER_LIST(NAME_OF) };

	return names[counter];
}

void nic_stats_add(struct nic_stats *sum, const struct nic_stats *a, const struct nic_stats *b)
{
	for (int i = 0; i < NIC_STAT_COUNT; i++)
		sum->count[i] = a->count[i] + b->count[i];
	for (int i = 0; i < NIC_ERR_COUNT; i++)
		sum->driver_errors[i] = a->driver_errors[i] + b->driver_errors[i];
	for (int i = 0; i < NIC_PORT_COUNTERS; i++)
		sum->port[i] = a->port[i] + b->port[i];
}

void nic_port_counters(const struct nic_stats *stats, uint64_t values[NIC_PORT_COUNTERS])
{
	memcpy(values, stats->port, sizeof(stats->port));
	values[NIC_PORT_TIMEOUTS] = stats->count[NIC_STAT_TIMEOUTS];
	values[NIC_PORT_RNR_NAKS_SENT] = stats->count[NIC_STAT_RNR_NAKS];
	values[NIC_PORT_FATAL_ERRORS] = stats->count[NIC_STAT_QP_ERRORS];
	values[NIC_PORT_TX_PACKETS] = stats->count[NIC_STAT_PACKETS];
	values[NIC_PORT_RX_PACKETS] = stats->count[NIC_STAT_PACKETS_RECEIVED];
}

/* Which error raises which counter is a guess, from the names of both. */
static enum nic_port_counter counter_of(uint32_t vendor_error)
{
	switch (vendor_error) {
	case RX_INVALID_REQ_NAK:
		return NIC_PORT_INVALID_REQUEST_NAKS;
	case RX_REMOTE_ACCESS_NAK:
		return NIC_PORT_ACCESS_NAKS;
	case RX_REMOTE_OP_NAK:
		return NIC_PORT_OPERATION_NAKS;
	case RX_MSG_LEN_OVFL:
		return NIC_PORT_LENGTH_ERRORS;
	case TX_MSG_ACCESS:
	case TX_MSG_RANGE:
	case TX_MSG_CONFIG:
		return NIC_PORT_PROTECTION_ERRORS;
	case RX_RKEY_MISCONFIG:
	case RX_RKEY_RIGHT:
	case RX_RKEY_RANGE:
		return NIC_PORT_ACCESS_ERRORS;
	case RX_OP_REQ:
	case RX_PKT_LEN:
	case RX_SGE_MISCONFIG:
	case RX_SGE_RIGHT:
	case RX_SGE_RANGE:
		return NIC_PORT_QP_ERRORS;
	case RX_MALFORMED_WQE:
		return NIC_PORT_MALFORMED_WQES;
	case RX_RNR_NAK:
		return NIC_PORT_RNR_RETRIES_EXCEEDED;
	case TX_RETRY_LIMIT:
		return NIC_PORT_RETRIES_EXCEEDED;
	default:
		return NIC_PORT_OTHER_ERRORS;
	}
}

void nic_count_qp_error(struct nic *nic, uint32_t vendor_error)
{
	nic_count(nic, NIC_STAT_QP_ERRORS);
	nic->stats.port[counter_of(vendor_error)]++;
}
