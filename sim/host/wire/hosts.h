// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The hosts of a fabric. A host is a set of addresses, and is there for as long as some run of
 * mana-sim has them. Hosts on the loopback reach no other, and the rest are all neighbours.
 * Addresses are GIDs, so IPv4 is ::ffff:a.b.c.d. Nothing here allocates or waits.
 */
#ifndef SIM_HOST_WIRE_HOSTS_H
#define SIM_HOST_WIRE_HOSTS_H

#include "sim/host/os/config.h"

/* Whether a port that is up has @ip. A host on the loopback has all of 127.0.0.0/8. */
bool host_answers_to(const struct host_network *host, const void *ip);

/*
 * Calls @visit with the folder of each living run that has @ip and that this one can reach, until a
 * call returns true. Returns whether one did. With a null @ip, it visits the runs of this host.
 */
typedef bool host_visitor(int run_folder, const struct host_network *host, void *context);
bool hosts_visit(const void *ip, host_visitor *visit, void *context);

/* Calls @visit with each file of this host's runs whose name starts with @prefix. It allocates. */
void hosts_visit_own_files(const char *prefix, void (*visit)(int fd, void *context), void *context);

/* The model's ARP, asked from our address @from: finds the MAC address of whoever has @ip. */
bool hosts_resolve(const void *from, const void *ip, uint8_t mac[6]);

/* Whether some host has @ip on a port that is down. */
bool hosts_link_is_down(const void *ip);

/* Tells the user why @ip did not resolve, unless that was also the last address that did not. */
void hosts_explain_absence(const void *from, const void *ip);

#endif
