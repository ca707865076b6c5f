// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The sockets that join rdma_cm ids across a fabric, and the sleeping thread that reads them. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/stat.h>
#include <sys/timerfd.h>
#include <sys/un.h>
#include <unistd.h>

#include "cm.h"
#include "sim/host/os/config.h"

#define SOCKET_FLAGS (SOCK_CLOEXEC | SOCK_NONBLOCK)

static int watched = -1; /* An epoll set, made with the thread. */
static int spare = -1;	 /* Given up to refuse a connection when no descriptor is left. */

/* The fabric is named by its folder's inode, because a path may not fit and has many spellings. */
static int name_port(const struct cm_id *id, uint16_t port, struct sockaddr_un *name,
		     socklen_t *bytes)
{
	struct stat fabric;

	if (stat(host_config()->fabric, &fabric))
		return ENODEV;
	*name = (struct sockaddr_un){ .sun_family = AF_UNIX };
	*bytes = offsetof(struct sockaddr_un, sun_path) + 1 +
		 snprintf(name->sun_path + 1, sizeof(name->sun_path) - 1,
			  "mana-sim/cm/%jx.%jx/%x/%u", (uintmax_t)fabric.st_dev,
			  (uintmax_t)fabric.st_ino, id->port_space, port);
	return 0;
}

/* An abstract name has no permissions, so each end checks whom it has reached. */
static bool peer_is_this_user(int fd)
{
	struct ucred peer;
	socklen_t bytes = sizeof(peer);

	return !getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &bytes) && peer.uid == geteuid();
}

static int bind_or_connect(struct cm_id *id, uint16_t port, typeof(bind) *call)
{
	struct sockaddr_un name;
	socklen_t bytes;
	int error = name_port(id, port, &name, &bytes);

	if (error)
		return error;
	if (id->socket < 0)
		id->socket = socket(AF_UNIX, SOCK_SEQPACKET | SOCKET_FLAGS, 0);
	if (id->socket < 0 || call(id->socket, (struct sockaddr *)&name, bytes))
		return errno;
	return 0;
}

int cm_socket_claim_port(struct cm_id *id, uint16_t port)
{
	int error = bind_or_connect(id, port, bind);

	id->holds_port = !error;
	return error;
}

int cm_socket_listen(struct cm_id *id)
{
	return listen(id->socket, SOMAXCONN) ? errno : cm_socket_watch(id);
}

/* ECONNREFUSED means that nobody takes connections there. */
int cm_socket_connect(struct cm_id *id, uint16_t port)
{
	int error = bind_or_connect(id, port, connect);

	if (error)
		return error == EAGAIN ? ECONNREFUSED : error;
	cm_socket_unwatch(id);
	return peer_is_this_user(id->socket) ? cm_socket_watch(id) : EACCES;
}

/* Returns the socket of a new connection, or -1 if there was none or it was turned away. */
int cm_socket_accept(struct cm_id *listener)
{
	int fd = accept4(listener->socket, NULL, NULL, SOCKET_FLAGS);

	if (fd < 0 && (errno == EMFILE || errno == ENFILE)) {
		close(spare);
		fd = accept4(listener->socket, NULL, NULL, SOCKET_FLAGS);
		if (fd >= 0)
			close(fd);
		spare = fcntl(watched, F_DUPFD_CLOEXEC, 0);
		return -1;
	}
	if (fd >= 0 && !peer_is_this_user(fd)) {
		close(fd);
		return -1;
	}
	return fd;
}

/* Takes in all that peers have sent. One at a time, since each may destroy an id. */
void cm_sockets_serve(void)
{
	struct epoll_event ready;

	while (watched >= 0 && epoll_wait(watched, &ready, 1, 0) == 1)
		cm_receive(ready.data.ptr);
}

static void *serve_forever(void *unused)
{
	struct pollfd set = { .events = POLLIN };

	(void)unused;
	while (!(set.revents & POLLNVAL)) {
		cm_lock();
		cm_sockets_serve();
		set.fd = watched;
		cm_unlock();
		poll(&set, 1, -1);
	}
	return NULL;
}

static int start_thread(void)
{
	sigset_t all, old;
	pthread_t thread;
	int error;

	watched = epoll_create1(EPOLL_CLOEXEC);
	if (watched < 0)
		return errno;
	spare = fcntl(watched, F_DUPFD_CLOEXEC, 0);
	/* The program's signals are for the program's threads. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	error = pthread_create(&thread, NULL, serve_forever, NULL);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	if (error) {
		cm_sockets_forget();
		return ENOMEM;
	}
	pthread_setname_np(thread, "mana-sim-cm");
	pthread_detach(thread);
	return 0;
}

static int watch(struct cm_id *id, int fd)
{
	struct epoll_event interest = { .events = EPOLLIN, .data.ptr = id };
	int error = watched < 0 ? start_thread() : 0;

	if (error)
		return error;
	return epoll_ctl(watched, EPOLL_CTL_ADD, fd, &interest) ? errno : 0;
}

int cm_socket_watch(struct cm_id *id)
{
	return watch(id, id->socket);
}

/* Has cm_receive() called after a delay, in place of watching the socket. */
int cm_socket_start_timer(struct cm_id *id, long delay_ms)
{
	struct itimerspec when = { .it_value.tv_nsec = delay_ms * 1000000 };

	cm_socket_unwatch(id);
	id->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
	if (id->timer < 0 || timerfd_settime(id->timer, 0, &when, NULL))
		return errno;
	return watch(id, id->timer);
}

void cm_socket_unwatch(struct cm_id *id)
{
	if (watched >= 0)
		epoll_ctl(watched, EPOLL_CTL_DEL, id->timer >= 0 ? id->timer : id->socket, NULL);
	if (id->timer >= 0)
		close(id->timer);
	id->timer = -1;
}

void cm_socket_close(struct cm_id *id)
{
	if (id->socket < 0)
		return;
	cm_socket_unwatch(id);
	close(id->socket);
	id->socket = -1;
	id->holds_port = false;
}

void cm_sockets_forget(void)
{
	if (watched >= 0)
		close(watched);
	if (spare >= 0)
		close(spare);
	watched = spare = -1;
}
