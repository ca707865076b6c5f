// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The sockets that join rdma_cm ids across a fabric. An abstract name is seen in one network
 * namespace only, so a listener that other hosts can reach has a second, public socket in its run's
 * folder.
 */
#include <sys/un.h>

#include "cm.h"
#include "sim/host/os/config.h"
#include "sim/host/os/libc.h"
#include "sim/host/wire/hosts.h"

#define SOCKET_FLAGS (SOCK_CLOEXEC | SOCK_NONBLOCK)

/* The fabric is named by its folder's inode, because a path may not fit and has many spellings. */
static int name_port(const struct cm_id *id, uint16_t port, struct sockaddr_un *name,
		     socklen_t *bytes)
{
	struct stat fabric;

	if (libc()->fstatat(AT_FDCWD, host_config()->fabric, &fabric, 0))
		return ENODEV;
	*name = (struct sockaddr_un){ .sun_family = AF_UNIX };
	*bytes = offsetof(struct sockaddr_un, sun_path) + 1 +
		 snprintf(name->sun_path + 1, sizeof(name->sun_path) - 1,
			  "mana-sim/cm/%jx.%jx/%x/%x/%u", (uintmax_t)fabric.st_dev,
			  (uintmax_t)fabric.st_ino, host_config()->address.s_addr, id->port_space,
			  port);
	return 0;
}

/* An abstract name has no permissions, so each end checks whom it has reached. */
static bool peer_is_this_user(int fd)
{
	struct ucred peer;
	socklen_t bytes = sizeof(peer);

	return !libc()->getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &bytes) &&
	       peer.uid == geteuid();
}

/* The folder's own path may not fit. */
static struct sockaddr_un name_public_port(int run_folder, const struct cm_id *id, uint16_t port)
{
	struct sockaddr_un name = { .sun_family = AF_UNIX };

	snprintf(name.sun_path, sizeof(name.sun_path), "/proc/thread-self/fd/%d/port-%x-%u",
		 run_folder, id->port_space, port);
	return name;
}

static int ensure_socket(int *fd)
{
	if (*fd < 0)
		*fd = libc()->socket(AF_UNIX, SOCK_SEQPACKET | SOCKET_FLAGS, 0);
	return *fd < 0 ? errno : 0;
}

static int bind_or_connect(struct cm_id *id, uint16_t port, typeof(bind) *call)
{
	struct sockaddr_un name;
	socklen_t bytes;
	int error = name_port(id, port, &name, &bytes);

	if (!error)
		error = ensure_socket(&id->socket);
	if (!error && call(id->socket, (struct sockaddr *)&name, bytes))
		error = errno;
	return error;
}

int cm_socket_claim_port(struct cm_id *id, uint16_t port)
{
	int error = bind_or_connect(id, port, libc()->bind);

	id->holds_port = !error;
	return error;
}

static void close_socket(int *fd)
{
	if (*fd < 0)
		return;
	cm_unwatch(*fd);
	libc()->close(*fd);
	*fd = -1;
}

static int listen_to_other_hosts(struct cm_id *id)
{
	int run_folder = libc()->open(host_config()->run, O_PATH | O_CLOEXEC), error;
	struct sockaddr_un name;

	if (run_folder < 0)
		return errno;
	name = name_public_port(run_folder, id, ntohs(id->source.in.sin_port));
	/* The id holds the port, so any socket of this name was an earlier owner's. */
	unlink(name.sun_path);
	error = ensure_socket(&id->public_socket);
	if (!error && (libc()->bind(id->public_socket, (struct sockaddr *)&name, sizeof(name)) ||
		       libc()->listen(id->public_socket, SOMAXCONN)))
		error = errno;
	libc()->close(run_folder);
	return error ?: cm_watch(id, id->public_socket);
}

int cm_socket_listen(struct cm_id *id)
{
	int error = host_is_on_loopback(host_config()) ? 0 : listen_to_other_hosts(id);

	if (!error)
		error = libc()->listen(id->socket, SOMAXCONN) ? errno : cm_socket_watch(id);
	if (error)
		close_socket(&id->public_socket);
	return error;
}

static bool connect_in_run(int run_folder, const struct host_network *host, void *context)
{
	struct cm_id *id = context;
	struct sockaddr_un name =
		name_public_port(run_folder, id, ntohs(id->destination.in.sin_port));

	return !libc()->connect(id->socket, (struct sockaddr *)&name, sizeof(name));
}

/* A host may have several runs, and the listener may be in any of them. */
static int connect_to_other_host(struct cm_id *id)
{
	struct in6_addr address = cm_gid_of(&id->destination);
	int error = ensure_socket(&id->socket);

	if (!error && !hosts_visit(&address, connect_in_run, id))
		error = ECONNREFUSED;
	return error;
}

/* ECONNREFUSED means that nobody takes connections at the id's destination. */
int cm_socket_connect(struct cm_id *id)
{
	int error;

	if (cm_own_gid_index(&id->destination) < 0)
		error = connect_to_other_host(id);
	else
		error = bind_or_connect(id, ntohs(id->destination.in.sin_port), libc()->connect);
	if (error)
		return error == EAGAIN ? ECONNREFUSED : error;
	cm_socket_unwatch(id);
	return peer_is_this_user(id->socket) ? cm_socket_watch(id) : EACCES;
}

static int accept_from_any_host(const struct cm_id *listener)
{
	int fd = libc()->accept4(listener->socket, NULL, NULL, SOCKET_FLAGS);

	if (fd < 0 && errno == EAGAIN && listener->public_socket >= 0)
		fd = libc()->accept4(listener->public_socket, NULL, NULL, SOCKET_FLAGS);
	return fd;
}

/* Returns the socket of a new connection, or -1 if there was none or it was turned away. */
int cm_socket_accept(struct cm_id *listener)
{
	int fd = accept_from_any_host(listener);

	if (fd < 0 && (errno == EMFILE || errno == ENFILE)) {
		cm_hold_spare_descriptor(false);
		fd = accept_from_any_host(listener);
		if (fd >= 0)
			libc()->close(fd);
		cm_hold_spare_descriptor(true);
		return -1;
	}
	if (fd >= 0 && !peer_is_this_user(fd)) {
		libc()->close(fd);
		return -1;
	}
	return fd;
}

int cm_socket_watch(struct cm_id *id)
{
	return cm_watch(id, id->socket);
}

/* Has cm_receive() called after a delay, in place of watching the socket. */
void cm_socket_retry_later(struct cm_id *id)
{
	cm_unwatch(id->socket);
	id->waited_ms += CM_RETRY_INTERVAL_MS;
	id->retrying = true;
	cm_timer_start(id, CM_RETRY_INTERVAL_MS);
}

void cm_socket_unwatch(struct cm_id *id)
{
	cm_unwatch(id->socket);
	cm_timer_stop(id);
	id->retrying = false;
}

void cm_socket_close(struct cm_id *id)
{
	cm_timer_stop(id);
	close_socket(&id->public_socket);
	close_socket(&id->socket);
	id->holds_port = false;
}
