// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What mana-check knows of each MANA device before it checks anything. */
#ifndef MANA_CHECK_DEVICE_H
#define MANA_CHECK_DEVICE_H

#include <limits.h>
#include <netinet/in.h>

#include "providers/mana/manadv.h"
#include "tools/mana-check/check.h"
#include "tools/mana-check/options.h"

#define MAX_PORTS 32

struct port {
	uint8_t number;
	bool active;
	bool has_cm;
	enum ibv_mtu active_mtu;
	int gid_index; /* -1 if it has none that will do. */
	union ibv_gid gid;
};

struct device {
	char name[IBV_SYSFS_NAME_MAX];
	char sysfs[IBV_SYSFS_PATH_MAX];
	struct outcome opening; /* If that failed, the rest may be incomplete. */
	char provider[PATH_MAX];
	bool ours; /* The provider is libmana's, and has filled in dv. */
	struct manadv_context dv;
	bool rdma; /* Otherwise it is for raw packets only, and its ports are left out. */
	unsigned int port_count;
	struct port ports[MAX_PORTS];
};

struct devices {
	struct device *each; /* To be freed. */
	size_t count;
};

/* Those that the options choose, with the ports and GIDs that they choose. */
struct devices devices_find(const struct options *options);

/* Chooses the port and GID of @device that have this address, if any do. */
bool device_find_address(const struct device *device, const union ibv_gid *gid, double timeout_s,
			 struct port *port);

static inline bool port_is_usable(const struct port *port)
{
	return port->active && port->gid_index >= 0;
}

struct address_text {
	char text[INET6_ADDRSTRLEN];
};

struct address_text address_of(const union ibv_gid *gid);

/* For the worker. */
struct ibv_context *device_open(const char *name);

#endif
