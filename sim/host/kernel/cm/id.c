// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The rdma_cm ids of this process. */
#include <stdlib.h>

#include "cm.h"
#include "sim/host/kernel/presence.h"
#include "sim/host/os/config.h"

static LIST_HEAD(, cm_id) ids;
static uint32_t last_handle;

struct cm_id *cm_id_create(struct cm_channel *channel, uint16_t port_space, uint8_t qp_type)
{
	struct cm_id *id = malloc(sizeof(*id));

	if (!id)
		return NULL;
	*id = (struct cm_id){
		.channel = channel,
		.handle = ++last_handle,
		.socket = -1,
		.public_socket = -1,
		.port_space = port_space,
		.qp_type = qp_type,
	};
	id->resource = resource_add(RESOURCE_HIDDEN, HOST_DEVICE_RDMA);
	if (!id->resource) {
		free(id);
		return NULL;
	}
	/* The kernel's is random. Any number serves that differs between connections. */
	id->local.first_psn = id->handle * 2654435761U >> 8;
	LIST_INSERT_HEAD(&ids, id, link);
	return id;
}

struct cm_id *cm_id_find(uint32_t handle)
{
	struct cm_id *id;

	LIST_FOREACH(id, &ids, link)
		if (id->handle == handle)
			break;
	return id;
}

/* Linux's enum rdma_cm_state, which has one value for the whole of a connection. */
static uint8_t state_in_linux(enum cm_state state)
{
	switch (state) {
	case CM_IDLE:
		return 0;
	case CM_ADDR_QUERY:
		return 1;
	case CM_ADDR_RESOLVED:
		return 2;
	case CM_ROUTE_RESOLVED:
		return 4;
	case CM_DISCONNECT_RECEIVED:
	case CM_TIME_WAIT:
	case CM_CLOSED:
		return 6;
	case CM_BOUND:
		return 7;
	case CM_LISTENING:
		return 8;
	default:
		return 5;
	}
}

/* Also brings "rdma resource" up to date, which shows the ids that are on a device or listen. */
void cm_id_set_state(struct cm_id *id, enum cm_state state)
{
	struct resource *resource = id->resource;

	id->state = state;
	resource->state = state_in_linux(state);
	resource->port = id->on_device ? CM_PORT : 0;
	resource->cm_id.source = id->source.in6;
	resource->cm_id.destination = id->destination.in6;
	resource->cm_id.qpn = id->local.param.qp_num;
	resource->cm_id.port_space = id->port_space;
	resource->cm_id.qp_type = id->qp_type;
	if (state == CM_REMOVED)
		resource->kind = RESOURCE_HIDDEN;
	else if (id->on_device || state == CM_LISTENING)
		resource->kind = RESOURCE_CM_ID;
}

/* Closing the socket is what tells the peer. */
static void id_free(struct cm_id *id)
{
	cm_socket_close(id);
	resource_remove(id->resource);
	LIST_REMOVE(id, link);
	free(id);
}

void cm_id_destroy(struct cm_id *id)
{
	struct cm_id *other, *next;

	cm_events_move(id, NULL);
	for (other = LIST_FIRST(&ids); other; other = next) {
		next = LIST_NEXT(other, link);
		if (other->listener == id)
			id_free(other);
	}
	id_free(id);
}

void cm_id_migrate(struct cm_id *id, struct cm_channel *to)
{
	struct cm_id *other;

	if (id->channel == to)
		return;
	cm_events_move(id, to);
	LIST_FOREACH(other, &ids, link)
		if (other == id || other->listener == id)
			other->channel = to;
}

void cm_ids_destroy(struct cm_channel *channel)
{
	struct cm_id *id, *next;

	for (id = LIST_FIRST(&ids); id; id = next) {
		next = LIST_NEXT(id, link);
		if (id->channel == channel) {
			cm_events_move(id, NULL);
			id_free(id);
		}
	}
}

/* A listener on every address is on no device, and hears requests again when one returns. */
void cm_ids_follow_device(void)
{
	static unsigned int removals_seen;
	unsigned int removals = devices_removals();
	struct cm_id *id;

	if (removals == removals_seen)
		return;
	removals_seen = removals;
	LIST_FOREACH(id, &ids, link) {
		if (!id->on_device || id->state == CM_REMOVED)
			continue;
		/* The program has no name for a request that it has not accepted. */
		if (id->state != CM_REQUEST_RECEIVED)
			cm_event_add(id, RDMA_CM_EVENT_DEVICE_REMOVAL, 0);
		cm_socket_close(id);
		cm_id_set_state(id, CM_REMOVED);
	}
}

/* For a forked child, once it has forgotten the epoll set that it shares with its parent. */
void cm_ids_forget(void)
{
	struct cm_id *id;

	LIST_FOREACH(id, &ids, link)
		cm_socket_close(id);
	LIST_INIT(&ids);
}
