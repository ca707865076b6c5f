// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* rdma_cm's addresses and ports: binding to this host's, and finding who has another. */
#include <errno.h>
#include <unistd.h>

#include "cm.h"
#include "sim/host/kernel/presence.h"
#include "sim/host/os/config.h"
#include "sim/host/wire/hosts.h"
#include "sim/host/wire/partition.h"

enum {
	FIRST_EPHEMERAL_PORT = 32768,
	EPHEMERAL_PORTS = 61000 - FIRST_EPHEMERAL_PORT,
};

static bool is_ip(const union cm_address *address)
{
	return address->family == AF_INET || address->family == AF_INET6;
}

static struct in6_addr as_ipv6(const union cm_address *address)
{
	if (address->family == AF_INET6)
		return address->in6.sin6_addr;
	return host_gid_of_ipv4(address->in.sin_addr);
}

static bool is_wildcard(const union cm_address *address)
{
	if (address->family == AF_INET6)
		return IN6_IS_ADDR_UNSPECIFIED(&address->in6.sin6_addr);
	return address->in.sin_addr.s_addr == htonl(INADDR_ANY);
}

static bool is_loopback(const union cm_address *address)
{
	if (address->family == AF_INET6)
		return IN6_IS_ADDR_LOOPBACK(&address->in6.sin6_addr);
	return host_address_is_loopback(address->in.sin_addr);
}

/* Zero for an address that has not been set. On the loopback, every "localhost" is the device's. */
struct in6_addr cm_gid_of(const union cm_address *address)
{
	struct host_port port = host_port(CM_PORT);
	struct in6_addr gid = as_ipv6(address);

	if (!is_ip(address))
		return in6addr_any;
	if (is_loopback(address) && host_is_on_loopback(host_config()) &&
	    host_gid_index(&port, &gid) < 0)
		return host_gid_of_ipv4(host_config()->address);
	return gid;
}

/* Returns -1 if the address is not the device's. */
int cm_own_gid_index(const union cm_address *address)
{
	struct host_port port = host_port(CM_PORT);
	struct in6_addr gid = cm_gid_of(address);

	return host_gid_index(&port, &gid);
}

bool cm_path_is_cut(const struct cm_id *id)
{
	struct in6_addr source = cm_gid_of(&id->source), destination = cm_gid_of(&id->destination);

	return partitions_separate(host_config(), &source, &destination) ||
	       hosts_link_is_down(&source) || hosts_link_is_down(&destination);
}

/* Linux keeps loopback addresses off every device, and so treats them as wildcards. */
static bool names_no_device(const union cm_address *address)
{
	return is_wildcard(address) || (is_loopback(address) && cm_own_gid_index(address) < 0);
}

/* The port is at the same place in both families. */
static uint16_t port_of(const union cm_address *address)
{
	return ntohs(address->in.sin_port);
}

static int claim_any_port(struct cm_id *id, union cm_address *address)
{
	static unsigned int tried;
	unsigned int start = getpid() * 101;
	int error = EADDRINUSE;

	for (int i = 0; i < EPHEMERAL_PORTS && error == EADDRINUSE; i++) {
		address->in.sin_port =
			htons(FIRST_EPHEMERAL_PORT + (start + tried++) % EPHEMERAL_PORTS);
		error = cm_socket_claim_port(id, port_of(address));
	}
	return error == EADDRINUSE ? EADDRNOTAVAIL : error;
}

int cm_bind(struct cm_id *id, const union cm_address *address)
{
	union cm_address bound = *address;
	int error;

	if (!is_ip(address) || id->state != CM_IDLE)
		return EINVAL;
	if (!names_no_device(address) && cm_own_gid_index(address) < 0)
		return EADDRNOTAVAIL;
	if (!names_no_device(address) && !devices_are_present())
		return ENODEV;
	error = cm_watch_start();
	if (error)
		return error;
	error = port_of(address) ? cm_socket_claim_port(id, port_of(address)) :
				   claim_any_port(id, &bound);
	if (error)
		return error;
	/* Such ids share a port until one of them listens. */
	if (id->reuse_address && port_of(address))
		cm_socket_close(id);
	id->source = bound;
	id->on_device = !names_no_device(address);
	cm_id_set_state(id, CM_BOUND);
	return 0;
}

int cm_listen(struct cm_id *id)
{
	int error = 0;

	if (id->state == CM_IDLE)
		error = cm_bind(id, &(union cm_address){ .in6.sin6_family = AF_INET });
	else if (id->state != CM_BOUND)
		error = EINVAL;
	else if (!id->holds_port)
		error = cm_socket_claim_port(id, port_of(&id->source));
	if (!error)
		error = cm_socket_listen(id);
	if (!error)
		cm_id_set_state(id, CM_LISTENING);
	return error;
}

