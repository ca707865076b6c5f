// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Makes the TCP connection between two hosts, and carries their messages. */
#include "tools/mana-check/meeting.h"

#include <ctype.h>
#include <endian.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

/* It changes with the message and with the steps. */
#define GREETING "mana-check 2"

/* Beyond a step's timeout, for the peer to open its device or to give up on a hung call. */
#define PATIENCE_S 30

/* Numbers are big-endian. */
struct message {
	char greeting[16];
	uint32_t timeout_ms;
	uint32_t verdict;
	char detail[200];
	uint8_t gid[16];
	uint64_t address;
	uint32_t rkey;
	uint32_t rc_qp_number;
	uint32_t ud_qp_number;
	uint16_t cm_port;
	uint16_t mtu;
};

_Static_assert(sizeof(struct message) == 264, "a message has no padding");

__attribute__((format(printf, 2, 3))) static struct outcome give_up(struct meeting *meeting,
								    const char *format, ...)
{
	struct outcome outcome = { .verdict = FAIL };
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(outcome.detail, sizeof(outcome.detail), format, arguments);
	va_end(arguments);
	meeting_close(meeting);
	return outcome;
}

static void set_timeout(int fd, int which, double seconds)
{
	struct timeval time = { .tv_sec = (time_t)seconds + 1 };

	setsockopt(fd, SOL_SOCKET, which, &time, sizeof(time));
}

/* Each of these two returns a connected socket, or -1 with errno set. */

static int await_peer(int fd, const struct addrinfo *address, int tcp_port)
{
	const int on = 1, off = 0;

	setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
	if (address->ai_family == AF_INET6)
		setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof(off));
	if (bind(fd, address->ai_addr, address->ai_addrlen) || listen(fd, 1))
		return -1;
	fflush(stdout);
	fprintf(stderr, "Waiting on TCP port %d for mana-check on another host.\n", tcp_port);
	return accept(fd, NULL, NULL);
}

static int call_peer(int fd, const struct addrinfo *address, double timeout_s)
{
	set_timeout(fd, SO_SNDTIMEO, timeout_s);
	if (!connect(fd, address->ai_addr, address->ai_addrlen))
		return dup(fd);
	if (errno == EINPROGRESS)
		errno = ETIMEDOUT;
	return -1;
}

static int meet_at(const struct options *options, const struct addrinfo *address)
{
	int fd = socket(address->ai_family, SOCK_STREAM, 0), connection, error;

	if (fd < 0)
		return -1;
	connection = options->listen ? await_peer(fd, address, options->tcp_port) :
				       call_peer(fd, address, options->timeout_s);
	error = errno;
	close(fd);
	errno = error;
	return connection;
}

static union ibv_gid gid_of(int fd, __typeof__(getsockname) *get_name)
{
	union {
		struct sockaddr any;
		struct sockaddr_in ipv4;
		struct sockaddr_in6 ipv6;
	} name = { .ipv6 = { 0 } };
	union ibv_gid gid = { .raw = { [10] = 0xff, 0xff } };

	get_name(fd, &name.any, &(socklen_t){ sizeof(name) });
	if (name.any.sa_family == AF_INET)
		memcpy(gid.raw + 12, &name.ipv4.sin_addr, sizeof(name.ipv4.sin_addr));
	else
		memcpy(gid.raw, &name.ipv6.sin6_addr, sizeof(gid.raw));
	return gid;
}

