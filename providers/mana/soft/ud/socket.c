// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * One socket serves all addresses of an interface, of both families: each datagram names its source
 * when sent, and its destination when received.
 *
 * Several calls go straight to the kernel. libc's are cancellation points, and our callers hold
 * locks; and librspreload would answer socket() with one that is itself built on a UD QP.
 */
#include "soft/ud/socket.h"

#include <errno.h>
#include <limits.h>
#include <linux/filter.h>
#include <linux/sock_diag.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The kernel charges a datagram its buffer, rounded up to a power of two, and its bookkeeping. */
#define CHARGE_BYTES(mtu_bytes) (2 * (uint64_t)(mtu_bytes) + 1024)
/* A little more than Linux's default, which a short queue should not lower. */
#define MIN_BUFFER_BYTES (256 << 10)
#define SINGLE_READS 32
#define REPEATS_BEFORE_CONNECTING 32

union address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

struct packet_info {
	_Alignas(struct cmsghdr) char bytes[CMSG_SPACE(sizeof(struct in6_pktinfo))];
};

static int set_option(int fd, int level, int name, int value)
{
	return setsockopt(fd, level, name, &value, sizeof(value)) ? errno : 0;
}

static void close_fd(int *fd)
{
	if (*fd >= 0)
		syscall(SYS_close, *fd);
	*fd = -1;
}

static int drop_everything(int fd)
{
	struct sock_filter drop = BPF_STMT(BPF_RET | BPF_K, 0);
	struct sock_fprog program;

	memset(&program, 0, sizeof(program));
	program.len = 1;
	program.filter = &drop;
	return setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof(program)) ? errno : 0;
}

