// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Completion channels and async descriptors. Callers hold the model's lock. */
#ifndef SIM_HOST_KERNEL_UVERBS_EVENT_H
#define SIM_HOST_KERNEL_UVERBS_EVENT_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

struct context;
struct event_file;

/* The kernel's numbers. */
enum event_type {
	EVENT_COMPLETION = 0, /* On a channel, whose records have no type. */
	EVENT_QP_FATAL = 1,
	EVENT_DEVICE_FATAL = 8,
	EVENT_GID_CHANGE = 18,
};

/* Something that raises events of one type. It counts them, so raising one allocates nothing. */
struct event_source {
	struct event_file *file;
	uint64_t user_handle;
	enum event_type type;
	uint32_t unread;
	uint32_t read;
	bool once; /* It stands for one event, and is freed with that. */
	TAILQ_ENTRY(event_source) link;
};

/* Makes a descriptor, and returns 0 or an errno. A context's first async one is its default. */
int event_file_open(struct context *context, bool async, int *fd);

/* Binds @source to the context's file at @fd. Returns 0 or an errno. */
int event_source_bind(struct event_source *source, struct context *context, int fd);
void event_source_bind_default(struct event_source *source, struct context *context);
void event_source_raise(struct event_source *source);

/* Drops its unread events. */
void event_source_unbind(struct event_source *source);

/* Queues an event about a port on each of the context's async files. */
void event_files_raise(struct context *context, enum event_type type, unsigned int port);

/* Ends the context's files: once empty they read EIO. @fatal raises DEVICE_FATAL first. */
void event_files_shut(struct context *context, bool fatal);

#endif
