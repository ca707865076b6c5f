// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * rdma_cm's handshake: request, reply, ready to use; or a rejection. An end of file stands for a
 * request to disconnect and for its answer, or for a rejection if the handshake was not over. A UD
 * id only asks for its peer's QP number (InfiniBand's SIDR), so its handshake ends with the reply.
 */
#include <string.h>

#include "cm.h"
#include "sim/host/os/config.h"
#include "sim/host/os/libc.h"
#include "sim/host/os/log.h"

enum message_type {
	MESSAGE_REQUEST = 1,
	MESSAGE_REPLY,
	MESSAGE_READY,
	MESSAGE_REJECT,
};

/* InfiniBand's reasons for a rejection. */
enum {
	REJECT_NO_LISTENER = 8,
	REJECT_BY_CONSUMER = 28,
	REJECT_VENDOR_OPTION = 35,
};

/* Its reasons for refusing a UD id. */
enum {
	SIDR_UNSUPPORTED = 1,
	SIDR_REJECT = 2,
};

/*
 * perftest and qperf give out their port a moment before they listen on it, and count on a request
 * taking longer than that to arrive. Between processes that share cores it may not, so a request
 * that finds no listener is held back for a while before it is rejected.
 */
#define LISTENER_PATIENCE_MS 1000
/* Linux waits about this long for each answer, but then asks again up to 15 times. */
#define ANSWER_PATIENCE_MS 4000
/* What Linux derives from a RoCE path's packet lifetime. */
#define TIME_WAIT_MS 1024

/* The wire carries no length, so the receiver is always shown this much, padded with zeros. */
static uint8_t private_bytes(const struct cm_id *id, enum message_type type)
{
	if (id->qp_type == IBV_QPT_UD)
		return type == MESSAGE_REQUEST ? 180 : 136;
	if (type == MESSAGE_REQUEST)
		return 56;
	return type == MESSAGE_REPLY ? 196 : 148;
}

struct message {
	uint8_t type;
	uint8_t reject_reason;
	uint8_t qp_type;
	uint8_t type_of_service;
	union cm_address source, destination;
	struct cm_params params;
};

static bool transmit(const struct cm_id *id, enum message_type type, uint8_t reject_reason)
{
	struct message message;

	memset(&message, 0, sizeof(message));
	message.type = type;
	message.reject_reason = reject_reason;
	message.qp_type = id->qp_type;
	message.type_of_service = id->type_of_service;
	message.source = id->source;
	message.destination = id->destination;
	message.params = id->local;
	return libc()->send(id->socket, &message, sizeof(message), MSG_NOSIGNAL) == sizeof(message);
}

static int set_private_data(struct cm_id *id, enum message_type type, const uint8_t *data,
			    uint8_t bytes)
{
	struct rdma_ucm_conn_param *param = &id->local.param;

	if (bytes > private_bytes(id, type))
		return EINVAL;
	memset(param->private_data, 0, sizeof(param->private_data));
	memcpy(param->private_data, data, bytes);
	return 0;
}

static int set_local_params(struct cm_id *id, enum message_type type,
			    const struct rdma_ucm_conn_param *param, const struct rdma_ucm_ece *ece)
{
	if (!param->valid || param->private_data_len > private_bytes(id, type))
		return EINVAL;
	id->local.param = *param;
	id->local.ece = *ece;
	return set_private_data(id, type, param->private_data, param->private_data_len);
}

/* The peer's depth of READs is what we need resources for, and the other way round. */
static void set_remote_params(struct cm_id *id, const struct cm_params *params)
{
	id->remote = *params;
	id->local.param.responder_resources = params->param.initiator_depth;
	id->local.param.initiator_depth = params->param.responder_resources;
}

