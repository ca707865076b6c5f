// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A socket on the port's interface also receives broadcasts, and datagrams for the addresses of
 * other interfaces. So we keep a copy of the GID table, and accept only what is sent to a GID.
 */
#include "soft/ud/port.h"

#include <stdlib.h>

/*
 * A datagram for an unknown address makes us read the GID table again, as the address may be new.
 * We do so at most this often, in case of a flood.
 */
#define REREAD_PERIOD_NS 100000000

/* The first GID, which comes from the MAC address, names the interface. */
static void read_gids(struct mana_ud_port *port)
{
	struct ibv_gid_entry entry;

	port->gid_count = 0;
	for (uint32_t index = 0; index < port->gid_table_length; index++) {
		if (ibv_query_gid_ex(port->context, port->number, index, &entry, 0))
			continue;
		if (!port->ifindex)
			port->ifindex = entry.ndev_ifindex;
		memcpy(&port->gids[port->gid_count++], &entry.gid, sizeof(entry.gid));
	}
}

int mana_ud_port_read(struct mana_ud_port *port, struct ibv_context *context, uint8_t number)
{
	struct ibv_port_attr attr;
	int err = ibv_query_port(context, number, &attr);

	if (err)
		return err;
	*port = (struct mana_ud_port){
		.context = context,
		.number = number,
		.mtu = attr.active_mtu,
		.mtu_bytes = 128U << MIN(attr.active_mtu, IBV_MTU_4096),
		.gids = calloc(attr.gid_tbl_len, sizeof(*port->gids)),
		.gid_table_length = attr.gid_tbl_len,
	};
	if (!port->gids)
		return ENOMEM;
	read_gids(port);
	if (port->ifindex)
		return 0;
	mana_ud_port_free(port);
	return EADDRNOTAVAIL;
}

void mana_ud_port_free(struct mana_ud_port *port)
{
	free(port->gids);
	port->gids = NULL;
}

static bool is_known(const struct mana_ud_port *port, const struct in6_addr *address)
{
	for (uint32_t i = 0; i < port->gid_count; i++)
		if (IN6_ARE_ADDR_EQUAL(&port->gids[i], address))
			return true;
	return false;
}

bool mana_ud_port_has_address(struct mana_ud_port *port, const struct in6_addr *address,
			      uint64_t now_ns)
{
	if (likely(is_known(port, address)))
		return true;
	if (now_ns < port->next_read_ns)
		return false;
	port->next_read_ns = now_ns + REREAD_PERIOD_NS;
	read_gids(port);
	return is_known(port, address);
}
