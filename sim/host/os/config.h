// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What mana-sim was asked for, and the device's identity, as each process of a run sees them. */
#ifndef SIM_HOST_OS_CONFIG_H
#define SIM_HOST_OS_CONFIG_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/sysmacros.h>
#include <sys/types.h>

#include "network.h"

/* Names the run's folder, inside the fabric's. It holds the file "config" and the sysfs tree. */
#define HOST_RUN_VARIABLE "MANA_SIM_RUN"

enum host_kernel {
	HOST_KERNEL_6_12,
	HOST_KERNEL_6_17,
	HOST_KERNEL_7_3,
	HOST_KERNEL_NEXT,
};

enum host_profile {
	HOST_PROFILE_DEFAULT,
	HOST_PROFILE_AZURE,
};

enum host_doorbell_mode {
	HOST_DOORBELL_CALL,
	HOST_DOORBELL_DEFER,
	HOST_DOORBELL_TRAP,
};

struct host_config {
	enum host_profile profile;
	enum host_kernel kernel;
	enum host_doorbell_mode doorbell;
	uint64_t seed;
	char faults[1024];
	bool limits_memlock;
	uint64_t memlock_bytes; /* Or RLIM_INFINITY. */
	/* Absolute paths. */
	char fabric[PATH_MAX];
	char run[PATH_MAX];
	char pcap[PATH_MAX];

	struct in_addr address; /* The host's name, as in struct host_network. */
	uint64_t node_guid_be;	/* Of the RDMA device, like the rest. */
	unsigned int ports;
	unsigned int down_port; /* That of --link-down, or 0. */
};

enum {
	HOST_DEVICE_RDMA,
	HOST_DEVICE_ETHERNET,
};

static inline bool host_is_on_loopback(const struct host_config *config)
{
	return host_address_is_loopback(config->address);
}

/* Linux 6.12 has one device, which does both jobs. */
static inline unsigned int host_device_count(const struct host_config *config)
{
	return config->kernel == HOST_KERNEL_6_12 ? 1 : 2;
}

static inline unsigned int host_port_count(const struct host_config *config, unsigned int device)
{
	return device == HOST_DEVICE_RDMA ? config->ports : 1;
}

static inline bool host_has_port(const struct host_config *config, unsigned int device,
				 uint64_t port)
{
	return port >= 1 && port <= host_port_count(config, device);
}

/* Linux 6.12 has no GSI QP, which carries rdma_cm's messages. */
static inline bool host_has_cm(const struct host_config *config)
{
	return config->kernel >= HOST_KERNEL_6_17;
}

static inline uint32_t host_port_capabilities(const struct host_config *config, unsigned int device,
					      unsigned int port)
{
	enum {
		CM_SUPPORTED = 1 << 16,
		IP_BASED_GIDS = 1 << 26,
	};
	bool has_cm = host_has_cm(config) && port == 1;

	return device == HOST_DEVICE_RDMA ? IP_BASED_GIDS | (has_cm ? CM_SUPPORTED : 0) : 0;
}

/* Which device is listed in this @place. */
static inline unsigned int host_device_at(const struct host_config *config, unsigned int place)
{
	bool raw_first = config->profile == HOST_PROFILE_AZURE;

	return raw_first ? host_device_count(config) - 1 - place : place;
}

/* On Azure, udev names a device after its PCI address, such as 7870:00:00.0. */
static inline const char *host_device_name(const struct host_config *config, unsigned int device)
{
	if (config->profile == HOST_PROFILE_AZURE)
		return device == HOST_DEVICE_RDMA ? "roceP30832p0s0" : "rdmaP30832p0s0";
	return device == HOST_DEVICE_RDMA ? "mana_0" : "manae_0";
}

/* What the profile's firmware is like, as a fault SPEC. Every other SPEC is added to it. */
static inline const char *host_profile_faults(const struct host_config *config)
{
	if (config->profile == HOST_PROFILE_AZURE)
		return "no-extended-wqes,max-cqe=2048,no-large-queues,no-windows";
	return "";
}

/* Nobody but root can make a device node, so ours are links to /dev/null and /dev/zero. */
static inline dev_t host_device_number(unsigned int device)
{
	return makedev(1, device == HOST_DEVICE_RDMA ? 3 : 5);
}

static inline uint64_t host_device_guid_be(const struct host_config *config, unsigned int device)
{
	return device == HOST_DEVICE_RDMA ? config->node_guid_be : 0;
}

/* Never changes. NULL outside mana-sim, where no device can be opened. */
const struct host_config *host_config(void);

#endif