static void describe_message(const struct cm_id *id, struct rdma_ucm_event_resp *event,
			     const struct message *message)
{
	if (!event)
		return;
	if (id->qp_type == IBV_QPT_UD) {
		event->param.ud.private_data_len = private_bytes(id, message->type);
		memcpy(event->param.ud.private_data, message->params.param.private_data,
		       event->param.ud.private_data_len);
		return;
	}
	event->param.conn = message->params.param;
	event->param.conn.responder_resources = message->params.param.initiator_depth;
	event->param.conn.initiator_depth = message->params.param.responder_resources;
	event->param.conn.private_data_len = private_bytes(id, message->type);
	event->ece = message->params.ece;
}

/* The socket stays open, because the id keeps its port until it is destroyed. */
static void close_connection(struct cm_id *id)
{
	cm_socket_unwatch(id);
	libc()->shutdown(id->socket, SHUT_RDWR);
	cm_id_set_state(id, CM_CLOSED);
}

static void become_established(struct cm_id *id)
{
	cm_id_set_state(id, CM_ESTABLISHED);
	cm_event_add(id, RDMA_CM_EVENT_ESTABLISHED, 0);
}

static void become_rejected(struct cm_id *id, const struct message *message)
{
	struct rdma_ucm_event_resp *event;

	close_connection(id);
	if (id->qp_type != IBV_QPT_UD)
		event = cm_event_add(id, RDMA_CM_EVENT_REJECTED, message->reject_reason);
	else if (message->reject_reason == REJECT_NO_LISTENER)
		event = cm_event_add(id, RDMA_CM_EVENT_UNREACHABLE, SIDR_UNSUPPORTED);
	else
		event = cm_event_add(id, RDMA_CM_EVENT_UNREACHABLE, SIDR_REJECT);
	describe_message(id, event, message);
}

static void become_rejected_for(struct cm_id *id, uint8_t reason)
{
	become_rejected(id, &(struct message){ .type = MESSAGE_REJECT, .reject_reason = reason });
}

static void enter_time_wait(struct cm_id *id)
{
	close_connection(id);
	cm_id_set_state(id, CM_TIME_WAIT);
	cm_timer_start(id, TIME_WAIT_MS);
}

/* The peer has answered our request to disconnect, or we have stopped waiting for it to. */
static void finish_disconnecting(struct cm_id *id, int status)
{
	cm_event_add(id, RDMA_CM_EVENT_DISCONNECTED, status);
	enter_time_wait(id);
}

/* A connection waits for the path to heal however long that takes, and a handshake does not. */
static void wait_for_path(struct cm_id *id)
{
	if (id->state == CM_ESTABLISHED || id->waited_ms < ANSWER_PATIENCE_MS) {
		cm_socket_retry_later(id);
	} else if (id->state == CM_DISCONNECT_SENT) {
		finish_disconnecting(id, -ETIMEDOUT);
	} else {
		close_connection(id);
		cm_event_add(id, RDMA_CM_EVENT_UNREACHABLE, -ETIMEDOUT);
	}
}

static void send_request(struct cm_id *id)
{
	int error;

	if (cm_path_is_cut(id)) {
		wait_for_path(id);
		return;
	}
	error = cm_socket_connect(id);
	if (error == ECONNREFUSED && id->waited_ms < LISTENER_PATIENCE_MS)
		cm_socket_retry_later(id);
	else if (!error && transmit(id, MESSAGE_REQUEST, 0))
		cm_id_set_state(id, CM_REQUEST_SENT);
	else
		become_rejected_for(id, REJECT_NO_LISTENER);
}

int cm_connect(struct cm_id *id, const struct rdma_ucm_connect *command)
{
	if (id->state != CM_ROUTE_RESOLVED)
		return EINVAL;
	if (!host_has_cm(host_config())) {
		log_line(
			"rdma_cm cannot connect on Linux 6.12, which has no GSI QP; use --kernel=6.17");
		return EINVAL;
	}
	if (set_local_params(id, MESSAGE_REQUEST, &command->conn_param, &command->ece))
		return EINVAL;
	id->retry_count = command->conn_param.retry_count;
	cm_id_set_state(id, CM_CONNECTING);
	id->waited_ms = 0;
	send_request(id);
	return 0;
}

