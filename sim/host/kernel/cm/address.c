// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* rdma_cm's addresses and ports: binding to this host's, and finding who has another. */
#include <errno.h>
#include <unistd.h>

#include "cm.h"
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
	return (struct in6_addr){
		.s6_addr32 = { 0, 0, htonl(0xffff), address->in.sin_addr.s_addr },
	};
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
	return ntohl(address->in.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

/* Returns -1 if the address is not the device's. On the loopback, "localhost" always is. */
int cm_own_gid_index(const union cm_address *address)
{
	struct in6_addr gid = as_ipv6(address);

	for (int i = 0; i < HOST_GIDS_IN_USE; i++)
		if (IN6_ARE_ADDR_EQUAL(&gid, &host_config()->gid[i]))
			return i;
	if (is_loopback(address) && host_is_on_loopback(host_config()))
		return HOST_GID_IPV4;
	return -1;
}

/* Zero for an address that has not been set. */
struct in6_addr cm_gid_of(const union cm_address *address)
{
	int index;

	if (!is_ip(address))
		return in6addr_any;
	index = cm_own_gid_index(address);
	return index < 0 ? as_ipv6(address) : host_config()->gid[index];
}

bool cm_path_is_cut(const struct cm_id *id)
{
	struct in6_addr source = cm_gid_of(&id->source), destination = cm_gid_of(&id->destination);

	return partitions_separate(host_config(), &source, &destination);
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

	if (!is_ip(address) || cm_own_gid_index(address) < 0)
		return false;
	if (listener->on_device)
		return own->family == address->family &&
		       cm_own_gid_index(own) == cm_own_gid_index(address);
	return own->family == address->family ||
	       (own->family == AF_INET6 && !listener->family_only);
}

/* Returns @address with the device's IP address, of the same kind, in place of its own. */
static union cm_address on_this_host(union cm_address address)
{
	const struct host_config *config = host_config();

	if (address.family == AF_INET)
		address.in.sin_addr = config->address;
	else if (IN6_IS_ADDR_V4MAPPED(&address.in6.sin6_addr))
		address.in6.sin6_addr = config->gid[HOST_GID_IPV4];
	else
		address.in6.sin6_addr = config->gid[HOST_GID_IPV6];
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
	uint8_t mac[sizeof(config->mac)];
	bool exists = hosts_resolve(config, &to, mac);

	if (exists && !partitions_separate(config, &from, &to)) {
		if (!cm_event_add(id, RDMA_CM_EVENT_ADDR_RESOLVED, 0))
			return ENOMEM;
		id->source = source;
		id->on_device = true;
		cm_id_set_state(id, CM_ADDR_RESOLVED);
		return 0;
	}
	if (!exists && host_is_on_loopback(config)) {
		hosts_explain_absence(config, &to);
		return fail_to_resolve(id, EHOSTUNREACH);
	}
	if (id->waited_ms < id->resolve_timeout_ms && !cm_socket_retry_later(id)) {
		cm_id_set_state(id, CM_ADDR_QUERY);
		return 0;
	}
	if (!exists)
		hosts_explain_absence(config, &to);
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
