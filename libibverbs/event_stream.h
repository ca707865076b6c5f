// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A context's async_fd, for a provider that raises events of its own.
 *
 * libibverbs read()s that descriptor directly, and the kernel's file takes no writes. So the
 * application gets one end of a socket pair, and the provider writes every event to the other.
 * The caller serialises all calls.
 */
#ifndef EVENT_STREAM_H
#define EVENT_STREAM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <rdma/ib_user_verbs.h>

struct event_stream {
	int reader; /* The application's end. The context closes it. */
	int writer;
	bool replaced; /* The reader is no longer our socket. */
	/* Events that the socket had no room for, oldest first. */
	struct ib_uverbs_async_event_desc *queued;
	size_t count;
	size_t capacity;
};

int event_stream_open(struct event_stream *stream);

/* Ends the stream, so that a reader fails once it has read what is in the socket. */
void event_stream_close(struct event_stream *stream);

/*
 * For a device that has been removed. Closes the stream once no event is queued. Once the last has
 * been read too, it makes the reader a duplicate of @dead_fd, the kernel's event file. Reads then
 * fail with EIO, as programs expect, where the socket's end-of-file would leave errno unset. Call
 * it until then.
 */
void event_stream_finish(struct event_stream *stream, int dead_fd);

/* Returns 0, or an errno if the event is lost. Call event_stream_push() while any are queued. */
int event_stream_send(struct event_stream *stream, uint64_t element, uint32_t type);

/* Moves queued events into the socket, as far as they fit. */
void event_stream_push(struct event_stream *stream);

/* Takes back the unread events about @element, and returns how many there were. */
uint32_t event_stream_recall(struct event_stream *stream, uint64_t element);

#endif
