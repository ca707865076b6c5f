// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* An open rdma_cm descriptor: its queue of events, and the lock that all of rdma_cm shares. */

#include "cm.h"
#include "device.h"
#include "sim/host/os/libc.h"
#include "sim/host/os/lock.h"
#include "sim/host/wire/partition.h"

static struct host_mutex lock = HOST_MUTEX_INITIALIZER;

void cm_lock(void)
{
	host_mutex_lock(&lock);
}

void cm_unlock(void)
{
	host_mutex_unlock(&lock);
}

static void event_enqueue(struct cm_channel *channel, struct cm_event *event)
{
	TAILQ_INSERT_TAIL(&channel->events, event, link);
	/* A byte for each event serves edge-triggered epoll. A full socket is readable already. */
	libc()->send(channel->notifier, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}

static void event_dequeue(struct cm_channel *channel, struct cm_event *event)
{
	char bytes[256];

	TAILQ_REMOVE(&channel->events, event, link);
	while (TAILQ_EMPTY(&channel->events) &&
	       libc()->recv(channel->waiting, bytes, sizeof(bytes), MSG_DONTWAIT) > 0)
		;
}

/* Returns the event's body, for the caller to add to before it unlocks, or NULL with no memory. */
struct rdma_ucm_event_resp *cm_event_add(struct cm_id *owner, enum rdma_cm_event_type type,
					 int status)
{
	struct cm_event *event = calloc(1, sizeof(*event));

	if (!event)
		return NULL;
	event->owner = owner;
	event->body.uid = owner->uid;
	event->body.id = owner->handle;
	event->body.event = type;
	event->body.status = status;
	event_enqueue(owner->channel, event);
	return &event->body;
}

int cm_event_take(struct cm_channel *channel, struct rdma_ucm_event_resp *body)
{
	struct cm_event *event = TAILQ_FIRST(&channel->events);

	if (!event)
		return EAGAIN;
	*body = event->body;
	event->owner->events_reported++;
	if (body->event == RDMA_CM_EVENT_CONNECT_REQUEST)
		cm_id_find(body->id)->listener = NULL;
	event_dequeue(channel, event);
	free(event);
	return 0;
}

/* Moves an id's unread events to another channel, or drops them if that is NULL. */
void cm_events_move(struct cm_id *owner, struct cm_channel *to)
{
	struct cm_event *event, *next;

	for (event = TAILQ_FIRST(&owner->channel->events); event; event = next) {
		next = TAILQ_NEXT(event, link);
		if (event->owner != owner)
			continue;
		event_dequeue(owner->channel, event);
		if (to)
			event_enqueue(to, event);
		else
			free(event);
	}
}

static ssize_t channel_write(struct host_file *file, int fd, const void *buffer, size_t bytes)
{
	/* Not on the stack, where a cancellation would leave AddressSanitizer's marks behind. */
	static _Thread_local char byte;
	int error;

	/* Waiting in recv() gives O_NONBLOCK, SA_RESTART and cancellation their usual meanings. */
	while ((error = cm_command((struct cm_channel *)file, buffer, bytes)) == EAGAIN)
		if (libc()->recv(fd, &byte, 1, MSG_PEEK) < 0)
			return -errno;
	return error ? -error : (ssize_t)bytes;
}

static ssize_t channel_read(struct host_file *file, int fd, void *buffer, size_t bytes)
{
	(void)file, (void)fd, (void)buffer, (void)bytes;
	return -EINVAL;
}

static void channel_close_sockets(struct host_file *file)
{
	struct cm_channel *channel = (struct cm_channel *)file;

	libc()->close(channel->notifier);
	libc()->close(channel->waiting);
}

static void channel_release(struct host_file *file)
{
	cm_lock();
	cm_ids_destroy((struct cm_channel *)file);
	channel_close_sockets(file);
	cm_unlock();
	free(file);
}

static const struct host_file_ops channel_ops = {
	.read = channel_read,
	.write = channel_write,
	.release = channel_release,
	.forget = channel_close_sockets,
};

struct cm_channel *cm_channel_get(int fd)
{
	return (struct cm_channel *)host_file_get(fd, &channel_ops);
}

/* A child that kept its parent's sockets would hold its ports, and hide its death from peers. */
static void start_afresh_in_child(void)
{
	cm_watch_forget();
	cm_ids_forget();
	cm_unlock();
}

static void prepare_for_fork(void)
{
	pthread_atfork(cm_lock, cm_unlock, start_afresh_in_child);
}

int cm_open(int flags)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct cm_channel *channel;
	int type = SOCK_STREAM | SOCK_CLOEXEC | (flags & O_NONBLOCK ? SOCK_NONBLOCK : 0);
	int pair[2], fd, error;

	pthread_once(&once, prepare_for_fork);
	error = partitions_open(host_config());
	if (error)
		return -error;
	channel = calloc(1, sizeof(*channel));
	if (!channel)
		return -ENOMEM;
	channel->file.ops = &channel_ops;
	channel->file.rdev = HOST_CM_RDEV;
	TAILQ_INIT(&channel->events);
	if (libc()->socketpair(AF_UNIX, type, 0, pair)) {
		error = errno;
		goto free_channel;
	}
	channel->notifier = pair[0];
	channel->waiting = pair[1];
	fd = libc()->fcntl(channel->waiting, F_DUPFD_CLOEXEC, 0);
	if (fd >= 0)
		return host_file_install(&channel->file, fd);

	error = errno;
	channel_close_sockets(&channel->file);
free_channel:
	free(channel);
	return -error;
}