/* Makes a socket that is tied to the interface, and takes nothing in. */
static int open_fd(int *fd, int family, uint32_t ifindex)
{
	int err;

	*fd = syscall(SYS_socket, family, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (*fd < 0)
		return errno;
	err = drop_everything(*fd);
	if (!err)
		err = set_option(*fd, SOL_SOCKET, SO_BINDTOIFINDEX, ifindex);
	if (!err && family == AF_INET6)
		err = set_option(*fd, IPPROTO_IPV6, IPV6_V6ONLY, 0);
	if (err)
		close_fd(fd);
	return err;
}

static socklen_t make_address(union address *address, int family, const struct in6_addr *gid,
			      uint16_t port)
{
	if (family == AF_INET) {
		address->v4 = (struct sockaddr_in){ .sin_family = AF_INET,
						    .sin_port = htons(port),
						    .sin_addr.s_addr = gid->s6_addr32[3] };
		return sizeof(address->v4);
	}
	address->v6 = (struct sockaddr_in6){ .sin6_family = AF_INET6,
					     .sin6_port = htons(port),
					     .sin6_addr = *gid };
	return sizeof(address->v6);
}

static struct in6_addr map_ipv4(struct in_addr address)
{
	return (struct in6_addr){ .s6_addr32 = { 0, 0, htonl(0xffff), address.s_addr } };
}

static int bind_port(struct mana_ud_socket *sock, uint16_t port)
{
	union address address;
	socklen_t bytes = make_address(&address, sock->family, &in6addr_any, port);

	if (bind(sock->fd, &address.any, bytes) || getsockname(sock->fd, &address.any, &bytes))
		return errno;
	sock->port = ntohs(sock->family == AF_INET ? address.v4.sin_port : address.v6.sin6_port);
	if (sock->family == AF_INET)
		return set_option(sock->fd, IPPROTO_IP, IP_PKTINFO, 1);
	return set_option(sock->fd, IPPROTO_IPV6, IPV6_RECVPKTINFO, 1);
}

/* The kernel chooses if @port is 0. Datagrams are dropped until mana_ud_socket_listen(). */
int mana_ud_socket_open(struct mana_ud_socket *sock, uint32_t ifindex, uint16_t port)
{
	int err;

	*sock = (struct mana_ud_socket){ .family = AF_INET6, .ifindex = ifindex, .direct_fd = -1 };
	err = open_fd(&sock->fd, sock->family, ifindex);
	if (err == EAFNOSUPPORT) {
		/* The host was booted without IPv6. */
		sock->family = AF_INET;
		err = open_fd(&sock->fd, sock->family, ifindex);
	}
	if (!err)
		err = bind_port(sock, port);
	if (err)
		close_fd(&sock->fd);
	return err;
}

/* Closing is not enough while a forked child has the descriptor, but disconnecting unbinds. */
void mana_ud_socket_release_port(struct mana_ud_socket *sock)
{
	struct sockaddr nobody = { .sa_family = AF_UNSPEC };

	syscall(SYS_connect, sock->fd, &nobody, sizeof(nobody));
}

void mana_ud_socket_close(struct mana_ud_socket *sock)
{
	close_fd(&sock->direct_fd);
	close_fd(&sock->fd);
}

static int buffer_bytes(uint32_t datagrams, uint32_t mtu_bytes)
{
	return MIN(MAX(datagrams * CHARGE_BYTES(mtu_bytes), MIN_BUFFER_BYTES), INT_MAX / 2);
}

/* Asks for buffers that hold so many full datagrams. net.core.[rw]mem_max cap them in silence. */
void mana_ud_socket_size(struct mana_ud_socket *sock, uint32_t sends, uint32_t receives,
			 uint32_t mtu_bytes)
{
	int wanted = buffer_bytes(receives, mtu_bytes), granted = 0;
	socklen_t bytes = sizeof(granted);

	set_option(sock->fd, SOL_SOCKET, SO_SNDBUF, buffer_bytes(sends, mtu_bytes));
	set_option(sock->fd, SOL_SOCKET, SO_RCVBUF, wanted);
	getsockopt(sock->fd, SOL_SOCKET, SO_RCVBUF, &granted, &bytes);
	/* The kernel reports twice what it granted. */
	sock->wanted_receive_bytes = granted / 2 < wanted ? wanted : 0;
}

static uint32_t count_drops(const struct mana_ud_socket *sock)
{
	uint32_t info[SK_MEMINFO_VARS] = { 0 };
	socklen_t bytes = sizeof(info);

	getsockopt(sock->fd, SOL_SOCKET, SO_MEMINFO, info, &bytes);
	return info[SK_MEMINFO_DROPS];
}

/* Starts to take datagrams in, and forgets any from before mana_ud_socket_ignore(). */
int mana_ud_socket_listen(struct mana_ud_socket *sock)
{
	int err;

	while (syscall(SYS_recvfrom, sock->fd, NULL, 0, 0, NULL, NULL) >= 0)
		;
	err = set_option(sock->fd, SOL_SOCKET, SO_DETACH_FILTER, 0);
	/* What the filter dropped counts too. */
	sock->drops_at_listen = count_drops(sock);
	return err == ENOENT ? 0 : err;
}

void mana_ud_socket_ignore(struct mana_ud_socket *sock)
{
	drop_everything(sock->fd);
}

/* Whether a receive buffer that the system made smaller than we asked has overflowed. */
bool mana_ud_socket_lost_to_cap(const struct mana_ud_socket *sock)
{
	return sock->wanted_receive_bytes && count_drops(sock) != sock->drops_at_listen;
}

static void put_control(struct msghdr *message, int level, int type, const void *data, size_t bytes)
{
	struct cmsghdr *control = message->msg_control;

	*control = (struct cmsghdr){ .cmsg_len = CMSG_LEN(bytes),
				     .cmsg_level = level,
				     .cmsg_type = type };
	memcpy(CMSG_DATA(control), data, bytes);
	message->msg_controllen = CMSG_SPACE(bytes);
}

static void name_source(struct msghdr *message, int family, const struct in6_addr *source)
{
	struct in_pktinfo v4 = { .ipi_spec_dst.s_addr = source->s6_addr32[3] };
	struct in6_pktinfo v6 = { .ipi6_addr = *source };

	if (family == AF_INET)
		put_control(message, IPPROTO_IP, IP_PKTINFO, &v4, sizeof(v4));
	else
		put_control(message, IPPROTO_IPV6, IPV6_PKTINFO, &v6, sizeof(v6));
}

static int send_by_shared(struct mana_ud_socket *sock, const struct mana_ud_route *route,
			  struct iovec *pieces, size_t count)
{
	struct packet_info info = { 0 };
	union address dest;
	struct msghdr message = {
		.msg_name = &dest,
		.msg_namelen = make_address(&dest, sock->family, &route->path.dest, route->port),
		.msg_iov = pieces,
		.msg_iovlen = count,
		.msg_control = &info,
	};

	name_source(&message, sock->family, &route->path.source);
	return syscall(SYS_sendmsg, sock->fd, &message, 0) < 0 ? errno : 0;
}

static int send_directly(struct mana_ud_socket *sock, struct iovec *pieces, size_t count)
{
	struct msghdr message = { .msg_iov = pieces, .msg_iovlen = count };
	long sent;

	/* The kernel takes noticeably longer over a message that it has to unpack. */
	if (count == 1)
		sent = syscall(SYS_sendto, sock->direct_fd, pieces->iov_base, pieces->iov_len, 0,
			       NULL, 0);
	else
		sent = syscall(SYS_sendmsg, sock->direct_fd, &message, 0);
	return sent < 0 ? errno : 0;
}

/* Replaces the direct socket with a new one, whose send buffer is empty. */
static int connect_directly(struct mana_ud_socket *sock, const struct mana_ud_route *route)
{
	int family = IN6_IS_ADDR_V4MAPPED(&route->path.dest) ? AF_INET : AF_INET6;
	union address source, dest;
	socklen_t bytes = make_address(&source, family, &route->path.source, 0);
	int err;

	make_address(&dest, family, &route->path.dest, route->port);
	close_fd(&sock->direct_fd);
	sock->direct_route = *route;
	err = open_fd(&sock->direct_fd, family, sock->ifindex);
	if (!err && (bind(sock->direct_fd, &source.any, bytes) ||
		     syscall(SYS_connect, sock->direct_fd, &dest, bytes))) {
		err = errno;
		close_fd(&sock->direct_fd);
	}
	return err;
}

static bool is_same_route(const struct mana_ud_route *a, const struct mana_ud_route *b)
{
	return a->port == b->port && !memcmp(&a->path, &b->path, sizeof(a->path));
}

/* A connected socket saves the kernel from finding the route for every datagram. */
static void connect_if_repeated(struct mana_ud_socket *sock, const struct mana_ud_route *route)
{
	sock->repeats = is_same_route(route, &sock->last_route) ? sock->repeats + 1 : 0;
	sock->last_route = *route;
	if (sock->repeats == REPEATS_BEFORE_CONNECTING) {
		sock->repeats = 0;
		connect_directly(sock, route);
	}
}

int mana_ud_socket_send(struct mana_ud_socket *sock, const struct mana_ud_route *route,
			struct iovec *pieces, size_t count)
{
	bool ipv4 = IN6_IS_ADDR_V4MAPPED(&route->path.dest);
	int err;

	/*
	 * A send on a connected socket can fail because of an ICMP error for an earlier datagram,
	 * so try again on the other socket.
	 */
	if (sock->direct_fd >= 0 && is_same_route(route, &sock->direct_route) &&
	    !send_directly(sock, pieces, count))
		return 0;
	if (ipv4 != IN6_IS_ADDR_V4MAPPED(&route->path.source) || (!ipv4 && sock->family == AF_INET))
		return EAFNOSUPPORT;

	err = send_by_shared(sock, route, pieces, count);
	if (!err)
		connect_if_repeated(sock, route);
	if (err != EAGAIN)
		return err;
	/*
	 * Datagrams for a neighbour that does not answer stay charged to their socket for seconds,
	 * so a few absent peers can fill any buffer. The kernel bounds what it holds for each of
	 * them.
	 */
	err = connect_directly(sock, route);
	return err ? err : send_directly(sock, pieces, count);
}

/* The packet's information is the only control message that we ask for. */
static struct mana_ud_path path_of(int family, const union address *source,
				   const struct packet_info *info)
{
	const unsigned char *data = CMSG_DATA((const struct cmsghdr *)info);
	struct in6_pktinfo v6;
	struct in_pktinfo v4;

	if (family == AF_INET) {
		memcpy(&v4, data, sizeof(v4));
		return (struct mana_ud_path){ map_ipv4(source->v4.sin_addr),
					      map_ipv4(v4.ipi_addr) };
	}
	memcpy(&v6, data, sizeof(v6));
	return (struct mana_ud_path){ source->v6.sin6_addr, v6.ipi6_addr };
}

/* Where the kernel puts what it knows of one datagram. */
struct envelope {
	struct iovec buffer;
	union address source;
	struct packet_info info;
};

static struct msghdr prepare(struct envelope *envelope, struct mana_ud_datagram *datagram)
{
	envelope->info = (struct packet_info){ 0 };
	envelope->buffer = (struct iovec){ mana_ud_datagram_data(datagram),
					   MANA_UD_HEADER_BYTES + MANA_UD_MAX_PAYLOAD_BYTES };
	return (struct msghdr){
		.msg_name = &envelope->source,
		.msg_namelen = sizeof(envelope->source),
		.msg_iov = &envelope->buffer,
		.msg_iovlen = 1,
		.msg_control = &envelope->info,
		.msg_controllen = sizeof(envelope->info),
	};
}

static unsigned int receive_one(struct mana_ud_socket *sock, struct mana_ud_datagram *datagram)
{
	struct envelope envelope;
	struct msghdr message = prepare(&envelope, datagram);
	long bytes = syscall(SYS_recvmsg, sock->fd, &message, MSG_TRUNC);

	if (bytes < 0)
		return 0;
	datagram->bytes = bytes;
	datagram->path = path_of(sock->family, &envelope.source, &envelope.info);
	return 1;
}

static unsigned int receive_many(struct mana_ud_socket *sock, struct mana_ud_datagram *datagrams,
				 unsigned int room)
{
	struct envelope envelopes[MANA_UD_BATCH];
	struct mmsghdr messages[MANA_UD_BATCH];
	long count;

	for (unsigned int i = 0; i < room; i++)
		messages[i].msg_hdr = prepare(&envelopes[i], &datagrams[i]);
	count = syscall(SYS_recvmmsg, sock->fd, messages, room, MSG_TRUNC, NULL);
	for (long i = 0; i < count; i++) {
		datagrams[i].bytes = messages[i].msg_len;
		datagrams[i].path = path_of(sock->family, &envelopes[i].source, &envelopes[i].info);
	}
	return MAX(count, 0);
}

/*
 * Reads up to @room datagrams, which is at most MANA_UD_BATCH, and returns how many. Asking for
 * several adds latency when only one is there, so after a call that found just one we ask for one
 * at a time for a while.
 */
unsigned int mana_ud_socket_receive(struct mana_ud_socket *sock, struct mana_ud_datagram *datagrams,
				    unsigned int room)
{
	unsigned int count;

	if (sock->single_reads_left) {
		count = receive_one(sock, datagrams);
		sock->single_reads_left -= count;
		return count;
	}
	count = receive_many(sock, datagrams, room);
	if (count == 1)
		sock->single_reads_left = SINGLE_READS;
	return count;
}
