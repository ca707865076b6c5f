// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The UDP socket of a UD QP. It knows nothing of verbs. No call blocks, or can be cancelled. */
#ifndef MANA_SOFT_UD_SOCKET_H
#define MANA_SOFT_UD_SOCKET_H

#include <netinet/in.h>
#include <sys/socket.h>

#include "soft/ud/header.h"

/* The most datagrams that one call reads. */
#define MANA_UD_BATCH 16
/* Free bytes before a datagram, so that the longer GRH can take the place of its header. */
#define MANA_UD_HEADROOM_BYTES 16

/* Addresses are GIDs, so those of IPv4 are mapped. */
struct mana_ud_path {
	struct in6_addr source;
	struct in6_addr dest;
};

struct mana_ud_route {
	struct mana_ud_path path;
	uint16_t port;
};

struct mana_ud_datagram {
	struct mana_ud_path path;
	size_t bytes; /* As sent, which may be more than was kept. */
	char buffer[MANA_UD_HEADROOM_BYTES + MANA_UD_HEADER_BYTES + MANA_UD_MAX_PAYLOAD_BYTES];
};

static inline char *mana_ud_datagram_data(struct mana_ud_datagram *datagram)
{
	return datagram->buffer + MANA_UD_HEADROOM_BYTES;
}

/* One thread may send while another receives. */
struct mana_ud_socket {
	int fd;
	int family;
	uint32_t ifindex;
	uint16_t port;

	/* The sender's. */
	int direct_fd; /* A second socket, which only sends, and only by direct_route. */
	struct mana_ud_route direct_route;
	struct mana_ud_route last_route;
	unsigned int repeats; /* How often the first socket has used last_route in a row. */

	/* The receiver's. */
	int wanted_receive_bytes; /* 0 unless the system granted less. */
	uint32_t drops_at_listen;
	unsigned int single_reads_left;
};

#define MANA_UD_SOCKET_CLOSED ((struct mana_ud_socket){ .fd = -1, .direct_fd = -1 })

int mana_ud_socket_open(struct mana_ud_socket *sock, uint32_t ifindex, uint16_t port);
void mana_ud_socket_release_port(struct mana_ud_socket *sock);
void mana_ud_socket_close(struct mana_ud_socket *sock);
void mana_ud_socket_size(struct mana_ud_socket *sock, uint32_t sends, uint32_t receives,
			 uint32_t mtu_bytes);

int mana_ud_socket_listen(struct mana_ud_socket *sock);
void mana_ud_socket_ignore(struct mana_ud_socket *sock);
bool mana_ud_socket_lost_to_cap(const struct mana_ud_socket *sock);

int mana_ud_socket_send(struct mana_ud_socket *sock, const struct mana_ud_route *route,
			struct iovec *pieces, size_t count);
unsigned int mana_ud_socket_receive(struct mana_ud_socket *sock, struct mana_ud_datagram *datagrams,
				    unsigned int room);

#endif
