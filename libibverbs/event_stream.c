// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Async events written by software. */
#include "libibverbs/event_stream.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

int event_stream_open(struct event_stream *stream)
{
	int ends[2];

	/* With a pipe we could not read without blocking: the application owns that flag. */
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return errno;
	*stream = (struct event_stream){ .reader = ends[0], .writer = ends[1] };
	return 0;
}

void event_stream_close(struct event_stream *stream)
{
	if (stream->writer >= 0) {
		/* Closing would not end the stream while a forked child has the descriptor. */
		shutdown(stream->writer, SHUT_WR);
		close(stream->writer);
	}
	free(stream->queue);
	*stream = (struct event_stream){ .reader = stream->reader, .writer = -1 };
}

void event_stream_finish(struct event_stream *stream, int dead_fd)
{
	if (stream->oldest != stream->end || stream->writer < 0)
		return;
	/* A thread that is already blocked on the socket gets end-of-file. */
	event_stream_close(stream);
	dup3(dead_fd, stream->reader, O_CLOEXEC);
}

/* If the socket is full, the next event_stream_take() goes on from here. */
static void issue_tickets(struct event_stream *stream)
{
	while (stream->oldest + stream->tickets != stream->end &&
	       send(stream->writer, &stream->queue[stream->oldest + stream->tickets],
		    sizeof(*stream->queue), MSG_DONTWAIT | MSG_NOSIGNAL) > 0)
		stream->tickets++;
}

/* Moves the events to the front of the queue, and leaves at least as much room behind them. */
static int make_room(struct event_stream *stream)
{
	size_t count = stream->end - stream->oldest, capacity = 2 * count + 64;
	struct ib_uverbs_async_event_desc *queue = calloc(capacity, sizeof(*queue));

	if (!queue)
		return ENOMEM;
	for (size_t i = 0; i < count; i++)
		queue[i] = stream->queue[stream->oldest + i];
	free(stream->queue);
	stream->queue = queue;
	stream->oldest = 0;
	stream->end = count;
	stream->capacity = capacity;
	return 0;
}

int event_stream_send(struct event_stream *stream, uint64_t element, uint32_t type)
{
	if (stream->writer < 0)
		return EIO;
	if (stream->end == stream->capacity && make_room(stream))
		return ENOMEM;
	stream->queue[stream->end++] =
		(struct ib_uverbs_async_event_desc){ .element = element, .event_type = type };
	issue_tickets(stream);
	return 0;
}

void event_stream_take(struct event_stream *stream, struct ibv_async_event *event)
{
	const struct ib_uverbs_async_event_desc *oldest = &stream->queue[stream->oldest++];

	/* The element is a union of pointers and a port number, which is in the low bytes. */
	memcpy(&event->element, &oldest->element, sizeof(event->element));
	event->event_type = oldest->event_type;
	stream->tickets--;
	issue_tickets(stream);
}

/* Fails if readers already hold a ticket for every event. */
static bool can_do_without_an_event(struct event_stream *stream, size_t events)
{
	struct ib_uverbs_async_event_desc ticket;

	if (stream->tickets < events)
		return true;
	if (recv(stream->reader, &ticket, sizeof(ticket), MSG_DONTWAIT) <= 0)
		return false;
	stream->tickets--;
	return true;
}

uint32_t event_stream_recall(struct event_stream *stream, uint64_t element)
{
	size_t events = stream->end - stream->oldest;
	uint32_t recalled = 0;

	for (size_t i = stream->oldest; i != stream->end; i++) {
		if (stream->queue[i].element == element &&
		    can_do_without_an_event(stream, events - recalled))
			recalled++;
		else if (recalled)
			stream->queue[i - recalled] = stream->queue[i];
	}
	stream->end -= recalled;
	return recalled;
}
