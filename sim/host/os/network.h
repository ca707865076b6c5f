// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The ports of the RDMA device and their GIDs, which change during a run. mana-sim follows the
 * interfaces and writes them to a file in the run's folder, which the run's processes map.
 */
#ifndef SIM_HOST_OS_NETWORK_H
#define SIM_HOST_OS_NETWORK_H

#include <net/if.h>
#include <netinet/in.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define HOST_NETWORK_FILE "network"

enum {
	HOST_MAX_PORTS = 2,
	HOST_GID_TABLE = 16,
	HOST_EVENTS_KEPT = 256,
};

/* All are RoCE v2, and IPv4 is ::ffff:a.b.c.d. */
struct host_gid {
	struct in6_addr address;
	uint32_t prefix_bits; /* Of its subnet, out of 128. */
	uint32_t ifindex;     /* The port's interface or one above it. 0 in an empty entry. */
	char netdev[IF_NAMESIZE];
};

struct host_port {
	uint32_t ifindex;
	char netdev[IF_NAMESIZE];
	uint32_t mtu_bytes;
	uint8_t mac[6];
	uint16_t up;
	struct host_gid gids[HOST_GID_TABLE];
};

struct host_network {
	struct in_addr name; /* The run's first IPv4 address. Runs that share it are one host. */
	struct host_port ports[HOST_MAX_PORTS];
};

struct host_port_event {
	uint8_t port;
	uint8_t type; /* An enum ibv_event_type. */
};

/* The writer fills the copy that is not current, and may die at any time. */
struct host_network_file {
	atomic_uint version; /* Its lowest bit chooses the current copy. */
	struct host_network copies[2];
	atomic_uint event_count;
	struct host_port_event events[HOST_EVENTS_KEPT];
};

static inline bool host_address_is_loopback(struct in_addr address)
{
	return ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

static inline struct in6_addr host_gid_of_ipv4(struct in_addr address)
{
	return (struct in6_addr){ .s6_addr32 = { 0, 0, htonl(0xffff), address.s_addr } };
}

/* Returns the index of the GID at @ip, or -1. */
int host_gid_index(const struct host_port *port, const void *ip);

/* Returns the port that has the GID at @ip, or NULL. */
const struct host_port *host_port_with(const struct host_network *network, const void *ip);

/* Maps this run's file, for the functions below. None of them takes a lock. */
bool host_network_map(const char *run);
const struct host_network_file *host_network_file(void);

/* As they are now. Ports count from 1. */
struct host_network host_network(void);
struct host_port host_port(unsigned int number);

#endif