static int send_reply(struct cm_id *id, const struct rdma_ucm_accept *command)
{
	int error = set_local_params(id, MESSAGE_REPLY, &command->conn_param, &command->ece);

	if (!error)
		error = cm_socket_watch(id);
	if (error)
		return error;
	if (!transmit(id, MESSAGE_REPLY, 0)) {
		close_connection(id);
		return EINVAL;
	}
	id->uid = command->uid;
	cm_id_set_state(id, CM_REPLY_SENT);
	if (id->qp_type == IBV_QPT_UD)
		close_connection(id);
	return 0;
}

/* The library moves the QP itself, so the active side too accepts, when it has the reply. */
int cm_accept(struct cm_id *id, const struct rdma_ucm_accept *command)
{
	if (id->state == CM_REQUEST_RECEIVED)
		return send_reply(id, command);
	if (id->state != CM_REPLY_RECEIVED)
		return EINVAL;
	transmit(id, MESSAGE_READY, 0);
	cm_id_set_state(id, CM_ESTABLISHED);
	return 0;
}

int cm_reject(struct cm_id *id, const struct rdma_ucm_reject *command)
{
	uint8_t reason = command->reason ?: REJECT_BY_CONSUMER;

	if (id->state < CM_CONNECTING || id->state > CM_REPLY_RECEIVED ||
	    (reason != REJECT_BY_CONSUMER && reason != REJECT_VENDOR_OPTION) ||
	    set_private_data(id, MESSAGE_REJECT, command->private_data, command->private_data_len))
		return EINVAL;
	transmit(id, MESSAGE_REJECT, reason);
	close_connection(id);
	return 0;
}

int cm_notify(struct cm_id *id, uint32_t event)
{
	if (event != IBV_EVENT_COMM_EST)
		return EINVAL;
	if (id->state != CM_REPLY_SENT)
		return id->state == CM_ESTABLISHED ? EISCONN : EINVAL;
	become_established(id);
	return 0;
}

int cm_disconnect(struct cm_id *id)
{
	if (id->state < CM_CONNECTING)
		return EINVAL;
	if (id->state == CM_ESTABLISHED) {
		libc()->shutdown(id->socket, SHUT_WR);
		cm_id_set_state(id, CM_DISCONNECT_SENT);
		id->waited_ms = 0;
		if (!id->retrying)
			cm_timer_start(id, ANSWER_PATIENCE_MS);
	} else if (id->state == CM_DISCONNECT_RECEIVED) {
		enter_time_wait(id);
	}
	return 0;
}

static void receive_connection(struct cm_id *listener)
{
	int fd = cm_socket_accept(listener);
	struct cm_id *id;

	if (fd < 0)
		return;
	id = cm_id_create(listener->channel, listener->port_space, listener->qp_type);
	if (!id) {
		libc()->close(fd);
		return;
	}
	id->listener = listener;
	id->socket = fd;
	cm_id_set_state(id, CM_INCOMING);
	if (cm_socket_watch(id))
		cm_id_destroy(id);
}

static void receive_request(struct cm_id *id, const struct message *message)
{
	struct rdma_ucm_event_resp *event = NULL;

	if (message->type == MESSAGE_REQUEST && cm_listens_on(id->listener, &message->destination))
		event = cm_event_add(id->listener, RDMA_CM_EVENT_CONNECT_REQUEST, 0);
	if (!event) {
		transmit(id, MESSAGE_REJECT, REJECT_NO_LISTENER);
		cm_id_destroy(id);
		return;
	}
	event->id = id->handle;
	id->qp_type = message->qp_type;
	describe_message(id, event, message);
	set_remote_params(id, &message->params);
	id->source = message->destination;
	id->destination = message->source;
	/* The requester's scope is the number of an interface on its own host. */
	if (id->source.family == AF_INET6 && id->source.in6.sin6_scope_id)
		id->source.in6.sin6_scope_id = id->destination.in6.sin6_scope_id =
			host_port(CM_PORT).ifindex;
	id->type_of_service = message->type_of_service;
	id->retry_count = message->params.param.retry_count;
	id->on_device = true;
	cm_id_set_state(id, CM_REQUEST_RECEIVED);
	/* An id can have no event until its owner accepts, and so gives it a name. */
	cm_socket_unwatch(id);
}

