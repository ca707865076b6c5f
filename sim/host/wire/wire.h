// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Carries packets and Ethernet frames through the nodes' rings. Nothing here waits for a peer.
 * Callers hold the model's lock, except where said.
 */
#ifndef SIM_HOST_WIRE_WIRE_H
#define SIM_HOST_WIRE_WIRE_H

#include "node.h"
#include "sim/nic/nic.h"

/* The adapter's callbacks. */
void *wire_reserve(void *context, const struct nic_route *route, enum nic_lane lane, size_t bytes);
void wire_commit(void *context, const struct nic_route *route, enum nic_lane lane, void *packet,
		 size_t bytes);
bool wire_peer_is_busy(void *context, const struct nic_route *route);
bool wire_send_frame(void *context, struct nic_eth_wq *sq, const void *frame, size_t bytes);

/* Prepares to reach a QP. Packets for one that nobody has are dropped. */
void wire_connect(uint32_t qpn);

/* From now on, receives every frame that is sent on the fabric; or with NULL, none. */
void wire_receive_frames(const struct nic_steering *steering);

/* Hands the adapter a batch from each ring. Returns nic_run_flags. */
unsigned int wire_receive(struct nic *nic);

/* The adapter has nothing left to send, so peers stop holding their timers for a READ response. */
void wire_note_all_sent(void);

/* Whether anything has arrived that wire_receive() has not seen. Needs no lock. */
bool wire_has_input(void);

/* Wakes the peers that have something new to read, or new room to write. */
void wire_wake_peers(void);

/* Wakes a node's thread, if it sleeps at least as deeply as @level. */
void wire_wake(struct node_header *header, enum node_sleep level);

/* Forgets every ring, when the node is new. */
void wire_reset(void);

#endif
