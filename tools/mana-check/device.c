// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Finds out what a device is and who drives it, or why there is none. */
#include <arpa/inet.h>
#include <dlfcn.h>
#include <errno.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>

#include "tools/mana-check/check.h"

enum {
	MICROSOFT_VENDOR_ID = 0x1414
};

struct ibv_context *device_open(const char *name)
{
	struct ibv_device **list = ibv_get_device_list(NULL), **device = list;
	struct ibv_context *context;

	while (device && *device && strcmp(ibv_get_device_name(*device), name))
		device++;
	if (!device || !*device)
		fail("the device has gone");
	context = ibv_open_device(*device);
	if (!context)
		fail("ibv_open_device: %s", strerror(errno));
	ibv_free_device_list(list);
	return context;
}

static void describe_provider(struct device *device, struct ibv_context *context)
{
	__typeof__(manadv_query_context) *query;
	void *library;
	Dl_info info;

	/* A provider that cannot poll leaves libibverbs' own stub there. */
	if (!dladdr(context->ops.poll_cq, &info) || strstr(info.dli_fname, "libibverbs.so"))
		return;
	if (!realpath(info.dli_fname, device->provider))
		snprintf(device->provider, sizeof(device->provider), "%s", info.dli_fname);
	library = dlopen(info.dli_fname, RTLD_NOW | RTLD_NOLOAD);
	if (!library)
		return;
	query = dlsym(library, "manadv_query_context");
	device->ours = query && !query(context, &device->dv);
	dlclose(library);
}

/* Takes the GID asked for, or else the first IPv4 one, or else the first. */
static void choose_gid(struct device *device, struct ibv_context *context, int table_size)
{
	int wanted = device->gid_index;

	device->gid_index = -1;
	for (int index = 0; index < table_size; index++) {
		struct in6_addr address;
		union ibv_gid gid;
		bool ipv4;

		if ((wanted >= 0 && index != wanted) || ibv_query_gid(context, 1, index, &gid))
			continue;
		memcpy(&address, &gid, sizeof(address));
		ipv4 = IN6_IS_ADDR_V4MAPPED(&address);
		if (IN6_IS_ADDR_UNSPECIFIED(&address) || (device->gid_index >= 0 && !ipv4))
			continue;
		device->gid_index = index;
		inet_ntop(ipv4 ? AF_INET : AF_INET6, gid.raw + (ipv4 ? 12 : 0), device->address,
			  sizeof(device->address));
		if (ipv4)
			return;
	}
}

void device_describe(void *data)
{
	struct device *device = data;
	struct ibv_context *context;
	struct ibv_device_attr attr;
	struct ibv_port_attr port;
	int error;

	/* udev can rename a device, and Linux 6.12 gives no vendor, so each sign counts. */
	device->is_mana = !strncmp(device->name, "mana", 4);
	context = device_open(device->name);
	describe_provider(device, context);
	device->is_mana |= !!strstr(device->provider, "/libmana");
	error = ibv_query_device(context, &attr);
	if (error)
		fail("ibv_query_device: %s", strerror(error));
	device->is_mana |= attr.vendor_id == MICROSOFT_VENDOR_ID;
	error = ibv_query_port(context, 1, &port);
	if (error)
		fail("ibv_query_port: %s", strerror(error));
	device->rdma = attr.max_qp_rd_atom && port.gid_tbl_len;
	device->active = port.state == IBV_PORT_ACTIVE;
	/* The kernel reports the netdev's MTU with no allowance for headers. */
	device->mtu = port.active_mtu < IBV_MTU_1024 ? port.active_mtu : IBV_MTU_1024;
	choose_gid(device, context, port.gid_tbl_len);
	ibv_close_device(context);
}

/* Whether a file matches the pattern under sysfs and, given a prefix, starts with it. */
static bool sysfs_has(const char *pattern, const char *prefix)
{
	const char *root = secure_getenv("SYSFS_PATH");
	char text[PATH_MAX];
	bool found = false;
	glob_t paths;

	snprintf(text, sizeof(text), "%s/%s", root ? root : "/sys", pattern);
	if (glob(text, 0, NULL, &paths))
		return false;
	for (size_t i = 0; i < paths.gl_pathc && !found; i++) {
		FILE *file = prefix ? fopen(paths.gl_pathv[i], "re") : NULL;

		found = !prefix || (file && fgets(text, sizeof(text), file) &&
				    !strncasecmp(text, prefix, strlen(prefix)));
		if (file)
			fclose(file);
	}
	globfree(&paths);
	return found;
}

const char *device_absence(void)
{
	if (sysfs_has("class/infiniband_verbs/*/ibdev", "mana"))
		return "The kernel has a MANA device, but libibverbs did not take it. Check that "
		       "/dev/infiniband/uverbs* exists (a container needs it passed in), and that "
		       "a provider built for this libibverbs is installed and named in "
		       "/etc/libibverbs.d. VERBS_LOG_LEVEL=4 and IBV_SHOW_WARNINGS=1 show more.";
	if (sysfs_has("class/infiniband/mana*", NULL))
		return "The kernel has a MANA device, but does not offer it to programs. "
		       "Try: modprobe ib_uverbs";
	if (sysfs_has("module/mana_ib", NULL) && sysfs_has("bus/pci/drivers/mana/*:*", NULL))
		return "mana_ib is loaded but made no device. This VM's size may not offer RDMA; "
		       "dmesg may say more.";
	if (sysfs_has("bus/pci/devices/*/modalias", "pci:v00001414d000000b"))
		return "There is a MANA adapter, but its RDMA driver is not running. "
		       "Try: modprobe mana_ib (RDMA needs Linux 6.12 or later).";
	return "This machine has no MANA adapter. An Azure VM needs a size that has one, and "
	       "accelerated networking. To use the model instead: mana-sim -- mana-check";
}
