// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What a UD QP knows of its port: the interface, the MTU and the addresses. */
#ifndef MANA_SOFT_UD_PORT_H
#define MANA_SOFT_UD_PORT_H

#include <netinet/in.h>

#include "core/context.h"

struct mana_ud_port {
	struct ibv_context *context;
	uint8_t number;
	uint32_t ifindex;
	enum ibv_mtu mtu;
	uint32_t mtu_bytes;

	/* The receiver's. */
	struct in6_addr *gids;
	uint32_t gid_count;
	uint32_t gid_table_length;
	uint64_t next_read_ns;
};

int mana_ud_port_read(struct mana_ud_port *port, struct ibv_context *context, uint8_t number);
void mana_ud_port_free(struct mana_ud_port *port);
bool mana_ud_port_has_address(struct mana_ud_port *port, const struct in6_addr *address,
			      uint64_t now_ns);

#endif
