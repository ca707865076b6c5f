// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The hosts of a fabric. A host is a set of addresses, and is there for as long as some run of
 * mana-sim has them. Hosts on the loopback reach no other, and the rest are all neighbours.
 * Addresses are GIDs, so IPv4 is ::ffff:a.b.c.d. Nothing here allocates or waits.
 */
#ifndef SIM_HOST_WIRE_HOSTS_H
#define SIM_HOST_WIRE_HOSTS_H

#include "sim/host/os/config.h"

/* The file in a run's folder that holds its struct host_addresses. */
#define HOST_ADDRESSES_FILE "addresses"
#define HOST_MAX_ADDRESSES 4

struct host_addresses {
	struct in6_addr ip[HOST_MAX_ADDRESSES]; /* Those not in use are zero. */
	uint8_t mac[6];
	bool on_loopback; /* It then has all of 127.0.0.0/8. */
};

struct host_addresses host_addresses_of(const struct host_config *config);
bool host_has_address(const struct host_addresses *host, const void *ip);

/*
 * Calls @visit with the folder of each living run that has @ip and that this one can reach, until a
 * call returns true. Returns whether one did.
 */
typedef bool host_visitor(int run_folder, const struct host_addresses *host, void *context);
bool hosts_visit(const struct host_config *config, const void *ip, host_visitor *visit,
		 void *context);

/* The model's ARP: finds the MAC address of whoever has @ip, which may be this host. */
bool hosts_resolve(const struct host_config *config, const void *ip, uint8_t mac[6]);

/* Tells the user why @ip did not resolve, unless that was also the last address that did not. */
void hosts_explain_absence(const struct host_config *config, const void *ip);

#endif
