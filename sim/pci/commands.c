// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Checks and dispatches commands, and carries out those about the function as a whole. */
#include "sim/pci/commands.h"

#include <string.h>

/* Long enough to stop the model in a debugger: a driver never forgives a late reply. */
#define COMMAND_TIMEOUT_MS 600000

/* A registered device has a PD, a doorbell page and a key for bus addresses. */
struct device {
	struct object object;
	uint32_t type;
	struct nic_mr bus_mr;
};

uint32_t bad_command(const struct command *c, const char *why)
{
	return driver_error(c->adapter, NIC_ERR_COMMAND, "%#x: %s", c->in->header.code, why);
}

uint32_t abandon(const struct command *c, struct object *object)
{
	object_free(c->adapter, object);
	return STATUS_REFUSED;
}

static uint32_t verify_version(struct command *c)
{
	if (c->in->protocol.min > 1 || c->in->protocol.max < 1)
		return STATUS_REFUSED;
	c->out->version.protocol = 1;
	c->out->version.flags = CAP_QUERY_TIMEOUT;
	return STATUS_OK;
}

static uint32_t query_timeout(struct command *c)
{
	c->out->timeout_ms = COMMAND_TIMEOUT_MS;
	return STATUS_OK;
}

static uint32_t query_resources(struct command *c)
{
	__auto_type out = &c->out->resources;

	out->sqs = out->rqs = MAX_WQS / 2;
	out->cqs = MAX_WQS;
	out->eqs = MAX_EQS;
	out->doorbell_pages = DOORBELL_PAGES;
	out->keys = NIC_MAX_MRS;
	out->vectors = GUEST_VECTORS;
	return STATUS_OK;
}

static uint32_t list_devices(struct command *c)
{
	static const uint32_t types[] = { DEVICE_HWC, DEVICE_NIC, DEVICE_RNIC };

	c->out->devices.count = ARRAY_SIZE(types);
	memcpy(c->out->devices.types, types, sizeof(types));
	return STATUS_OK;
}

static void release_device(struct adapter *adapter, struct object *object)
{
	struct device *device = (struct device *)object;

	nic_mr_destroy(&adapter->nic, &device->bus_mr);
	adapter->devices[device->type] = NULL;
}

static uint32_t register_device(struct command *c)
{
	struct nic_mr_attr attr = { .type = NIC_MR_BUS,
				    .rights = NIC_LOCAL_READ | NIC_LOCAL_WRITE };
	uint32_t type = c->in->device;
	struct device *device;

	if ((type != DEVICE_NIC && type != DEVICE_RNIC) || c->adapter->devices[type])
		return bad_command(c, "the device is unknown, or already registered");
	device = object_new(c->adapter, OBJECT_DEVICE, sizeof(*device),
			    BIT(ID_PD) | BIT(ID_KEY) | BIT(ID_DOORBELL));
	if (!device)
		return STATUS_REFUSED;
	attr.pd = device->object.ids[ID_PD];
	attr.key = device->object.ids[ID_KEY] << 8;
	if (nic_mr_create(&c->adapter->nic, &device->bus_mr, &attr))
		return abandon(c, &device->object);

	device->type = type;
	device->object.release = release_device;
	c->adapter->devices[type] = &device->object;
	c->out->registered.pd = attr.pd;
	c->out->registered.bus_key = attr.key;
	c->out->registered.doorbell_page = device->object.ids[ID_DOORBELL];
	return STATUS_OK;
}

static uint32_t deregister_device(struct command *c)
{
	if (c->in->device > DEVICE_RNIC || !c->adapter->devices[c->in->device])
		return bad_command(c, "the device is not registered");
	return object_destroy(c->adapter, c->adapter->devices[c->in->device]);
}

bool doorbell_is_kernels(const struct adapter *adapter, uint32_t page)
{
	for (unsigned int type = DEVICE_NIC; type <= DEVICE_RNIC; type++)
		if (adapter->devices[type] && adapter->devices[type]->ids[ID_DOORBELL] == page)
			return true;
	return false;
}

