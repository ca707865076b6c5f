// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Derives the ports and their GIDs from network interfaces, as Linux does, and follows those. */
#include <netlink/cache.h>
#include <netlink/route/addr.h>
#include <netlink/route/link.h>
#include <string.h>

#include "launcher.h"

#define LOCALLY_ADMINISTERED 2
#define LINK_HAS_CARRIER (1 << 16) /* IFF_LOWER_UP, whose header clashes with the C library's. */
#define IPV4_PREFIX_BITS 96

#define FOR_EACH_CACHED(type, each, cache)                                                         \
	for (struct type * (each) = (void *)nl_cache_get_first(cache); each;                       \
	     (each) = (void *)nl_cache_get_next(OBJ_CAST(each)))

static struct nl_cache_mngr *manager;
static struct nl_cache *links, *addresses;
static const struct host_config *config;
static struct host_network network;
/* Where two ports share an interface, its second IPv4 address is port 2's alone. */
static struct in6_addr lent_address;

/* A veth names its peer as its link, and is not above it. */
static bool is_directly_above(struct rtnl_link *link, int lower)
{
	static const char *const kinds[] = { "vlan", "macvlan", "macvtap", "ipvlan", "ipvtap" };
	const char *kind = rtnl_link_get_type(link);
	int32_t other_namespace;

	if (!kind || rtnl_link_get_link(link) != lower ||
	    !rtnl_link_get_link_netnsid(link, &other_namespace))
		return false;
	for (size_t i = 0; i < sizeof(kinds) / sizeof(kinds[0]); i++)
		if (!strcmp(kind, kinds[i]))
			return true;
	return false;
}

static bool rests_on(int upper, int lower)
{
	if (upper == lower)
		return true;
	FOR_EACH_CACHED(rtnl_link, link, links) {
		int index = rtnl_link_get_ifindex(link), master = rtnl_link_get_master(link);

		if ((is_directly_above(link, lower) && rests_on(upper, index)) ||
		    (index == lower && master && master != lower && rests_on(upper, master)))
			return true;
	}
	return false;
}

/* Returns false for an address that is not IP, or whose interface has just gone. */
static bool gid_of(struct rtnl_addr *address, struct host_gid *gid)
{
	struct nl_addr *local = rtnl_addr_get_local(address);
	int family = rtnl_addr_get_family(address);

	*gid = (struct host_gid){ .ifindex = rtnl_addr_get_ifindex(address),
				  .prefix_bits = rtnl_addr_get_prefixlen(address) };
	if (!local || (family != AF_INET && family != AF_INET6))
		return false;
	if (family == AF_INET) {
		gid->address = host_gid_of_ipv4(*(struct in_addr *)nl_addr_get_binary_addr(local));
		gid->prefix_bits += IPV4_PREFIX_BITS;
	} else {
		memcpy(&gid->address, nl_addr_get_binary_addr(local), sizeof(gid->address));
	}
	return rtnl_link_i2name(links, gid->ifindex, gid->netdev, sizeof(gid->netdev));
}

/* Returns the entry with the address and interface of @gid, or NULL. */
static struct host_gid *find_gid(struct host_gid *table, const struct host_gid *gid)
{
	for (int i = 0; i < HOST_GID_TABLE; i++)
		if (table[i].ifindex == gid->ifindex &&
		    IN6_ARE_ADDR_EQUAL(&table[i].address, &gid->address))
			return &table[i];
	return NULL;
}

static bool belongs_to(const struct host_port *port, const struct host_gid *gid)
{
	bool is_lent = IN6_ARE_ADDR_EQUAL(&gid->address, &lent_address);

	if (!IN6_IS_ADDR_UNSPECIFIED(&lent_address) && is_lent != (port != network.ports))
		return false;
	return rests_on(gid->ifindex, port->ifindex);
}

