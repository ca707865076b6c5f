// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Counts and lists the host's resources, in the attributes that Linux uses. */
#include "listing.h"

#include <rdma/ib_user_ioctl_verbs.h>
#include <stdbool.h>
#include <string.h>

#include "kernel-headers/newer_uapi.h"
#include "sim/host/os/libc.h"

/* A message is a page, and no entry takes more than this. */
#define MAX_ENTRY_BYTES 512
#define RECEIVE_BUFFER_BYTES (16 << 20)

static void put_pd(struct nl_msg *reply, const struct resource *pd)
{
	nla_put_u32(reply, RDMA_NLDEV_ATTR_RES_PDN, pd->number);
	nla_put_u64(reply, RDMA_NLDEV_ATTR_RES_USECNT, pd->users);
}

static void put_cq(struct nl_msg *reply, const struct resource *cq)
{
	nla_put_u32(reply, RDMA_NLDEV_ATTR_RES_CQN, cq->number);
	nla_put_u32(reply, RDMA_NLDEV_ATTR_RES_CQE, cq->cq_entries);
	nla_put_u64(reply, RDMA_NLDEV_ATTR_RES_USECNT, cq->users);
}

static void put_qp(struct nl_msg *reply, const struct resource *qp)
{
	nla_put_u32(reply, RDMA_NLDEV_ATTR_RES_LQPN, qp->qp.qpn);
	if (qp->qp.type != IB_UVERBS_QPT_RAW_PACKET) {
		nla_put_u32(reply, RDMA_NLDEV_ATTR_RES_RQPN, qp->qp.dest_qpn);
		nla_put_u32(reply, RDMA_NLDEV_ATTR_RES_RQ_PSN, qp->qp.rq_psn);
	}
	nla_put_u32(reply, RDMA_NLDEV_ATTR_RES_SQ_PSN, qp->qp.sq_psn);
	nla_put_u8(reply, RDMA_NLDEV_ATTR_RES_TYPE, qp->qp.type);
	nla_put_u8(reply, RDMA_NLDEV_ATTR_RES_STATE, qp->state);
}

static void put_address(struct nl_msg *reply, int attribute, const struct sockaddr_in6 *address)
{
	struct sockaddr_storage storage = { 0 };

	memcpy(&storage, address, sizeof(*address));
	if (storage.ss_family)
		nla_put(reply, attribute, sizeof(storage), &storage);
}

static void put_cm_id(struct nl_msg *reply, const struct resource *id)
{
	nla_put_u32(reply, RDMA_NLDEV_ATTR_RES_CM_IDN, id->number);
	if (id->cm_id.qpn) {
		nla_put_u32(reply, RDMA_NLDEV_ATTR_RES_LQPN, id->cm_id.qpn);
		nla_put_u8(reply, RDMA_NLDEV_ATTR_RES_TYPE, id->cm_id.qp_type);
	}
	nla_put_u32(reply, RDMA_NLDEV_ATTR_RES_PS, id->cm_id.port_space);
	nla_put_u8(reply, RDMA_NLDEV_ATTR_RES_STATE, id->state);
	put_address(reply, RDMA_NLDEV_ATTR_RES_SRC_ADDR, &id->cm_id.source);
	put_address(reply, RDMA_NLDEV_ATTR_RES_DST_ADDR, &id->cm_id.destination);
}

static void put_mr(struct nl_msg *reply, const struct resource *mr)
{
	nla_put_u32(reply, RDMA_NLDEV_ATTR_RES_MRN, mr->number);
	nla_put_u32(reply, RDMA_NLDEV_ATTR_RES_RKEY, mr->mr.key);
	nla_put_u32(reply, RDMA_NLDEV_ATTR_RES_LKEY, mr->mr.key);
	nla_put_u64(reply, RDMA_NLDEV_ATTR_RES_MRLEN, mr->mr.bytes);
}

static void put_context(struct nl_msg *reply, const struct resource *context)
{
	nla_put_u32(reply, RDMA_NLDEV_ATTR_RES_CTXN, context->number);
}

#define NUMBERS(name)                                                                              \
	RDMA_NLDEV_CMD_RES_##name##_GET, RDMA_NLDEV_ATTR_RES_##name,                               \
		RDMA_NLDEV_ATTR_RES_##name##_ENTRY