bool doorbell_exists(struct adapter *adapter, uint32_t page)
{
	return doorbell_is_kernels(adapter, page) ||
	       object_find_id(adapter, OBJECT_DOORBELL, ID_DOORBELL, page);
}

static bool names_one_doorbell(const struct command *c)
{
	return c->in->resource.type == RESOURCE_DOORBELL_PAGE && c->in->resource.count == 1;
}

static uint32_t alloc_doorbell(struct command *c)
{
	struct object *page;

	/* A guest with larger pages would ask for an alignment. */
	if (!names_one_doorbell(c) || c->in->resource.index > 1)
		return STATUS_UNSUPPORTED;
	page = object_new(c->adapter, OBJECT_DOORBELL, sizeof(*page), BIT(ID_DOORBELL));
	if (!page)
		return STATUS_REFUSED;
	c->out->id = page->ids[ID_DOORBELL];
	return STATUS_OK;
}

static uint32_t free_doorbell(struct command *c)
{
	if (!names_one_doorbell(c))
		return bad_command(c, "no such range was allocated");
	return object_destroy(c->adapter, object_find_id(c->adapter, OBJECT_DOORBELL, ID_DOORBELL,
							 c->in->resource.index));
}

static const struct handler function_handlers[] = {
	{ CMD_VERIFY_VERSION, verify_version, THROUGH(protocol), NIC_CMD_OTHER },
	{ CMD_QUERY_TIMEOUT, query_timeout, 0, NIC_CMD_OTHER },
	{ CMD_QUERY_RESOURCES, query_resources, 0, NIC_CMD_OTHER },
	{ CMD_LIST_DEVICES, list_devices, 0, NIC_CMD_OTHER },
	{ CMD_REGISTER_DEVICE, register_device, 0, NIC_CMD_OTHER },
	{ CMD_DEREGISTER_DEVICE, deregister_device, 0, NIC_CMD_OTHER },
	{ CMD_ALLOC_DOORBELL, alloc_doorbell, THROUGH(resource), NIC_CMD_ALLOC_CONTEXT },
	{ CMD_FREE_DOORBELL, free_doorbell, THROUGH(resource), NIC_CMD_OTHER },
	{ 0 },
};

static const struct handler *find_handler(uint32_t code)
{
	static const struct handler *const tables[] = {
		function_handlers, eq_handlers,	  memory_handlers,
		ethernet_handlers, rnic_handlers, qp_handlers,
	};

	for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
		for (const struct handler *handler = tables[i]; handler->code; handler++)
			if (handler->code == code)
				return handler;
	return NULL;
}

static uint32_t run(struct command *c, const struct handler *handler)
{
	uint32_t wanted_bytes = c->in->wanted.size;

	if (wanted_bytes < offsetof(struct reply, bytes) || wanted_bytes > sizeof(*c->out)) {
		c->out->header.size = offsetof(struct reply, bytes);
		return bad_command(c, "no reply has the size that it wants");
	}
	if (!handler)
		return STATUS_UNSUPPORTED;
	if (c->length < handler->min_bytes)
		return bad_command(c, "it is too short");
	if (handler->fault_name != NIC_CMD_ANY &&
	    nic_refuses(&c->adapter->nic, handler->fault_name))
		return STATUS_REFUSED;
	return handler->run(c);
}

uint64_t command_execute(struct adapter *adapter, const struct request *request, size_t length,
			 struct reply *reply)
{
	const struct handler *handler = find_handler(request->header.code);
	struct command c = { adapter, request, length, reply };
	enum nic_command slow = adapter->faults.slow_command;

	memset(reply, 0, sizeof(*reply));
	reply->header = request->wanted;
	reply->header.id = request->header.id;
	reply->device = request->device;
	reply->instance = request->instance;
	reply->activity = request->activity;
	reply->status = run(&c, handler);
	adapter->commands++;

	if (!handler || handler->fault_name == NIC_CMD_ANY)
		return 0;
	return slow == NIC_CMD_ANY || slow == handler->fault_name ? adapter->faults.slow_ns : 0;
}
