// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Finds out which devices are MANA's, who drives them, and what ports they have. */
#include "tools/mana-check/device.h"

#include <arpa/inet.h>
#include <dlfcn.h>
#include <errno.h>
#include <error.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernel-headers/mana_abi.h"
#include "tools/mana-check/absence.h"
#include "tools/mana-check/worker.h"

/* Beyond the timeout, for a first look at a device. */
#define OPEN_S 10

/* What is asked of the worker, and its answers. */
struct survey {
	int port, gid_index;	  /* As in the options. */
	const union ibv_gid *gid; /* If not NULL, no other will do. */
	bool is_mana;
	struct device device;
};

static struct in6_addr as_address(const union ibv_gid *gid)
{
	struct in6_addr address;

	memcpy(&address, gid, sizeof(address));
	return address;
}

struct address_text address_of(const union ibv_gid *gid)
{
	struct in6_addr address = as_address(gid);
	struct address_text result;

	if (IN6_IS_ADDR_V4MAPPED(&address))
		inet_ntop(AF_INET, &address.s6_addr32[3], result.text, sizeof(result.text));
	else
		inet_ntop(AF_INET6, &address, result.text, sizeof(result.text));
	return result;
}

struct ibv_context *device_open(const char *name)
{
	struct ibv_device **list = ibv_get_device_list(NULL), **device = list;
	struct ibv_context *context;

	while (device && *device && strcmp(ibv_get_device_name(*device), name))
		device++;
	if (!device || !*device)
		fail("the device has gone");
	context = MAKE(ibv_open_device, *device);
	ibv_free_device_list(list);
	return context;
}

static void describe_provider(struct device *device, struct ibv_context *context)
{
	__typeof__(manadv_query_context) *query;
	void *library;
	Dl_info info;

	/* A provider that cannot post leaves libibverbs' own stub there. */
	if (!dladdr(context->ops.post_send, &info) || strstr(info.dli_fname, "libibverbs.so"))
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

/* Of the GIDs that the survey allows, takes the first IPv4 one, or else the first. */
static void choose_gid(const struct survey *survey, struct ibv_context *context, struct port *port,
		       int table_size)
{
	port->gid_index = -1;
	for (int index = 0; index < table_size; index++) {
		struct in6_addr address;
		union ibv_gid gid;
		bool ipv4;

		if ((survey->gid_index >= 0 && index != survey->gid_index) ||
		    ibv_query_gid(context, port->number, index, &gid) ||
		    (survey->gid && memcmp(&gid, survey->gid, sizeof(gid))))
			continue;
		address = as_address(&gid);
		ipv4 = IN6_IS_ADDR_V4MAPPED(&address);
		if (IN6_IS_ADDR_UNSPECIFIED(&address) || (port->gid_index >= 0 && !ipv4))
			continue;
		port->gid_index = index;
		port->gid = gid;
		if (ipv4)
			return;
	}
}

static void describe_ports(struct survey *survey, struct ibv_context *context, int count)
{
	struct device *device = &survey->device;

	for (int number = 1; number <= count && device->port_count < MAX_PORTS; number++) {
		struct port *port = &device->ports[device->port_count];
		struct ibv_port_attr attr;

		TRY(ibv_query_port, context, number, &attr);
		/* Linux 6.12 has one device for both jobs, and only its first port has GIDs. */
		if (!attr.gid_tbl_len)
			continue;
		device->rdma = true;
		if (survey->port && number != survey->port)
			continue;
		port->number = number;
		port->active = attr.state == IBV_PORT_ACTIVE;
		port->has_cm = attr.port_cap_flags & IBV_PORT_CM_SUP;
		port->active_mtu = attr.active_mtu;
		choose_gid(survey, context, port, attr.gid_tbl_len);
		device->port_count++;
	}
}

static void describe(void *data)
{
	struct survey *survey = data;
	struct ibv_context *context = device_open(survey->device.name);
	struct ibv_device_attr attr;

	memcpy(survey->device.sysfs, context->device->ibdev_path, sizeof(survey->device.sysfs));
	/* Linux 6.12 gives no vendor, and a container may hide sysfs, so each sign counts. */
	describe_provider(&survey->device, context);
	survey->is_mana |= !!strstr(survey->device.provider, "/libmana");
	TRY(ibv_query_device, context, &attr);
	survey->is_mana |= attr.vendor_id == MANA_PCI_VENDOR;
	if (attr.max_qp_rd_atom)
		describe_ports(survey, context, attr.phys_port_cnt);
	ibv_close_device(context);
}

static void do_nothing(void *unused)
{
	(void)unused;
}

static void run_survey(struct survey *survey, const char *name, double timeout_s)
{
	struct outcome outcome;

	snprintf(survey->device.name, sizeof(survey->device.name), "%s", name);
	outcome = worker_run(describe, survey, sizeof(*survey), timeout_s + OPEN_S);
	survey->device.opening = outcome;
	worker_stop(do_nothing, timeout_s + OPEN_S);
}

struct devices devices_find(const struct options *options)
{
	int listed = 0;
	struct ibv_device **list = ibv_get_device_list(&listed);
	struct devices devices = { .each = calloc(listed + 1, sizeof(*devices.each)) };

	if (!devices.each)
		error(EXIT_FAILURE, errno, "cannot list the devices");
	for (int i = 0; i < listed; i++) {
		struct survey survey = { .port = options->port, .gid_index = options->gid_index };
		const char *name = ibv_get_device_name(list[i]);

		if (options->device && strcmp(options->device, name))
			continue;
		survey.is_mana = kernel_device_is_mana(name);
		run_survey(&survey, name, options->timeout_s);
		if (survey.is_mana)
			devices.each[devices.count++] = survey.device;
	}
	if (list)
		ibv_free_device_list(list);
	return devices;
}

bool device_find_address(const struct device *device, const union ibv_gid *gid, double timeout_s,
			 struct port *port)
{
	struct survey survey = { .gid_index = -1, .gid = gid };

	run_survey(&survey, device->name, timeout_s);
	for (unsigned int i = 0; i < survey.device.port_count; i++) {
		*port = survey.device.ports[i];
		if (port_is_usable(port))
			return true;
	}
	return false;
}
