// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * An event descriptor is one end of a socket pair that holds a byte while any event is unread, so
 * poll, epoll, O_NONBLOCK and signals behave as they should. The events themselves stay here, where
 * a destroy can take them back and count those that were read.
 */
#include "event.h"

#include <rdma/ib_user_verbs.h>
#include <string.h>

#include "object.h"
#include "sim/host/adapter/model.h"
#include "sim/host/os/libc.h"
#include "sim/host/os/memory.h"

struct event_file {
	struct host_file file;
	struct context *context; /* Null once shut. */
	LIST_ENTRY(event_file) link;
	bool async;
	int reader; /* Our own duplicate of the program's end. */
	int writer;
	TAILQ_HEAD(, event_source) unread;
	struct event_source device;
};

static void take_byte(struct event_file *file)
{
	char byte;

	libc()->recv(file->reader, &byte, 1, MSG_DONTWAIT);
}

void event_source_raise(struct event_source *source)
{
	struct event_file *file = source->file;

	if (!file || !file->context)
		return;
	/* Every event sends a byte, or an edge-triggered epoll would miss it. */
	libc()->send(file->writer, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
	if (!TAILQ_EMPTY(&file->unread))
		take_byte(file);
	if (!source->unread++)
		TAILQ_INSERT_TAIL(&file->unread, source, link);
}

static void set_unread(struct event_source *source, uint32_t unread)
{
	struct event_file *file = source->file;

	TAILQ_REMOVE(&file->unread, source, link);
	source->unread = unread;
	if (unread)
		TAILQ_INSERT_TAIL(&file->unread, source, link);
	else if (TAILQ_EMPTY(&file->unread))
		take_byte(file);
}

/* Returns what read() should, or 0 if it has to wait. */
static ssize_t take_event(struct event_file *file, void *buffer, size_t bytes)
{
	struct event_source *source = TAILQ_FIRST(&file->unread);
	size_t record_bytes = file->async ? sizeof(struct ib_uverbs_async_event_desc) :
					    sizeof(struct ib_uverbs_comp_event_desc);
	struct ib_uverbs_async_event_desc record = { 0 };

	if (!source)
		return file->context ? 0 : -EIO;
	if (bytes < record_bytes)
		return -EINVAL;
	record.element = source->user_handle;
	record.event_type = source->type;
	memcpy(buffer, &record, record_bytes);
	source->read++;
	set_unread(source, source->unread - 1);
	if (source->once)
		memory_free(source);
	return record_bytes;
}

/* A cancellation would leave AddressSanitizer's marks behind on this frame. */
__attribute__((no_sanitize_address)) static ssize_t event_file_read(struct host_file *base, int fd,
								    void *buffer, size_t bytes)
{
	for (;;) {
		ssize_t result;
		char byte;

		model_lock();
		result = take_event((struct event_file *)base, buffer, bytes);
		model_unlock();
		if (result)
			return result;
		if (libc()->recv(fd, &byte, 1, MSG_PEEK) < 0)
			return -errno;
	}
}

static ssize_t event_file_write(struct host_file *base, int fd, const void *buffer, size_t bytes)
{
	return -EBADF;
}

static void event_file_forget(struct host_file *base)
{
	struct event_file *file = (struct event_file *)base;

	libc()->close(file->reader);
	libc()->close(file->writer);
}

static void event_file_release(struct host_file *base)
{
	struct event_file *file = (struct event_file *)base;
	struct event_source *source;

	model_lock();
	while ((source = TAILQ_FIRST(&file->unread))) {
		TAILQ_REMOVE(&file->unread, source, link);
		if (source->once)
			memory_free(source);
	}
	if (file->context)
		LIST_REMOVE(file, link);
	object_count(MANA_SIM_EVENT_FILE, -1);
	event_file_forget(base);
	memory_free(file);
	model_unlock();
}

static const struct host_file_ops event_file_ops = {
	.read = event_file_read,
	.write = event_file_write,
	.release = event_file_release,
	.forget = event_file_forget,
};

/* Returns the program's descriptor, or a negative errno. */
static int open_sockets(struct event_file *file)
{
	int ends[2], error;

	if (libc()->socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return -errno;
	file->writer = ends[1];
	file->reader = libc()->fcntl(ends[0], F_DUPFD_CLOEXEC, 0);
	if (file->reader >= 0)
		return ends[0];
	error = errno;
	libc()->close(ends[0]);
	libc()->close(ends[1]);
	return -error;
}

int event_file_open(struct context *context, bool async, int *fd)
{
	struct event_file *file = memory_alloc(sizeof(*file));

	if (!file)
		return ENOMEM;
	*fd = open_sockets(file);
	if (*fd < 0) {
		memory_free(file);
		return -*fd;
	}
	file->file.ops = &event_file_ops;
	file->context = context;
	file->async = async;
	file->device = (struct event_source){ .file = file, .type = EVENT_DEVICE_FATAL };
	TAILQ_INIT(&file->unread);
	LIST_INSERT_HEAD(&context->event_files, file, link);
	object_count(MANA_SIM_EVENT_FILE, 1);

	*fd = host_file_install(&file->file, *fd);
	if (*fd < 0)
		return -*fd;
	if (async && !context->default_events) {
		host_file_hold(&file->file);
		context->default_events = file;
	}
	return 0;
}

int event_source_bind(struct event_source *source, struct context *context, int fd)
{
	struct event_file *file = (struct event_file *)host_file_get(fd, &event_file_ops);

	if (!file)
		return EBADF;
	if (file->context != context || file->async != (source->type != EVENT_COMPLETION)) {
		host_file_put(&file->file);
		return EBADF;
	}
	source->file = file;
	return 0;
}

void event_source_bind_default(struct event_source *source, struct context *context)
{
	source->file = context->default_events;
	if (source->file)
		host_file_hold(&source->file->file);
}

void event_source_unbind(struct event_source *source)
{
	if (!source->file)
		return;
	if (source->unread)
		set_unread(source, 0);
	host_file_put(&source->file->file);
	source->file = NULL;
}

/* These keep their order, so they cannot be counted. With no memory Linux too drops one. */
void event_files_raise(struct context *context, enum event_type type, unsigned int port)
{
	struct event_source *source;
	struct event_file *file;

	LIST_FOREACH(file, &context->event_files, link) {
		if (!file->async || !(source = memory_alloc(sizeof(*source))))
			continue;
		*source = (struct event_source){
			.file = file, .user_handle = port, .type = type, .once = true
		};
		event_source_raise(source);
	}
}

void event_files_shut(struct context *context, bool fatal)
{
	struct event_file *file;

	while ((file = LIST_FIRST(&context->event_files))) {
		if (fatal && file->async)
			event_source_raise(&file->device);
		libc()->shutdown(file->writer, SHUT_RDWR);
		LIST_REMOVE(file, link);
		file->context = NULL;
	}
	if (context->default_events)
		host_file_put(&context->default_events->file);
	context->default_events = NULL;
}
