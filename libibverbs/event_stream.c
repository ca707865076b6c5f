// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Async events written by software. */
#include "libibverbs/event_stream.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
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
	free(stream->queued);
	*stream = (struct event_stream){ .reader = stream->reader, .writer = -1 };
}

static int unread_bytes(const struct event_stream *stream)
{
	int bytes = 0;

	if (!stream->replaced)
		ioctl(stream->reader, FIONREAD, &bytes);
	return bytes;
}

void event_stream_finish(struct event_stream *stream, int dead_fd)
{
	if (stream->count || stream->replaced)
		return;
	event_stream_close(stream);
	if (!unread_bytes(stream))
		stream->replaced = dup3(dead_fd, stream->reader, O_CLOEXEC) >= 0;
}

static bool write_event(struct event_stream *stream, const struct ib_uverbs_async_event_desc *event)
{
	return send(stream->writer, event, sizeof(*event), MSG_DONTWAIT | MSG_NOSIGNAL) > 0;
}

int event_stream_send(struct event_stream *stream, uint64_t element, uint32_t type)
{
	struct ib_uverbs_async_event_desc event = { .element = element, .event_type = type };

	if (stream->writer < 0)
		return EIO;
	if (!stream->count && write_event(stream, &event))
		return 0;

	if (stream->count == stream->capacity) {
		size_t capacity = 2 * stream->capacity + 64;
		void *queued = reallocarray(stream->queued, capacity, sizeof(event));

		if (!queued)
			return ENOMEM;
		stream->queued = queued;
		stream->capacity = capacity;
	}
	stream->queued[stream->count++] = event;
	return 0;
}

void event_stream_push(struct event_stream *stream)
{
	size_t sent = 0;

	while (sent < stream->count && write_event(stream, &stream->queued[sent]))
		sent++;
	if (!sent)
		return;
	stream->count -= sent;
	memmove(stream->queued, stream->queued + sent, stream->count * sizeof(*stream->queued));
}

uint32_t event_stream_recall(struct event_stream *stream, uint64_t element)
{
	struct ib_uverbs_async_event_desc event;
	uint32_t recalled = 0;
	size_t kept = 0;

	/* Read each event, and write back those that we keep, into the room that they just left. */
	for (int left = unread_bytes(stream); left > 0; left -= sizeof(event)) {
		if (recv(stream->reader, &event, sizeof(event), MSG_DONTWAIT) <= 0)
			break;
		if (event.element == element)
			recalled++;
		else
			write_event(stream, &event);
	}

	for (size_t i = 0; i < stream->count; i++)
		if (stream->queued[i].element != element)
			stream->queued[kept++] = stream->queued[i];
	recalled += stream->count - kept;
	stream->count = kept;
	return recalled;
}
