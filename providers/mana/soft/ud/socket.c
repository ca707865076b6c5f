// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * One socket serves all addresses of the host, of both families, since a port's GIDs can be on
 * several interfaces. Each datagram names its source when sent, and its destination when received.
 *
 * Several calls go straight to the kernel. libc's are cancellation points, and our callers hold
 * locks; and librspreload would answer socket() with one that is itself built on a UD QP.
 */
#include "soft/ud/socket.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/sock_diag.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SOCKET_TYPE (SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC)

union address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

struct packet_info {
	_Alignas(struct cmsghdr) char bytes[CMSG_SPACE(sizeof(struct in6_pktinfo))];
};

static int set_option(const struct mana_ud_socket *sock, int level, int name, int value)
{
	return setsockopt(sock->fd, level, name, &value, sizeof(value)) ? errno : 0;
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

static int bind_any_port(struct mana_ud_socket *sock)
{
	union address address;
	socklen_t bytes = make_address(&address, sock->family, &in6addr_any, 0);

	set_option(sock, SOL_SOCKET, SO_SNDBUF, MANA_UD_BUFFER_BYTES);
	set_option(sock, SOL_SOCKET, SO_RCVBUF, MANA_UD_BUFFER_BYTES);
	if (sock->family == AF_INET6)
		set_option(sock, IPPROTO_IPV6, IPV6_V6ONLY, 0);
	if (bind(sock->fd, &address.any, bytes) || getsockname(sock->fd, &address.any, &bytes))
		return errno;
	sock->port = ntohs(sock->family == AF_INET ? address.v4.sin_port : address.v6.sin6_port);
	if (sock->family == AF_INET)
		return set_option(sock, IPPROTO_IP, IP_PKTINFO, 1);
	return set_option(sock, IPPROTO_IPV6, IPV6_RECVPKTINFO, 1);
}

/* Datagrams are dropped until mana_ud_socket_listen(). */
int mana_ud_socket_open(struct mana_ud_socket *sock)
{
	int err;

	sock->family = AF_INET6;
	sock->fd = syscall(SYS_socket, sock->family, SOCKET_TYPE, 0);
	if (sock->fd < 0 && errno == EAFNOSUPPORT) {
		/* The host was booted without IPv6. */
		sock->family = AF_INET;
		sock->fd = syscall(SYS_socket, sock->family, SOCKET_TYPE, 0);
	}
	err = sock->fd < 0 ? errno : mana_ud_socket_ignore(sock);
	if (!err)
		err = bind_any_port(sock);
	if (err)
		mana_ud_socket_close(sock);
	return err;
}

void mana_ud_socket_close(struct mana_ud_socket *sock)
{
	struct sockaddr nobody = { .sa_family = AF_UNSPEC };

	if (sock->fd < 0)
		return;
	/* Disconnecting frees the port, even if a forked child still has the descriptor. */
	syscall(SYS_connect, sock->fd, &nobody, sizeof(nobody));
	syscall(SYS_close, sock->fd);
	sock->fd = -1;
}

/* Returns how many datagrams the kernel has dropped since the last call. */
uint32_t mana_ud_socket_take_drops(struct mana_ud_socket *sock)
{
	uint32_t info[SK_MEMINFO_VARS] = { 0 }, before = sock->drops_seen;
	socklen_t bytes = sizeof(info);

	getsockopt(sock->fd, SOL_SOCKET, SO_MEMINFO, info, &bytes);
	sock->drops_seen = info[SK_MEMINFO_DROPS];
	return sock->drops_seen - before;
}

/* Starts to take datagrams in, and forgets any from before mana_ud_socket_ignore(). */
int mana_ud_socket_listen(struct mana_ud_socket *sock)
{
	int err;

	while (syscall(SYS_recvfrom, sock->fd, NULL, 0, 0, NULL, NULL) >= 0)
		;
	err = set_option(sock, SOL_SOCKET, SO_DETACH_FILTER, 0);
	/* What the filter dropped counts too. */
	mana_ud_socket_take_drops(sock);
	return err;
}

int mana_ud_socket_ignore(struct mana_ud_socket *sock)
{
	static struct sock_filter drop = BPF_STMT(BPF_RET | BPF_K, 0);
	static const struct sock_fprog all = { 1, &drop };

	return setsockopt(sock->fd, SOL_SOCKET, SO_ATTACH_FILTER, &all, sizeof(all)) ? errno : 0;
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

static int send_by(const struct mana_ud_socket *sock, const struct mana_ud_path *path,
		   uint16_t port, struct iovec *pieces, size_t count)
{
	struct in_pktinfo v4 = { .ipi_ifindex = path->ifindex,
				 .ipi_spec_dst.s_addr = path->source.s6_addr32[3] };
	struct in6_pktinfo v6 = { path->source, path->ifindex };
	bool ipv4 = IN6_IS_ADDR_V4MAPPED(&path->dest);
	struct packet_info info = { 0 };
	union address dest;
	struct msghdr message = {
		.msg_name = &dest,
		.msg_namelen = make_address(&dest, sock->family, &path->dest, port),
		.msg_iov = pieces,
		.msg_iovlen = count,
		.msg_control = &info,
	};

	if (ipv4 != IN6_IS_ADDR_V4MAPPED(&path->source) || (!ipv4 && sock->family == AF_INET))
		return EAFNOSUPPORT;
	if (ipv4)
		put_control(&message, IPPROTO_IP, IP_PKTINFO, &v4, sizeof(v4));
	else
		put_control(&message, IPPROTO_IPV6, IPV6_PKTINFO, &v6, sizeof(v6));
	return syscall(SYS_sendmsg, sock->fd, &message, 0) < 0 ? errno : 0;
}

/*
 * Datagrams for a neighbour that does not answer stay charged to their socket for seconds, so two
 * absent peers can fill its buffer and shut out the live ones. The spare is replaced when that
 * happens to it too. The kernel bounds what it holds for each neighbour.
 */
int mana_ud_socket_send(const struct mana_ud_socket *sock, struct mana_ud_spare *spare,
			const struct mana_ud_path *path, uint16_t port, struct iovec *pieces,
			size_t count)
{
	int err = send_by(sock, path, port, pieces, count);

	if (likely(err != EAGAIN))
		return err;
	pthread_mutex_lock(&spare->lock);
	if (spare->socket.fd >= 0)
		err = send_by(&spare->socket, path, port, pieces, count);
	if (err == EAGAIN) {
		mana_ud_socket_close(&spare->socket);
		if (!mana_ud_socket_open(&spare->socket))
			err = send_by(&spare->socket, path, port, pieces, count);
	}
	pthread_mutex_unlock(&spare->lock);
	return err;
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
	envelope->buffer = (struct iovec){ datagram->buffer + MANA_UD_HEADROOM_BYTES,
					   sizeof(datagram->buffer) - MANA_UD_HEADROOM_BYTES };
	return (struct msghdr){
		.msg_name = &envelope->source,
		.msg_namelen = sizeof(envelope->source),
		.msg_iov = &envelope->buffer,
		.msg_iovlen = 1,
		.msg_control = &envelope->info,
		.msg_controllen = sizeof(envelope->info),
	};
}

/* The packet's information is the only control message that we ask for. */
static struct mana_ud_path path_of(int family, const struct envelope *envelope)
{
	const unsigned char *data = CMSG_DATA((const struct cmsghdr *)&envelope->info);
	struct in6_pktinfo v6;
	struct in_pktinfo v4;

	if (family == AF_INET) {
		memcpy(&v4, data, sizeof(v4));
		return (struct mana_ud_path){ mana_ud_map_ipv4(envelope->source.v4.sin_addr),
					      mana_ud_map_ipv4(v4.ipi_addr), v4.ipi_ifindex };
	}
	memcpy(&v6, data, sizeof(v6));
	return (struct mana_ud_path){ envelope->source.v6.sin6_addr, v6.ipi6_addr,
				      v6.ipi6_ifindex };
}

/* Reads up to @room datagrams, which is at most MANA_UD_BATCH, and returns how many. */
unsigned int mana_ud_socket_receive(const struct mana_ud_socket *sock,
				    struct mana_ud_datagram *datagrams, unsigned int room)
{
	struct envelope envelopes[MANA_UD_BATCH];
	struct mmsghdr messages[MANA_UD_BATCH];
	long count;

	for (unsigned int i = 0; i < room; i++)
		messages[i].msg_hdr = prepare(&envelopes[i], &datagrams[i]);
	count = syscall(SYS_recvmmsg, sock->fd, messages, room, MSG_TRUNC, NULL);
	for (long i = 0; i < count; i++) {
		datagrams[i].bytes = messages[i].msg_len;
		datagrams[i].path = path_of(sock->family, &envelopes[i]);
	}
	return MAX(count, 0);
}
