// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A context's async_fd, for a provider that raises events of its own.
 *
 * libibverbs read()s that descriptor directly, and the kernel's file takes no writes. So the
 * application gets one end of a socket pair. But an event must be withdrawn when its object is
 * destroyed, and nothing can be taken from the middle of a socket. Therefore the events wait in a
 * queue of ours, and a record in the socket is only a *ticket* for one: libibverbs shows the
 * provider each event that it has read, and event_stream_take() replaces it with the oldest.
 *
 * The caller serialises all calls.
 */
#ifndef EVENT_STREAM_H
#define EVENT_STREAM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <infiniband/verbs.h>

struct event_stream {
	int reader; /* The application's end. The context closes it. */
	int writer;
	/* The unread events are queue[oldest] to queue[end - 1]. */
	struct ib_uverbs_async_event_desc *queue;
	size_t oldest;
	size_t end;
	size_t capacity;
	/* In the socket, or on their way to event_stream_take(). Never more than there are events.
	 */
	size_t tickets;
};

int event_stream_open(struct event_stream *stream);
void event_stream_close(struct event_stream *stream);

/*
 * For a device that has been removed. Once the last event has been taken, it makes the reader a
 * duplicate of @dead_fd, the kernel's event file. Reads then fail with EIO, as programs expect,
 * where the socket's end-of-file would leave errno unset. Call it until then.
 */
void event_stream_finish(struct event_stream *stream, int dead_fd);

/* Returns 0, or an errno if the event is lost. */
int event_stream_send(struct event_stream *stream, uint64_t element, uint32_t type);

/* Call with each event that libibverbs has read. */
void event_stream_take(struct event_stream *stream, struct ibv_async_event *event);

/* Withdraws the unread events about @element, and returns how many there were. */
uint32_t event_stream_recall(struct event_stream *stream, uint64_t element);

#endif
