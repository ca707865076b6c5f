// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What mana-sim was asked for, and the device's identity, as each process of a run sees them. */
#ifndef SIM_HOST_OS_CONFIG_H
#define SIM_HOST_OS_CONFIG_H

#include <limits.h>
#include <net/if.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/sysmacros.h>
#include <sys/types.h>

/* Names the run's folder, inside the fabric's. It holds the file "config" and the sysfs tree. */
#define HOST_RUN_VARIABLE "MANA_SIM_RUN"

enum host_kernel {
	HOST_KERNEL_6_12,
	HOST_KERNEL_7_3,
	HOST_KERNEL_NEXT,
};

enum host_doorbell_mode {
	HOST_DOORBELL_CALL,
	HOST_DOORBELL_DEFER,
	HOST_DOORBELL_TRAP,
};

/* The RoCE port's GIDs, all RoCE v2. The rest of its table is empty. */
enum {
	HOST_GID_LINK_LOCAL,
	HOST_GID_IPV4,
	HOST_GIDS_IN_USE,
	HOST_GID_TABLE = 16,
};

struct host_config {
	enum host_kernel kernel;
	enum host_doorbell_mode doorbell;
	uint64_t seed;
	char faults[1024];
	/* Absolute paths. */
	char fabric[PATH_MAX];
	char run[PATH_MAX];
	char pcap[PATH_MAX];

	char netdev[IF_NAMESIZE];
	uint32_t ifindex;
	uint32_t netdev_mtu_bytes;
	uint8_t active_mtu; /* An enum ibv_mtu. */
	uint8_t mac[6];
	struct in_addr address;
	uint64_t node_guid_be; /* Of mana_0, which is the kernel's device index 0. */
	struct in6_addr gid[HOST_GIDS_IN_USE];
};

enum {
	HOST_DEVICE_RDMA,
	HOST_DEVICE_ETHERNET,
};

/* Linux 6.12 has one device, which does both jobs. */
static inline unsigned int host_device_count(const struct host_config *config)
{
	return config->kernel == HOST_KERNEL_6_12 ? 1 : 2;
}

static inline const char *host_device_name(unsigned int device)
{
	return device == HOST_DEVICE_RDMA ? "mana_0" : "manae_0";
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