/* A new address takes the first empty entry, if there is one. */
static void add_gids(struct host_port *port, bool of_own_interface)
{
	struct host_gid gid, *entry;

	FOR_EACH_CACHED(rtnl_addr, address, addresses) {
		if (!gid_of(address, &gid) || (gid.ifindex == port->ifindex) != of_own_interface ||
		    !belongs_to(port, &gid) || find_gid(port->gids, &gid))
			continue;
		entry = find_gid(port->gids, &(struct host_gid){ 0 });
		if (entry)
			*entry = gid;
	}
}

/* A GID keeps its index for as long as it lasts, and GID 0 lasts as long as the interface. */
static void update_gids(struct host_port *port)
{
	struct host_gid kept[HOST_GID_TABLE] = { port->gids[0] }, gid, *entry;

	memcpy(kept[0].netdev, port->netdev, sizeof(port->netdev));
	FOR_EACH_CACHED(rtnl_addr, address, addresses)
		if (gid_of(address, &gid) && (entry = find_gid(port->gids, &gid)) &&
		    belongs_to(port, &gid))
			kept[entry - port->gids] = gid;
	memcpy(port->gids, kept, sizeof(kept));
	add_gids(port, true);
	add_gids(port, false);
}

static void unplug(struct host_port *port)
{
	port->up = false;
	memset(port->gids, 0, sizeof(port->gids));
}

/* Returns whether the interface exists. The loopback's MAC address is zero, and is not taken. */
static bool read_link(struct host_port *port)
{
	struct rtnl_link *link = rtnl_link_get(links, port->ifindex);
	struct nl_addr *mac;

	if (!link)
		return false;
	mac = rtnl_link_get_addr(link);
	if (mac && nl_addr_get_len(mac) == sizeof(port->mac) && !nl_addr_iszero(mac))
		memcpy(port->mac, nl_addr_get_binary_addr(mac), sizeof(port->mac));
	strncpy(port->netdev, rtnl_link_get_name(link), sizeof(port->netdev) - 1);
	port->mtu_bytes = rtnl_link_get_mtu(link);
	port->up = !!(rtnl_link_get_flags(link) & LINK_HAS_CARRIER);
	rtnl_link_put(link);
	return true;
}

static void follow_change(struct nl_cache *cache, struct nl_object *object, int action, void *data)
{
	for (unsigned int number = 1; number <= config->ports; number++) {
		struct host_port *port = &network.ports[number - 1];

		if (number != config->down_port && port->gids[0].ifindex && read_link(port))
			update_gids(port);
		else
			unplug(port);
	}
	ports_publish(config, &network);
}

static uint64_t eui64_be(const uint8_t *mac)
{
	const uint8_t bytes[] = {
		mac[0] ^ LOCALLY_ADMINISTERED, mac[1], mac[2], 0xff, 0xfe, mac[3], mac[4], mac[5]
	};
	uint64_t eui;

	memcpy(&eui, bytes, sizeof(eui));
	return eui;
}

/* Software UD sends real datagrams from a GID, so it should be an address of the interface. */
static void choose_gid_0(struct host_port *port, struct in6_addr otherwise)
{
	struct host_gid gid;

	FOR_EACH_CACHED(rtnl_addr, address, addresses) {
		if (gid_of(address, &gid) && gid.ifindex == port->ifindex &&
		    (IN6_IS_ADDR_LINKLOCAL(&gid.address) || IN6_IS_ADDR_LOOPBACK(&gid.address))) {
			port->gids[0] = gid;
			return;
		}
	}
	port->gids[0] = (struct host_gid){ otherwise, 64, port->ifindex, "" };
	memcpy(port->gids[0].netdev, port->netdev, sizeof(port->netdev));
}

/* These ports are the same on every machine, even where the loopback is down. */
static void adopt_loopback(struct host_port *port)
{
	struct in_addr own = { htonl(INADDR_LOOPBACK + (port - network.ports)) };

	choose_gid_0(port, host_gid_of_ipv4(own));
	port->gids[1] = port->gids[0];
	port->gids[1].address = host_gid_of_ipv4(own);
	port->up = true;
}

