// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The kernel's RDMA connection manager, as /dev/infiniband/rdma_cm shows it.
 *
 * Each id has a Unix socket, whose abstract name stands for its port on this host. So there is no
 * daemon, the real kernel settles who owns a port, and a peer that is destroyed or dies is an end
 * of file. One mutex covers everything here. Functions that can fail return a positive errno.
 */
#ifndef SIM_HOST_KERNEL_CM_CM_H
#define SIM_HOST_KERNEL_CM_CM_H

#include <infiniband/verbs.h>
#include <netinet/in.h>
#include <rdma/rdma_user_cm.h>
#include <stdbool.h>
#include <sys/queue.h>

#include "sim/host/kernel/resources.h"
#include "sim/host/os/file.h"

/* Part of the ABI, but only in librdmacm's header, which cannot be included beside the kernel's. */
enum rdma_cm_event_type {
	RDMA_CM_EVENT_ADDR_RESOLVED = 0,
	RDMA_CM_EVENT_ADDR_ERROR = 1,
	RDMA_CM_EVENT_ROUTE_RESOLVED = 2,
	RDMA_CM_EVENT_CONNECT_REQUEST = 4,
	RDMA_CM_EVENT_CONNECT_RESPONSE = 5,
	RDMA_CM_EVENT_UNREACHABLE = 7,
	RDMA_CM_EVENT_REJECTED = 8,
	RDMA_CM_EVENT_ESTABLISHED = 9,
	RDMA_CM_EVENT_DISCONNECTED = 10,
	RDMA_CM_EVENT_DEVICE_REMOVAL = 11,
	RDMA_CM_EVENT_TIMEWAIT_EXIT = 15,
	RDMA_CM_EVENT_USER = 18,
	RDMA_CM_EVENT_INTERNAL = 19,
};

/* As on Linux 7.3, it uses no other. */
#define CM_PORT 1

/* Every UD QP that rdma_cm sets up has this Q_Key. */
#define RDMA_UDP_QKEY 0x01234567

/* How often an id tries again, while it waits for a host, a listener or a path. */
#define CM_RETRY_INTERVAL_MS 5

/* In the order of a connection's life. */
enum cm_state {
	CM_IDLE,
	CM_BOUND,
	CM_ADDR_QUERY, /* No host has answered to the address yet. */
	CM_ADDR_RESOLVED,
	CM_ROUTE_RESOLVED,
	CM_LISTENING,
	CM_INCOMING,   /* A listener took the socket, and its request has yet to come. */
	CM_CONNECTING, /* The request has found no listener yet. */
	CM_REQUEST_SENT,
	CM_REQUEST_RECEIVED,
	CM_REPLY_SENT,
	CM_REPLY_RECEIVED,
	CM_ESTABLISHED,
	CM_DISCONNECT_SENT,
	CM_DISCONNECT_RECEIVED,
	CM_TIME_WAIT,
	CM_CLOSED,
	CM_REMOVED, /* Its device has gone, and it can only be destroyed. */
};

union cm_address {
	sa_family_t family;
	struct sockaddr_in in;
	struct sockaddr_in6 in6;
};

/* What one end of a connection tells the other. */
struct cm_params {
	struct rdma_ucm_conn_param param;
	struct rdma_ucm_ece ece;
	uint32_t first_psn; /* Of the packets that it will receive. */
};

struct cm_event {
	TAILQ_ENTRY(cm_event) link;
	struct cm_id *owner; /* For a connection request, the listener. */
	struct rdma_ucm_event_resp body;
};

struct cm_channel {
	struct host_file file;
	TAILQ_HEAD(, cm_event) events;
	/* A socket pair. The program's end, of which @waiting is a copy, is readable when events
	 * wait. */
	int notifier, waiting;
};

struct cm_id {
	LIST_ENTRY(cm_id) link;
	struct cm_channel *channel;
	struct cm_id *listener; /* Owns an incoming id until the program has read its request. */
	uint64_t uid;
	uint32_t handle;
	uint32_t events_reported;
	enum cm_state state;
	struct resource *resource;
	int socket;
	int public_socket; /* Where a listener hears other hosts. */
	bool retrying;	   /* Its timer stands in for watching its socket. */
	uint64_t due_ms;   /* Of its timer, or 0. */
	TAILQ_ENTRY(cm_id) timer_link;
	uint32_t waited_ms, resolve_timeout_ms;