bool cm_listens_on(const struct cm_id *listener, const union cm_address *address)
{
	const union cm_address *own = &listener->source;

	if (!is_ip(address) || cm_own_gid_index(address) < 0 || listener->state != CM_LISTENING ||
	    !devices_are_present() || !host_has_cm(host_config()))
		return false;
	if (listener->on_device)
		return own->family == address->family &&
		       cm_own_gid_index(own) == cm_own_gid_index(address);
	return own->family == address->family ||
	       (own->family == AF_INET6 && !listener->family_only);
}

static bool is_in_subnet(const struct in6_addr *address, const struct host_gid *gid)
{
	for (unsigned int bit = 0; bit < gid->prefix_bits; bit++)
		if ((address->s6_addr[bit / 8] ^ gid->address.s6_addr[bit / 8]) & 0x80 >> bit % 8)
			return false;
	return true;
}

/* The first GID in the subnet of @peer; else the first of its kind; else GID 0. */
static struct in6_addr gid_facing(struct in6_addr peer)
{
	struct host_port port = host_port(CM_PORT);
	const struct host_gid *first = NULL;

	for (const struct host_gid *gid = port.gids; gid < port.gids + HOST_GID_TABLE; gid++) {
		if (!gid->ifindex ||
		    IN6_IS_ADDR_V4MAPPED(&gid->address) != IN6_IS_ADDR_V4MAPPED(&peer))
			continue;
		if (is_in_subnet(&peer, gid))
			return gid->address;
		first = first ?: gid;
	}
	return (first ?: port.gids)->address;
}

/* Returns @address with the device's IP address that faces it in place of its own. */
static union cm_address on_this_host(union cm_address address)
{
	struct in6_addr gid = gid_facing(as_ipv6(&address));

	if (address.family == AF_INET)
		address.in.sin_addr.s_addr = IN6_IS_ADDR_V4MAPPED(&gid) ? gid.s6_addr32[3] : 0;
	else
		address.in6.sin6_addr = gid;
	return address;
}

/* The address from which the id will reach its destination. */
static union cm_address choose_source(const struct cm_id *id)
{
	union cm_address source = id->destination;

	if (id->on_device)
		return id->source;
	if (cm_own_gid_index(&source) < 0)
		source = on_this_host(source);
	source.in.sin_port = id->source.in.sin_port;
	return source;
}

static int fail_to_resolve(struct cm_id *id, int error)
{
	cm_id_set_state(id, CM_BOUND);
	return cm_event_add(id, RDMA_CM_EVENT_ADDR_ERROR, -error) ? 0 : ENOMEM;
}

/* As with ARP, a host may still come up, or a path heal, until the program's timeout. */
static int try_to_resolve(struct cm_id *id)
{
	const struct host_config *config = host_config();
	union cm_address source = choose_source(id);
	struct in6_addr from = cm_gid_of(&source), to = cm_gid_of(&id->destination);
	uint8_t mac[6];
	bool exists = hosts_resolve(&from, &to, mac);

	if (!devices_are_present() || cm_own_gid_index(&source) < 0)
		return fail_to_resolve(id, ENODEV);
	if (exists && !partitions_separate(config, &from, &to)) {
		if (!cm_event_add(id, RDMA_CM_EVENT_ADDR_RESOLVED, 0))
			return ENOMEM;
		id->source = source;
		id->on_device = true;
		cm_id_set_state(id, CM_ADDR_RESOLVED);
		return 0;
	}
	if (!exists && host_is_on_loopback(config)) {
		hosts_explain_absence(&from, &to);
		return fail_to_resolve(id, EHOSTUNREACH);
	}
	if (id->waited_ms < id->resolve_timeout_ms) {
		cm_socket_retry_later(id);
		cm_id_set_state(id, CM_ADDR_QUERY);
		return 0;
	}
	if (!exists)
		hosts_explain_absence(&from, &to);
	return fail_to_resolve(id, ETIMEDOUT);
}

int cm_resolve_address(struct cm_id *id, const union cm_address *source,
		       const union cm_address *destination, uint32_t timeout_ms)
{
	union cm_address any = { .in6.sin6_family = destination->family };
	int error = 0;

	if (!is_ip(destination))
		return EINVAL;
	if (id->state == CM_IDLE)
		error = cm_bind(id, source->family ? source : &any);
	if (error)
		return error;
	if (id->state != CM_BOUND || id->source.family != destination->family)
		return EINVAL;
	/* A wildcard means this host, as it does to connect(2). */
	id->destination = is_wildcard(destination) ? on_this_host(*destination) : *destination;
	id->resolve_timeout_ms = timeout_ms;
	id->waited_ms = 0;
	return try_to_resolve(id);
}

void cm_resolve_address_again(struct cm_id *id)
{
	cm_socket_unwatch(id);
	try_to_resolve(id);
}