static const struct kind {
	const char *name;
	int command, list_attribute, entry_attribute;
	void (*put)(struct nl_msg *reply, const struct resource *resource);
} kinds[RESOURCE_KINDS] = {
	[RESOURCE_PD] = { "pd", NUMBERS(PD), put_pd },
	[RESOURCE_CQ] = { "cq", NUMBERS(CQ), put_cq },
	[RESOURCE_QP] = { "qp", NUMBERS(QP), put_qp },
	[RESOURCE_CM_ID] = { "cm_id", NUMBERS(CM_ID), put_cm_id },
	[RESOURCE_MR] = { "mr", NUMBERS(MR), put_mr },
	[RESOURCE_CONTEXT] = { "ctx", NUMBERS(CTX), put_context },
	[RESOURCE_SRQ] = { "srq", NUMBERS(SRQ), NULL },
};

enum resource_kind listing_kind_of(unsigned int type)
{
	for (enum resource_kind kind = RESOURCE_PD; kind < RESOURCE_KINDS; kind++)
		if ((int)type == RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, kinds[kind].command))
			return kind;
	return RESOURCE_HIDDEN;
}

struct totals {
	unsigned int device;
	uint64_t count[RESOURCE_KINDS];
};

static void count(const struct resource *resource, void *context)
{
	struct totals *totals = context;

	totals->count[resource->kind] += resource->device == totals->device;
}

int listing_describe_totals(const struct request *request, unsigned int device,
			    struct nl_msg *reply)
{
	struct totals totals = { .device = device };
	struct nlattr *summary;

	resources_visit(count, &totals);
	reply_name_device(reply, device);
	summary = nla_nest_start(reply, RDMA_NLDEV_ATTR_RES_SUMMARY);
	for (enum resource_kind kind = RESOURCE_PD; kind < RESOURCE_KINDS; kind++) {
		struct nlattr *entry = nla_nest_start(reply, RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY);

		nla_put_string(reply, RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY_NAME, kinds[kind].name);
		nla_put_u64(reply, RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY_CURR, totals.count[kind]);
		nla_nest_end(reply, entry);
	}
	nla_nest_end(reply, summary);
	return 0;
}

struct listing {
	const struct request *request;
	unsigned int device;
	enum resource_kind kind;
	struct nl_msg *reply; /* The message being filled, if any. */
	struct nlattr *list;
	int error;
};

static void send_message(struct listing *listing)
{
	if (!listing->reply)
		return;
	nla_nest_end(listing->reply, listing->list);
	listing->error = reply_end(listing->request, listing->reply, 0);
	listing->reply = NULL;
}

static bool begin_message(struct listing *listing)
{
	const struct request *request = listing->request;

	listing->reply = reply_begin(request, request->header->nlmsg_type, NLM_F_MULTI);
	if (!listing->reply) {
		listing->error = ENOMEM;
		return false;
	}
	reply_name_device(listing->reply, listing->device);
	listing->list = nla_nest_start(listing->reply, kinds[listing->kind].list_attribute);
	return true;
}

static void list(const struct resource *resource, void *context)
{
	struct listing *listing = context;
	const struct kind *kind = &kinds[listing->kind];
	unsigned int port = listing->request->rdma_port;
	struct nlattr *entry;

	if (listing->error || resource->kind != listing->kind || !kind->put ||
	    resource->device != listing->device || (port && resource->port != port))
		return;
	if (!listing->reply && !begin_message(listing))
		return;
	entry = nla_nest_start(listing->reply, kind->entry_attribute);
	if (resource->port)
		nla_put_u32(listing->reply, RDMA_NLDEV_ATTR_PORT_INDEX, resource->port);
	kind->put(listing->reply, resource);
	nla_put_u32(listing->reply, RDMA_NLDEV_ATTR_RES_PID, resource->pid);
	nla_nest_end(listing->reply, entry);
	if (nlmsg_get_max_size(listing->reply) - nlmsg_hdr(listing->reply)->nlmsg_len <
	    MAX_ENTRY_BYTES)
		send_message(listing);
}

int listing_send(const struct request *request, unsigned int device, enum resource_kind kind)
{
	struct listing listing = { .request = request, .device = device, .kind = kind };
	int bytes = RECEIVE_BUFFER_BYTES;

	/* Linux writes a dump as the program reads it. Ours must all fit in the socket. */
	libc()->setsockopt(request->fd, SOL_SOCKET, SO_RCVBUF, &bytes, sizeof(bytes));
	resources_visit(list, &listing);
	send_message(&listing);
	return listing.error;
}
