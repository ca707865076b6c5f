// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The commands of the RDMA device: its capabilities, addresses, counters and CQs. */
#include <string.h>

#include "sim/pci/commands.h"

static uint32_t query_caps(struct command *c)
{
	__auto_type out = &c->out->caps;

	out->max_sq_id = out->max_rq_id = MAX_QUEUE_IDS - 1;
	out->max_cq_id = MAX_CQ_IDS - 1;
	out->qps = NIC_MAX_QPS;
	out->cqs = NIC_MAX_CQS;
	out->mrs = out->windows = NIC_MAX_MRS;
	out->pds = NIC_MAX_PDS;
	out->inbound_reads = out->outbound_reads = NIC_MAX_READS;
	for (size_t i = 0; i < ARRAY_SIZE(out->ring_bytes); i++)
		out->ring_bytes[i] = NIC_MAX_RING_BYTES;
	out->send_sges = NIC_MAX_SEND_SGE;
	out->recv_sges = NIC_MAX_RECV_SGE;
	out->features = nic_features(&c->adapter->nic);
	return STATUS_OK;
}

static void release_rnic(struct adapter *adapter, struct object *object)
{
	(void)object;
	adapter->rnic = NULL;
}

static uint32_t create_rnic(struct command *c)
{
	struct rnic *rnic = object_new(c->adapter, OBJECT_RNIC, sizeof(*rnic), 0);

	if (!rnic)
		return STATUS_REFUSED;
	rnic->fatal_eq = eq_use(c->adapter, &rnic->object, c->in->create_rnic.eq_id);
	if (!rnic->fatal_eq)
		return abandon(c, &rnic->object);
	nic_enable_error_cqes(&c->adapter->nic, c->in->create_rnic.flags & RNIC_WANTS_ERROR_CQES);
	rnic->object.release = release_rnic;
	c->adapter->rnic = rnic;
	c->out->created.handle = rnic->object.handle;
	return STATUS_OK;
}

/* Every later command begins with the adapter's handle. */
static struct rnic *find_rnic(struct command *c)
{
	return object_find(c->adapter, OBJECT_RNIC, c->in->handle);
}

static uint32_t destroy_rnic(struct command *c)
{
	return object_destroy(c->adapter, (struct object *)find_rnic(c));
}

uint8_t *rnic_find_gid(struct rnic *rnic, const uint8_t gid[16])
{
	for (unsigned int i = 0; rnic && i < rnic->gid_count; i++)
		if (!memcmp(rnic->gids[i], gid, sizeof(rnic->gids[i])))
			return rnic->gids[i];
	return NULL;
}

/* An address that is added twice must be removed twice. */
static uint32_t config_ip(struct command *c)
{
	struct rnic *rnic = find_rnic(c);
	uint8_t gid[16], *entry;

	if (!rnic)
		return STATUS_REFUSED;
	unreverse(gid, c->in->config_ip.reversed, sizeof(gid));
	if (c->in->config_ip.operation == ADDRESS_ADD) {
		if (rnic->gid_count == MAX_GIDS)
			return STATUS_REFUSED;
		memcpy(rnic->gids[rnic->gid_count++], gid, sizeof(gid));
		return STATUS_OK;
	}
	entry = rnic_find_gid(rnic, gid);
	if (c->in->config_ip.operation != ADDRESS_REMOVE || !entry)
		return bad_command(c, "it neither adds an address nor removes one that was added");
	memmove(entry, rnic->gids[--rnic->gid_count], sizeof(gid));
	return STATUS_OK;
}

static uint32_t config_mac(struct command *c)
{
	uint8_t mac[ETH_ALEN];

	if (!find_rnic(c) || c->in->config_mac.operation != ADDRESS_ADD)
		return STATUS_REFUSED;
	unreverse(mac, c->in->config_mac.reversed, sizeof(mac));
	return memcmp(mac, c->adapter->port.mac, sizeof(mac)) ? STATUS_REFUSED : STATUS_OK;
}

static uint32_t query_counters(struct command *c)
{
	if (!find_rnic(c))
		return STATUS_REFUSED;
	nic_port_counters(nic_stats(&c->adapter->nic), c->out->counters);
	return STATUS_OK;
}

/* The model's wire is never congested. */
static uint32_t query_congestion(struct command *c)
{
	return find_rnic(c) ? STATUS_OK : STATUS_REFUSED;
}

static void release_cq(struct adapter *adapter, struct object *object)
{
	nic_cq_destroy(&adapter->nic, &((struct rdma_cq *)object)->cq.model);
}

static uint32_t create_cq(struct command *c)
{
	const __auto_type in = &c->in->create_cq;
	struct rnic *rnic = find_rnic(c);
	struct region *ring = ring_find(c->adapter, in->region);
	struct nic_cq_attr attr = { .doorbell_page = in->doorbell_page };
	struct rdma_cq *cq;

	if (!rnic || !ring || !doorbell_exists(c->adapter, in->doorbell_page))
		return STATUS_REFUSED;
	cq = object_new(c->adapter, OBJECT_CQ, sizeof(*cq), BIT(ID_CQ));
	if (!cq)
		return STATUS_REFUSED;
	attr.id = cq->cq.id = cq->object.ids[ID_CQ];
	attr.ring = ring->memory;
	cq->cq.eq = eq_use(c->adapter, &cq->object, in->eq_id);
	if (!cq->cq.eq || nic_cq_create(&c->adapter->nic, &cq->cq.model, &attr))
		return abandon(c, &cq->object);

	cq->object.release = release_cq;
	object_use(&cq->object, &rnic->object);
	object_adopt(&cq->object, &ring->object);
	c->out->created.handle = cq->object.handle;
	c->out->created.ids[0] = attr.id;
	return STATUS_OK;
}

static uint32_t destroy_cq(struct command *c)
{
	if (!find_rnic(c))
		return STATUS_REFUSED;
	return object_destroy(c->adapter,
			      object_find(c->adapter, OBJECT_CQ, c->in->destroy.handle));
}

const struct handler rnic_handlers[] = {
	{ CMD_QUERY_CAPS, query_caps, 0, NIC_CMD_OTHER },
	{ CMD_CREATE_RNIC, create_rnic, THROUGH(create_rnic), NIC_CMD_OTHER },
	{ CMD_DESTROY_RNIC, destroy_rnic, THROUGH(handle), NIC_CMD_OTHER },
	{ CMD_CONFIG_IP, config_ip, THROUGH(config_ip), NIC_CMD_OTHER },
	{ CMD_CONFIG_MAC, config_mac, THROUGH(config_mac.reversed), NIC_CMD_OTHER },
	{ CMD_QUERY_COUNTERS, query_counters, THROUGH(handle), NIC_CMD_ANY },
	{ CMD_QUERY_CONGESTION, query_congestion, THROUGH(handle), NIC_CMD_ANY },
	{ CMD_CREATE_CQ, create_cq, THROUGH(create_cq), NIC_CMD_CREATE_CQ },
	{ CMD_DESTROY_CQ, destroy_cq, THROUGH(destroy), NIC_CMD_DESTROY_CQ },
	{ 0 },
};