static void adopt_interface(struct host_port *port)
{
	struct in6_addr link_local = { .s6_addr = { 0xfe, 0x80 } };
	uint64_t eui = eui64_be(port->mac);

	/* Linux lists this default GID even where IPv6 is off. */
	memcpy(&link_local.s6_addr[8], &eui, sizeof(eui));
	choose_gid_0(port, link_local);
	update_gids(port);
}

static void lend_second_address(const struct host_port *port)
{
	unsigned int seen = 0;
	struct host_gid gid;

	FOR_EACH_CACHED(rtnl_addr, address, addresses)
		if (gid_of(address, &gid) && gid.ifindex == port->ifindex &&
		    IN6_IS_ADDR_V4MAPPED(&gid.address) && ++seen == 2)
			lent_address = gid.address;
	if (seen < 2)
		fail("--ports=2 needs a second interface, as in --netdev=%s,NAME, or a second IPv4 address on %s",
		     port->netdev, port->netdev);
}

static struct in_addr first_ipv4_address(const struct host_port *port)
{
	for (int i = 1; i < HOST_GID_TABLE; i++)
		if (IN6_IS_ADDR_V4MAPPED(&port->gids[i].address))
			return (struct in_addr){ port->gids[i].address.s6_addr32[3] };
	fail("--netdev: %s has no IPv4 address", port->netdev);
}

static void read_interfaces(void)
{
	int error = nl_cache_mngr_alloc(NULL, NETLINK_ROUTE, 0, &manager);

	if (!error)
		error = nl_cache_mngr_add(manager, "route/link", follow_change, NULL, &links);
	if (!error)
		error = nl_cache_mngr_add(manager, "route/addr", follow_change, NULL, &addresses);
	if (error)
		fail("cannot list the network interfaces: %s", nl_geterror(error));
}

static void find_interface(struct host_port *port, const char *name)
{
	static const uint8_t default_mac[] = { LOCALLY_ADMINISTERED, 'M', 'A', 'N', 'A', 0x10 };

	memcpy(port->mac, default_mac, sizeof(port->mac));
	port->ifindex = if_nametoindex(name);
	if (!read_link(port))
		fail("--netdev: there is no interface '%s'", name);
}

const struct host_network *netdevs_adopt(struct options *options)
{
	const uint32_t loopback = 1; /* Its index, in every namespace. */
	struct host_port *first = network.ports, *last = first + options->config.ports - 1;

	config = &options->config;
	read_interfaces();
	find_interface(first, options->netdevs[0] ?: "lo");
	find_interface(last, options->netdevs[1] ?: first->netdev);
	if ((first->ifindex == loopback) != (last->ifindex == loopback))
		fail("--netdev: the loopback cannot be one of two interfaces");
	if (last != first && last->ifindex == first->ifindex && first->ifindex != loopback)
		lend_second_address(first);
	for (struct host_port *port = first; port <= last; port++)
		(port->ifindex == loopback ? adopt_loopback : adopt_interface)(port);

	options->config.address = network.name = first_ipv4_address(first);
	options->config.node_guid_be = eui64_be(first->mac);
	if (config->down_port)
		unplug(&network.ports[config->down_port - 1]);
	if (first->ifindex == loopback) {
		nl_cache_mngr_free(manager);
		manager = NULL;
	}
	return &network;
}

int netdevs_descriptor(void)
{
	return manager ? nl_cache_mngr_get_fd(manager) : -1;
}

void netdevs_follow(void)
{
	if (nl_cache_mngr_data_ready(manager) >= 0)
		return;
	/* The socket overflowed, so some changes are lost. */
	nl_cache_mngr_free(manager);
	read_interfaces();
	follow_change(NULL, NULL, 0, NULL);
}