struct outcome meeting_open(struct meeting *meeting, const struct options *options,
			    const struct addrinfo *addresses)
{
	/* IPv6's wildcard takes IPv4 too, so it is the better one to listen on. */
	bool ipv6_first = options->listen && !options->address;

	*meeting = (struct meeting){ .fd = -1, .timeout_s = options->timeout_s };
	for (int pass = 0; pass < 2; pass++)
		for (const struct addrinfo *each = addresses; each; each = each->ai_next)
			if (meeting->fd < 0 &&
			    (each->ai_family == AF_INET6) == (ipv6_first != pass))
				meeting->fd = meet_at(options, each);
	if (meeting->fd < 0)
		return give_up(meeting, "cannot %s TCP port %d: %s",
			       options->listen ? "listen on" : "connect to", options->tcp_port,
			       strerror(errno));
	meeting->own_gid = gid_of(meeting->fd, getsockname);
	meeting->peer_gid = gid_of(meeting->fd, getpeername);
	return (struct outcome){ .verdict = PASS };
}

static struct message encode(const struct meeting *meeting, const struct outcome *outcome,
			     const struct card *card)
{
	struct message message = {
		.greeting = GREETING,
		.timeout_ms = htobe32(meeting->timeout_s * 1000),
		.verdict = htobe32(outcome->verdict),
		.address = htobe64(card->rc.address),
		.rkey = htobe32(card->rc.rkey),
		.rc_qp_number = htobe32(card->rc.qp_number),
		.ud_qp_number = htobe32(card->ud_qp_number),
		.cm_port = htobe16(card->cm_port),
		.mtu = htobe16(card->mtu),
	};

	snprintf(message.detail, sizeof(message.detail), "%s", outcome->detail);
	memcpy(message.gid, &meeting->own_gid, sizeof(message.gid));
	return message;
}

/* Traffic goes only to the address that we are talking to, whatever the message says. */
static struct outcome decode(struct meeting *meeting, const struct message *message,
			     struct card *card)
{
	struct outcome outcome = { .verdict = be32toh(message->verdict) };
	double timeout_s = be32toh(message->timeout_ms) / 1000.0;

	meeting->timeout_s = MAX(meeting->timeout_s, MIN(timeout_s, LONGEST_TIMEOUT_S));
	*card = (struct card){
		.rc = { meeting->peer_gid, be32toh(message->rc_qp_number), be32toh(message->rkey),
			be64toh(message->address) },
		.ud_qp_number = be32toh(message->ud_qp_number),
		.cm_port = be16toh(message->cm_port),
		.mtu = MIN(be16toh(message->mtu), IBV_MTU_4096),
	};
	/* The text is the peer's, and is going to a terminal. */
	for (size_t i = 0; i < sizeof(outcome.detail) - 1 && message->detail[i]; i++)
		outcome.detail[i] =
			isprint((unsigned char)message->detail[i]) ? message->detail[i] : '?';
	return outcome;
}

struct outcome meeting_swap(struct meeting *meeting, const struct outcome *outcome,
			    const struct card *own, struct card *peer)
{
	struct message out = encode(meeting, outcome, own), in = { 0 };
	ssize_t bytes;

	set_timeout(meeting->fd, SO_RCVTIMEO, meeting->timeout_s + PATIENCE_S);
	bytes = send(meeting->fd, &out, sizeof(out), MSG_NOSIGNAL);
	if (bytes > 0)
		bytes = recv(meeting->fd, &in, sizeof(in), MSG_WAITALL);
	if (bytes < 0 && errno == EAGAIN)
		return give_up(meeting, "the peer has fallen silent");
	if (bytes <= 0)
		return give_up(meeting, "the peer has gone");
	if (bytes != sizeof(in) || memcmp(in.greeting, out.greeting, sizeof(in.greeting)) ||
	    be32toh(in.verdict) >= VERDICTS)
		return give_up(meeting, "the peer is not this version of mana-check");
	if (memcmp(in.gid, &meeting->peer_gid, sizeof(in.gid)))
		return give_up(meeting,
			       "the peer's address is translated to %s, which RoCE cannot bear",
			       address_of(&meeting->peer_gid).text);
	return decode(meeting, &in, peer);
}

void meeting_close(struct meeting *meeting)
{
	if (meeting_is_open(meeting))
		close(meeting->fd);
	meeting->fd = -1;
}
