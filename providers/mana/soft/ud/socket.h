// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The UDP socket of a UD QP. It knows nothing of verbs. No call blocks, or can be cancelled. */
#ifndef MANA_SOFT_UD_SOCKET_H
#define MANA_SOFT_UD_SOCKET_H

#include <netinet/in.h>
#include <pthread.h>
#include <sys/socket.h>

#include "soft/ud/header.h"

/* The most datagrams that one call reads. */
#define MANA_UD_BATCH 16
/* Free bytes before a datagram, so that the longer GRH can take the place of its header. */
#define MANA_UD_HEADROOM_BYTES 16
/* Only a limit, which costs nothing until it is used. net.core.[rw]mem_max cap it in silence. */
#define MANA_UD_BUFFER_BYTES (16 << 20)

/* Addresses are GIDs, so those of IPv4 are mapped. */
struct mana_ud_path {
	struct in6_addr source;
	struct in6_addr dest;
	uint32_t ifindex; /* Of this host's interface, or 0 to leave the choice to the kernel. */
};

struct mana_ud_datagram {
	struct mana_ud_path path;
	size_t bytes; /* As sent, which may be more than was kept. */
	char buffer[MANA_UD_HEADROOM_BYTES + MANA_UD_HEADER_BYTES + MANA_UD_MAX_PAYLOAD_BYTES];
};

/* One thread may send while another receives. */
struct mana_ud_socket {
	int fd; /* -1 if it is closed. */
	int family;
	uint16_t port;
	uint32_t drops_seen;
};

/* A socket that sends for any other whose buffer is full. */
struct mana_ud_spare {
	pthread_mutex_t lock;
	struct mana_ud_socket socket;
};

static inline struct in6_addr mana_ud_map_ipv4(struct in_addr address)
{
	return (struct in6_addr){ .s6_addr32 = { 0, 0, htonl(0xffff), address.s_addr } };
}

int mana_ud_socket_open(struct mana_ud_socket *sock);
void mana_ud_socket_close(struct mana_ud_socket *sock);
int mana_ud_socket_listen(struct mana_ud_socket *sock);
int mana_ud_socket_ignore(struct mana_ud_socket *sock);
uint32_t mana_ud_socket_take_drops(struct mana_ud_socket *sock);
int mana_ud_socket_send(const struct mana_ud_socket *sock, struct mana_ud_spare *spare,
			const struct mana_ud_path *path, uint16_t port, struct iovec *pieces,
			size_t count);
unsigned int mana_ud_socket_receive(const struct mana_ud_socket *sock,
				    struct mana_ud_datagram *datagrams, unsigned int room);

#endif
