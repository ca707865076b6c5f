// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The cable between two adapters. RoCE packets bypass the Ethernet queues, and can loop back. */
#include <string.h>

#include "sim/pci/commands.h"

/* Where a packet goes: null if nobody would answer to its addresses. */
static struct wire_queue *queue_for(struct adapter *from, const struct nic_route *route,
				    enum nic_lane lane)
{
	struct adapter *peer = from->peer;

	if (rnic_find_gid(from->rnic, route->dest_ip))
		return &from->from_self[lane];
	if (peer && rnic_find_gid(peer->rnic, route->dest_ip) &&
	    !memcmp(route->dest_mac, peer->port.mac, ETH_ALEN))
		return &peer->from_peer[lane];
	return NULL;
}

void *wire_reserve(void *adapter, const struct nic_route *route, enum nic_lane lane, size_t length)
{
	struct adapter *from = adapter;
	struct wire_queue *queue = queue_for(from, route, lane);

	(void)length;
	if (!queue)
		return from->discarded;
	if (queue->tail - queue->head == WIRE_SLOTS)
		return NULL;
	return queue->slots[queue->tail % WIRE_SLOTS].bytes;
}

void wire_commit(void *adapter, const struct nic_route *route, enum nic_lane lane, void *packet,
		 size_t length)
{
	struct wire_queue *queue = queue_for(adapter, route, lane);
	struct wire_packet *slot;

	if (!queue)
		return;
	slot = container_of(packet, struct wire_packet, bytes);
	slot->route = *route;
	slot->length = length;
	queue->tail++;
}

static bool holds_packets(const struct adapter *adapter)
{
	for (unsigned int lane = 0; adapter && lane < NIC_LANES; lane++)
		if (adapter->from_self[lane].head != adapter->from_self[lane].tail ||
		    adapter->from_peer[lane].head != adapter->from_peer[lane].tail)
			return true;
	return false;
}

/* A host that keeps this process off the CPU must not cost a connection its retries. */
bool wire_busy(void *adapter, const struct nic_route *route)
{
	struct adapter *from = adapter;

	return queue_for(from, route, NIC_LANE_REQUEST) &&
	       (holds_packets(from) || holds_packets(from->peer));
}

static bool deliver(struct adapter *adapter, struct wire_queue *queue)
{
	uint32_t start = queue->head, end = queue->tail;

	for (; queue->head != end; queue->head++) {
		const struct wire_packet *packet = &queue->slots[queue->head % WIRE_SLOTS];

		if (!nic_receive(&adapter->nic, &packet->route, packet->bytes, packet->length))
			break;
	}
	return queue->head != start;
}

bool wire_deliver(struct adapter *adapter)
{
	bool took = false;

	for (unsigned int lane = 0; lane < NIC_LANES; lane++) {
		took |= deliver(adapter, &adapter->from_self[lane]);
		took |= deliver(adapter, &adapter->from_peer[lane]);
	}
	return took;
}

bool wire_transmit_frame(void *adapter, struct nic_eth_wq *sq, const void *frame, size_t length)
{
	struct adapter *peer = ((struct adapter *)adapter)->peer;
	const uint8_t *destination = frame;

	(void)sq;
	/* No command sets a filter, so a port takes its own address and every group address. */
	if (peer && peer->port.receiving && length >= ETH_HLEN &&
	    ((destination[0] & 1) || !memcmp(destination, peer->port.mac, ETH_ALEN)))
		nic_eth_receive(&peer->nic, &peer->port.steering, frame, length);
	return true;
}
