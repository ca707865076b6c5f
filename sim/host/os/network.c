// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Reads the ports and GIDs that mana-sim keeps up to date. */
#include "network.h"

#include <limits.h>
#include <string.h>

#include "libc.h"
#include "memory.h"

static const struct host_network_file *file;

int host_gid_index(const struct host_port *port, const void *ip)
{
	for (int i = 0; i < HOST_GID_TABLE; i++)
		if (port->gids[i].ifindex &&
		    !memcmp(ip, &port->gids[i].address, sizeof(struct in6_addr)))
			return i;
	return -1;
}

const struct host_port *host_port_with(const struct host_network *network, const void *ip)
{
	const struct host_port *found = NULL;

	/* Ports that share an interface share an address, and one of them may be down. */
	for (int i = 0; i < HOST_MAX_PORTS && !(found && found->up); i++)
		if (host_gid_index(&network->ports[i], ip) >= 0)
			found = &network->ports[i];
	return found;
}

bool host_network_map(const char *run)
{
	char path[PATH_MAX + sizeof(HOST_NETWORK_FILE)];
	int fd;

	snprintf(path, sizeof(path), "%s/" HOST_NETWORK_FILE, run);
	fd = libc()->open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return false;
	file = memory_map(NULL, sizeof(*file), PROT_READ, MAP_SHARED, fd, 0);
	libc()->close(fd);
	return file;
}

const struct host_network_file *host_network_file(void)
{
	return file;
}

struct host_network host_network(void)
{
	struct host_network network;
	unsigned int version;

	do {
		version = file->version;
		network = file->copies[version & 1];
		/* The copy must be read before the version that vouches for it. */
		atomic_thread_fence(memory_order_acquire);
	} while (version != file->version);
	return network;
}

struct host_port host_port(unsigned int number)
{
	return host_network().ports[number - 1];
}
