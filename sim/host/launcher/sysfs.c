// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Lays out, in the run's folder, the parts of /sys and /dev that RDMA programs read. */
#include <errno.h>
#include <stdarg.h>
#include <string.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "launcher.h"
#include "kernel-headers/mana_abi.h"
#include "sim/host/kernel/port_counters.h"

/*
 * The function's folder is not named for a PCI address. libfabric would pass that on, and MPICH
 * crashes when hwloc does not find it on the machine's own bus.
 */
#define PCI_FUNCTION "sys/devices/virtual/mana"

/* A file is written here first, so that a reader never finds it half changed. */
static const char *draft;

__attribute__((format(printf, 3, 4))) static void put(const char *folder, const char *name,
						      const char *format, ...)
{
	const char *path = text("%s/%s", folder, name);
	FILE *file = fopen(draft, "we");
	va_list arguments;

	if (!file)
		fail("%s: %s", path, strerror(errno));
	va_start(arguments, format);
	vfprintf(file, format, arguments);
	va_end(arguments);
	if (fputc('\n', file) == EOF || fclose(file))
		fail("%s: %s", path, strerror(errno));
	if (!rename(draft, path))
		return;
	make_parents(path);
	if (rename(draft, path))
		fail("%s: %s", path, strerror(errno));
}

static void put_link(const char *folder, const char *name, const char *target)
{
	const char *path = text("%s/%s", folder, name);

	make_parents(path);
	if (symlink(target, path))
		fail("%s: %s", path, strerror(errno));
}

/* GUIDs and GIDs are groups of four digits, with nothing left out. */
static const char *in_groups(const void *address, size_t bytes)
{
	const uint8_t *byte = address;
	const char *groups = "";

	for (size_t i = 0; i < bytes; i += 2)
		groups = text("%s:%02x%02x", groups, byte[i], byte[i + 1]);
	return groups + 1;
}

static const char *every_cpu(void)
{
	int cpus = get_nprocs_conf(), first = (cpus - 1) % 32 + 1;
	const char *mask = text("%x", UINT32_MAX >> (32 - first));

	for (cpus -= first; cpus; cpus -= 32)
		mask = text("%s,ffffffff", mask);
	return mask;
}

static void put_pci_function(const char *folder)
{
	put(folder, "vendor", "0x%04x", MANA_PCI_VENDOR);
	put(folder, "device", "0x%04x", MANA_PCI_DEVICE);
	put(folder, "modalias", "pci:v%08Xd%08Xsv%08Xsd000000B9bc02sc00i00", MANA_PCI_VENDOR,
	    MANA_PCI_DEVICE, MANA_PCI_VENDOR);
	put(folder, "class", "0x020000");
	put(folder, "numa_node", "-1");
	put(folder, "local_cpus", "%s", every_cpu());
	put(folder, "current_link_speed", "16.0 GT/s PCIe");
	put(folder, "current_link_width", "16");
}

static void put_interface(const char *function, const struct host_port *port, unsigned int index)
{
	const char *net = text("%s/net/%s", function, port->netdev);
	const uint8_t *mac = port->mac;

	put(net, "address", "%02x:%02x:%02x:%02x:%02x:%02x", mac[0], mac[1], mac[2], mac[3], mac[4],
	    mac[5]);
	put(net, "dev_port", "%u", index);
}

static const char *device_folder(const struct host_config *config, unsigned int device)
{
	return text("%s/sys/class/infiniband/%s", config->run, host_device_name(config, device));
}

static void put_gid(const char *port, int index, const struct host_gid *gid)
{
	const char *type = text("gid_attrs/types/%d", index);
	const char *netdev = text("gid_attrs/ndevs/%d", index);

	put(port, text("gids/%d", index), "%s", in_groups(&gid->address, sizeof(gid->address)));
	if (gid->ifindex) {
		put(port, type, "RoCE v2");
		put(port, netdev, "%s", gid->netdev);
	} else {
		unlink(text("%s/%s", port, type));
		unlink(text("%s/%s", port, netdev));
	}
}