static void receive_datagram_reply(struct cm_id *id, const struct message *message)
{
	struct rdma_ucm_event_resp *event = cm_event_add(id, RDMA_CM_EVENT_ESTABLISHED, 0);

	close_connection(id);
	if (!event)
		return;
	describe_message(id, event, message);
	event->param.ud.qp_num = message->params.param.qp_num;
	event->param.ud.qkey = RDMA_UDP_QKEY;
	cm_query_ah_attr(id, &event->param.ud.ah_attr);
}

static void receive_reply(struct cm_id *id, const struct message *message)
{
	set_remote_params(id, &message->params);
	cm_id_set_state(id, CM_REPLY_RECEIVED);
	describe_message(id, cm_event_add(id, RDMA_CM_EVENT_CONNECT_RESPONSE, 0), message);
}

/* The end that did not ask answers when its program disconnects too, or destroys the id. */
static void receive_disconnection(struct cm_id *id)
{
	if (id->state == CM_DISCONNECT_SENT) {
		finish_disconnecting(id, 0);
		return;
	}
	cm_socket_unwatch(id);
	cm_id_set_state(id, CM_DISCONNECT_RECEIVED);
	cm_event_add(id, RDMA_CM_EVENT_DISCONNECTED, 0);
}

static void receive_message(struct cm_id *id, const struct message *message)
{
	if (id->state == CM_INCOMING) {
		receive_request(id, message);
	} else if (id->state >= CM_ESTABLISHED) {
		/* cm_notify() may have overtaken the last step of the handshake. */
		if (message->type != MESSAGE_READY)
			receive_disconnection(id);
	} else if (id->state == CM_REQUEST_SENT && message->type == MESSAGE_REPLY) {
		if (id->qp_type == IBV_QPT_UD)
			receive_datagram_reply(id, message);
		else
			receive_reply(id, message);
	} else if (id->state == CM_REPLY_SENT && message->type == MESSAGE_READY) {
		become_established(id);
	} else if (message->type == MESSAGE_REJECT) {
		become_rejected(id, message);
	} else {
		become_rejected_for(id, REJECT_BY_CONSUMER);
	}
}

static void read_socket(struct cm_id *id)
{
	struct message message;
	ssize_t bytes;

	if (id->retrying) {
		/* The path has healed. */
		cm_socket_unwatch(id);
		cm_socket_watch(id);
		id->waited_ms = 0;
	}
	bytes = libc()->recv(id->socket, &message, sizeof(message), 0);
	/* A reset is reported once, ahead of the peer's last messages and the end of file. */
	if (bytes < 0 && (errno == EAGAIN || errno == ECONNRESET))
		return;
	if (bytes != sizeof(message))
		message = (struct message){ 0 };
	receive_message(id, &message);
}

/* The id's socket is readable, or it is time to try again. This may destroy the id. */
void cm_receive(struct cm_id *id)
{
	if (id->state == CM_LISTENING)
		receive_connection(id);
	else if (id->state == CM_ADDR_QUERY)
		cm_resolve_address_again(id);
	else if (id->state == CM_CONNECTING)
		send_request(id);
	else if (cm_path_is_cut(id))
		wait_for_path(id);
	else
		read_socket(id);
}

void cm_time_out(struct cm_id *id)
{
	if (id->retrying) {
		cm_receive(id);
	} else if (id->state == CM_DISCONNECT_SENT) {
		finish_disconnecting(id, -ETIMEDOUT);
	} else {
		cm_id_set_state(id, CM_CLOSED);
		cm_event_add(id, RDMA_CM_EVENT_TIMEWAIT_EXIT, 0);
	}
}
