// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The commands of the Ethernet device: its one port, its work queues and their steering. */
#include <string.h>

#include "sim/pci/commands.h"

#define LINK_MBPS 100000
#define TABLE_ENTRIES 64

/* An Ethernet work queue is made and destroyed together with its CQ. */
struct wq {
	struct object object;
	uint32_t type;
	uint32_t id;
	struct cq cq;
	struct nic_eth_wq model;
};

static bool is_port(struct command *c, uint64_t handle)
{
	if (handle != PORT_HANDLE)
		bad_command(c, "there is no such port");
	return handle == PORT_HANDLE;
}

static struct wq *find_wq(struct command *c, uint64_t handle, uint32_t type)
{
	struct wq *wq = object_find(c->adapter, OBJECT_WQ, handle);

	if (!wq || wq->type == type)
		return wq;
	bad_command(c, "the queue is of the other type");
	return NULL;
}

static uint32_t query_nic(struct command *c)
{
	c->out->nic.ports = 1;
	c->out->nic.eqs = MAX_EQS;
	c->out->nic.frame_bytes = 9000 + ETH_HLEN;
	return STATUS_OK;
}

static uint32_t query_port(struct command *c)
{
	if (c->in->port_index)
		return bad_command(c, "there is no such port");
	c->out->port.sqs = c->out->port.rqs = 1;
	c->out->port.table_entries = TABLE_ENTRIES;
	c->out->port.handle = PORT_HANDLE;
	memcpy(c->out->port.mac, c->adapter->port.mac, ETH_ALEN);
	return STATUS_OK;
}

static uint32_t query_link(struct command *c)
{
	c->out->link.qos_mbps = c->out->link.mbps = LINK_MBPS;
	return is_port(c, c->in->handle) ? STATUS_OK : STATUS_REFUSED;
}

/* The reply's first word says which counters it reports, and the model reports none. */
static uint32_t query_counters(struct command *c)
{
	(void)c;
	return STATUS_OK;
}

static uint32_t config_tx(struct command *c)
{
	const __auto_type in = &c->in->config_tx;
	struct port *port = &c->adapter->port;

	if (!is_port(c, in->port) || !doorbell_exists(c->adapter, in->doorbell_page))
		return STATUS_REFUSED;
	port->configured = true;
	port->pd = in->pd;
	port->doorbell_page = in->doorbell_page;
	c->out->config_tx.short_oob_allowed = 1;
	return STATUS_OK;
}

static void release_wq(struct adapter *adapter, struct object *object)
{
	struct wq *wq = (struct wq *)object;

	nic_eth_wq_destroy(&adapter->nic, &wq->model);
	nic_cq_destroy(&adapter->nic, &wq->cq.model);
}

static int start_wq(struct adapter *adapter, struct wq *wq, const struct region *ring,
		    const struct region *cq_ring)
{
	const struct nic_cq_attr cq_attr = {
		.id = wq->cq.id,
		.doorbell_page = adapter->port.doorbell_page,
		.ring = cq_ring->memory,
		.ethernet = true,
	};
	const struct nic_eth_wq_attr attr = {
		.send = wq->type == QUEUE_SQ,
		.id = wq->id,
		.pd = adapter->port.pd,
		.doorbell_page = adapter->port.doorbell_page,
		.ring = ring->memory,
		.cq = &wq->cq.model,
	};
	int error = nic_cq_create(&adapter->nic, &wq->cq.model, &cq_attr);

	if (error)
		return error;
	error = nic_eth_wq_create(&adapter->nic, &wq->model, &attr);
	if (error)
		nic_cq_destroy(&adapter->nic, &wq->cq.model);
	return error;
}