void sysfs_update_ports(const struct host_config *config, const struct host_network *network)
{
	const void *mark = texts_mark();

	for (unsigned int device = 0; device < host_device_count(config); device++) {
		for (unsigned int i = 0; i < host_port_count(config, device); i++) {
			const char *folder =
				text("%s/ports/%u", device_folder(config, device), i + 1);
			const struct host_port *port = &network->ports[i];

			for (int gid = 0; device == HOST_DEVICE_RDMA && gid < HOST_GID_TABLE; gid++)
				put_gid(folder, gid, &port->gids[gid]);
			put(folder, "state", "%s", port->up ? "4: ACTIVE" : "1: DOWN");
			put(folder, "phys_state", "%s", port->up ? "5: LinkUp" : "3: Disabled");
		}
	}
	texts_release(mark);
}

/* Linux caches these for a lifespan, of so many milliseconds. */
static void put_counters(const char *folder, const char *const *names, size_t count)
{
	put(folder, "hw_counters/lifespan", "10");
	for (size_t i = 0; i < count; i++)
		put(folder, text("hw_counters/%s", names[i]), "0");
}

static void put_port_counters(const char *port)
{
	const char *names[NIC_PORT_COUNTERS];

	for (int i = 0; i < NIC_PORT_COUNTERS; i++)
		names[i] = nic_port_counter_name(i);
	put_counters(port, names, NIC_PORT_COUNTERS);
}

/* The model's wire is never congested, so they stay 0. */
static void put_device_counters(const char *device)
{
	static const char *const names[] = { "sent_cnps",	    "received_ecns",
					     "received_cnp_count",  "qp_congested_events",
					     "qp_recovered_events", "rate_inc_events" };

	put_counters(device, names, sizeof(names) / sizeof(names[0]));
}

/* All but the state and the GIDs. */
static void put_port(const struct host_config *config, unsigned int device, const char *folder,
		     unsigned int number)
{
	const char *port = text("%s/ports/%u", folder, number);

	put(port, "link_layer", "Ethernet");
	put(port, "lid", "0x0");
	put(port, "lid_mask_count", "0");
	put(port, "sm_lid", "0x0");
	put(port, "sm_sl", "0");
	put(port, "cap_mask", "0x%08x", host_port_capabilities(config, device, number));
	put(port, "pkeys/0", "0xffff");
	if (device_has_counters(config, device))
		put_port_counters(port);
	if (device == HOST_DEVICE_RDMA) {
		put(port, "rate", "100 Gb/sec (4X EDR)");
	} else {
		/* The raw device has no GIDs and no rate, but ibstat gives up without these. */
		put(port, "rate", "0 Gb/sec");
		put(port, "gids/0", "%s", in_groups(&in6addr_any, sizeof(in6addr_any)));
	}
}

static void put_device(const struct host_config *config, unsigned int device, const char *function)
{
	const char *name = host_device_name(config, device);
	const char *folder = device_folder(config, device);
	const char *verbs = text("%s/sys/class/infiniband_verbs/uverbs%u", config->run, device);
	uint64_t guid_be = host_device_guid_be(config, device);
	dev_t number = host_device_number(device);

	put(folder, "node_type", "1: CA");
	put(folder, "node_guid", "%s", in_groups(&guid_be, sizeof(guid_be)));
	put(folder, "sys_image_guid", "0000:0000:0000:0000");
	put(folder, "node_desc", "%s", "");
	put(folder, "fw_ver", "%s", "");
	put_link(folder, "device", function);
	if (device_has_counters(config, device))
		put_device_counters(folder);
	for (unsigned int port = 1; port <= host_port_count(config, device); port++)
		put_port(config, device, folder, port);

	put(verbs, "ibdev", "%s", name);
	put(verbs, "dev", "%u:%u", major(number), minor(number));
	put(verbs, "abi_version", "%d", MANA_UVERBS_ABI_VERSION);
	put_link(verbs, "device", function);
	put_link(config->run, text("dev/infiniband/uverbs%u", device),
		 device ? "/dev/zero" : "/dev/null");
}

void sysfs_lay_out(const struct host_config *config, const struct host_network *network)
{
	const char *function = text("%s/" PCI_FUNCTION, config->run);

	draft = text("%s/draft", config->run);
	put_pci_function(function);
	/* An interface that both ports share is the first one's. */
	for (unsigned int i = config->ports; i--;)
		put_interface(function, &network->ports[i], i);
	for (unsigned int device = 0; device < host_device_count(config); device++)
		put_device(config, device, function);
	sysfs_update_ports(config, network);
	put(config->run, "sys/class/infiniband_verbs/abi_version", "6");
	put(config->run, "sys/class/misc/rdma_cm/abi_version", "4");
	put_link(config->run, "dev/infiniband/rdma_cm", "/dev/full");
}
