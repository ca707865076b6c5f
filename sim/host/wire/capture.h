// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Appends what this process sends to the file of --pcap. Callers hold the model's lock. */
#ifndef SIM_HOST_WIRE_CAPTURE_H
#define SIM_HOST_WIRE_CAPTURE_H

#include "sim/nic/wire.h"

/* Returns 0 or an errno. Opening twice, or with no --pcap, does nothing. */
int capture_open(void);
void capture_close(void);

void capture_packet(const struct nic_route *route, const void *packet, size_t bytes);
void capture_frame(const void *frame, size_t bytes);

#endif