	uint16_t port_space;
	uint8_t qp_type;
	bool on_device;
	bool holds_port;
	union cm_address source, destination;

	bool reuse_address, family_only, has_ack_timeout;
	uint8_t type_of_service, ack_timeout;
	uint8_t retry_count; /* The requester chooses it for both ends. */
	struct cm_params local, remote;
};

/* channel.c */
void cm_lock(void);
void cm_unlock(void);
struct cm_channel *cm_channel_get(int fd);
struct rdma_ucm_event_resp *cm_event_add(struct cm_id *owner, enum rdma_cm_event_type type,
					 int status);
int cm_event_take(struct cm_channel *channel, struct rdma_ucm_event_resp *body);
void cm_events_move(struct cm_id *owner, struct cm_channel *to);

/* socket.c */
int cm_socket_claim_port(struct cm_id *id, uint16_t port);
int cm_socket_listen(struct cm_id *id);
int cm_socket_connect(struct cm_id *id);
void cm_socket_retry_later(struct cm_id *id);
int cm_socket_accept(struct cm_id *listener);
int cm_socket_watch(struct cm_id *id);
void cm_socket_unwatch(struct cm_id *id);
void cm_socket_close(struct cm_id *id);

/* watch.c: an id that has been bound may be watched, and have a timer. */
int cm_watch_start(void);
void cm_watch_forget(void);
void cm_hold_spare_descriptor(bool hold);
int cm_watch(struct cm_id *id, int fd);
void cm_unwatch(int fd);
void cm_timer_start(struct cm_id *id, unsigned int delay_ms);
void cm_timer_stop(struct cm_id *id);
void cm_catch_up(void);

/* id.c */
struct cm_id *cm_id_create(struct cm_channel *channel, uint16_t port_space, uint8_t qp_type);
struct cm_id *cm_id_find(uint32_t handle);
void cm_id_set_state(struct cm_id *id, enum cm_state state);
void cm_id_destroy(struct cm_id *id);
void cm_id_migrate(struct cm_id *id, struct cm_channel *to);
void cm_ids_destroy(struct cm_channel *channel);
void cm_ids_follow_device(void);
void cm_ids_forget(void);

/* address.c */
int cm_own_gid_index(const union cm_address *address);
struct in6_addr cm_gid_of(const union cm_address *address);
bool cm_path_is_cut(const struct cm_id *id);
int cm_bind(struct cm_id *id, const union cm_address *address);
int cm_listen(struct cm_id *id);
bool cm_listens_on(const struct cm_id *listener, const union cm_address *address);
int cm_resolve_address(struct cm_id *id, const union cm_address *source,
		       const union cm_address *destination, uint32_t timeout_ms);
void cm_resolve_address_again(struct cm_id *id);

/* route.c */
int cm_resolve_route(struct cm_id *id);
void cm_query_route(const struct cm_id *id, struct rdma_ucm_query_route_resp *route);
void cm_query_ah_attr(const struct cm_id *id, struct ib_uverbs_ah_attr *attr);
int cm_query_qp_attr(const struct cm_id *id, uint32_t qp_state, struct ib_uverbs_qp_attr *attr);

/* connection.c */
int cm_connect(struct cm_id *id, const struct rdma_ucm_connect *command);
int cm_accept(struct cm_id *id, const struct rdma_ucm_accept *command);
int cm_reject(struct cm_id *id, const struct rdma_ucm_reject *command);
int cm_notify(struct cm_id *id, uint32_t event);
int cm_disconnect(struct cm_id *id);
void cm_receive(struct cm_id *id);
void cm_time_out(struct cm_id *id);

/* command.c: carries out one write(), without waiting. Takes the lock. */
int cm_command(struct cm_channel *channel, const void *buffer, size_t bytes);

#endif