static uint32_t create_wq(struct command *c)
{
	const __auto_type in = &c->in->create_wq;
	struct region *ring = ring_find(c->adapter, in->wq_region);
	struct region *cq_ring = ring_find(c->adapter, in->cq_region);
	enum id_space space = in->type == QUEUE_SQ ? ID_SQ : ID_RQ;
	struct wq *wq;

	if (!ring || !cq_ring || !is_port(c, in->port))
		return STATUS_REFUSED;
	if ((in->type != QUEUE_SQ && in->type != QUEUE_RQ) || !c->adapter->port.configured)
		return bad_command(c, "the type is unknown, or the port is not configured");
	if (ring == cq_ring || in->wq_bytes != ring->memory.length ||
	    in->cq_bytes != cq_ring->memory.length)
		return bad_command(c, "each ring needs a region of its own, of its size");

	wq = object_new(c->adapter, OBJECT_WQ, sizeof(*wq), BIT(space) | BIT(ID_CQ));
	if (!wq)
		return STATUS_REFUSED;
	wq->type = in->type;
	wq->id = wq->object.ids[space] * 4;
	wq->cq.id = wq->object.ids[ID_CQ];
	if (in->eq_id != NO_EQ && !(wq->cq.eq = eq_use(c->adapter, &wq->object, in->eq_id)))
		return abandon(c, &wq->object);
	if (start_wq(c->adapter, wq, ring, cq_ring))
		return abandon(c, &wq->object);

	wq->object.release = release_wq;
	object_adopt(&wq->object, &ring->object);
	object_adopt(&wq->object, &cq_ring->object);
	c->out->create_wq.id = wq->id;
	c->out->create_wq.cq_id = wq->cq.id;
	c->out->create_wq.handle = wq->object.handle;
	return STATUS_OK;
}

static uint32_t destroy_wq(struct command *c)
{
	struct wq *wq = find_wq(c, c->in->destroy_wq.wq, c->in->destroy_wq.type);

	return wq ? object_destroy(c->adapter, &wq->object) : STATUS_REFUSED;
}

static uint32_t fence_rq(struct command *c)
{
	struct wq *wq = find_wq(c, c->in->handle, QUEUE_RQ);

	if (!wq)
		return STATUS_REFUSED;
	nic_eth_fence(&c->adapter->nic, &wq->model);
	return STATUS_OK;
}

static bool steer_to(struct command *c, uint64_t handle, uint32_t *id)
{
	struct wq *wq = find_wq(c, handle, QUEUE_RQ);

	if (wq)
		*id = wq->id;
	return wq;
}

static bool read_table(struct command *c, struct nic_steering *steering)
{
	const __auto_type in = &c->in->config_rx;
	uint64_t handles[TABLE_ENTRIES];

	if (in->entries != TABLE_ENTRIES || in->table_offset + sizeof(handles) > c->length) {
		bad_command(c, "the table has the wrong size, or is not inside the request");
		return false;
	}
	memcpy(handles, (const char *)c->in + in->table_offset, sizeof(handles));
	for (unsigned int i = 0; i < TABLE_ENTRIES; i++)
		if (!steer_to(c, handles[i], &steering->table[i]))
			return false;
	return true;
}

static uint32_t config_rx(struct command *c)
{
	const __auto_type in = &c->in->config_rx;
	struct port port = c->adapter->port;

	if (!is_port(c, in->port) ||
	    (in->new_default && !steer_to(c, in->default_wq, &port.steering.default_rq)) ||
	    (in->new_table && !read_table(c, &port.steering)))
		return STATUS_REFUSED;
	if (in->new_key)
		memcpy(port.steering.key, in->key, sizeof(in->key));
	if (in->receive >= 0)
		port.receiving = in->receive;
	if (in->rss >= 0)
		port.steering.entries = in->rss ? TABLE_ENTRIES : 0;
	c->adapter->port = port;
	return STATUS_OK;
}

/* The driver asks for counters and the link's speed when it likes, so no fault counts those. */
const struct handler ethernet_handlers[] = {
	{ CMD_QUERY_NIC, query_nic, 0, NIC_CMD_OTHER },
	{ CMD_QUERY_PORT, query_port, THROUGH(port_index), NIC_CMD_OTHER },
	{ CMD_QUERY_LINK, query_link, THROUGH(handle), NIC_CMD_ANY },
	{ CMD_QUERY_NIC_COUNTERS, query_counters, 0, NIC_CMD_ANY },
	{ CMD_CONFIG_TX, config_tx, THROUGH(config_tx), NIC_CMD_OTHER },
	{ CMD_CONFIG_RX, config_rx, THROUGH(config_rx), NIC_CMD_OTHER },
	{ CMD_CREATE_WQ, create_wq, THROUGH(create_wq), NIC_CMD_CREATE_WQ },
	{ CMD_DESTROY_WQ, destroy_wq, THROUGH(destroy_wq), NIC_CMD_DESTROY_WQ },
	{ CMD_FENCE_RQ, fence_rq, THROUGH(handle), NIC_CMD_OTHER },
	{ 0 },
};
