// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What a test may ask of the running adapters: new faults, and their counters. */
#ifndef SIM_PCI_CONTROL_H
#define SIM_PCI_CONTROL_H

#include <stdio.h>

#include "sim/pci/adapter.h"

/* The line being received. */
struct control {
	char line[1024];
	size_t length;
};

/*
 * Reads from the socket and answers each whole line; the first adapter leads to its peer. Returns
 * what vfio_user_serve() does.
 */
int control_serve(struct control *control, struct adapter *first, int socket);

/* Writes the totals of the adapter and its peer as JSON. */
void control_write_stats(FILE *file, const struct adapter *first);

#endif
