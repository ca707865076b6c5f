// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Gives the device its identity, which is that of a network interface. */
#include <errno.h>
#include <ifaddrs.h>
#include <netpacket/packet.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "launcher.h"

#define LOCALLY_ADMINISTERED 2

/* Keeps the interface's link-local address or, on the loopback, which has none, ::1. */
static void note_ipv6(struct in6_addr *chosen, const struct in6_addr *address)
{
	if (IN6_IS_ADDR_UNSPECIFIED(chosen) &&
	    (IN6_IS_ADDR_LINKLOCAL(address) || IN6_IS_ADDR_LOOPBACK(address)))
		*chosen = *address;
}

static struct in6_addr as_gid(struct in_addr address)
{
	return (struct in6_addr){ .s6_addr32 = { 0, 0, htonl(0xffff), address.s_addr } };
}

/* The first address is port 1's, and the next that of a second port. */
static void note_ipv4(struct host_config *config, struct in_addr address)
{
	if (!config->address.s_addr)
		config->address = address;
	else if (config->ports > 1 && address.s_addr != config->address.s_addr &&
		 IN6_IS_ADDR_UNSPECIFIED(&config->second_port_gid))
		config->second_port_gid = as_gid(address);
}

/* Leaves alone whatever the interface does not have. */
static void read_addresses(struct host_config *config)
{
	static const uint8_t none[sizeof(config->mac)];
	struct ifaddrs *all;

	if (getifaddrs(&all))
		return;
	for (const struct ifaddrs *each = all; each; each = each->ifa_next) {
		const struct sockaddr_in *in = (const void *)each->ifa_addr;
		const struct sockaddr_in6 *in6 = (const void *)each->ifa_addr;
		const struct sockaddr_ll *link = (const void *)each->ifa_addr;

		if (!each->ifa_addr || strcmp(each->ifa_name, config->netdev))
			continue;
		if (in->sin_family == AF_INET)
			note_ipv4(config, in->sin_addr);
		else if (in6->sin6_family == AF_INET6)
			note_ipv6(&config->gid[HOST_GID_IPV6], &in6->sin6_addr);
		else if (link->sll_family == AF_PACKET && link->sll_halen == sizeof(none) &&
			 memcmp(link->sll_addr, none, sizeof(none)))
			memcpy(config->mac, link->sll_addr, sizeof(config->mac));
	}
	freeifaddrs(all);
}

/* The driver rounds the interface's MTU down, and allows nothing for headers. */
static void read_mtu(struct host_config *config)
{
	int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	struct ifreq request = { 0 };

	memcpy(request.ifr_name, config->netdev, sizeof(request.ifr_name));
	if (fd < 0 || ioctl(fd, SIOCGIFMTU, &request))
		fail("cannot read the MTU of %s: %s", config->netdev, strerror(errno));
	close(fd);
	config->netdev_mtu_bytes = request.ifr_mtu;
	config->active_mtu = 1;
	while (config->active_mtu < 5 && 256U << config->active_mtu <= config->netdev_mtu_bytes)
		config->active_mtu++;
}

/* Software UD sends real datagrams from a GID, so each should be an address of the interface. */
static void derive_gids(struct host_config *config)
{
	const uint8_t *mac = config->mac;
	const uint8_t eui64[] = {
		mac[0] ^ LOCALLY_ADMINISTERED, mac[1], mac[2], 0xff, 0xfe, mac[3], mac[4], mac[5]
	};
	struct in6_addr *ipv6 = &config->gid[HOST_GID_IPV6];
	struct in6_addr *mapped = &config->gid[HOST_GID_IPV4];

	memcpy(&config->node_guid_be, eui64, sizeof(eui64));
	*mapped = as_gid(config->address);
	if (!IN6_IS_ADDR_UNSPECIFIED(ipv6))
		return;
	if (host_is_on_loopback(config)) {
		*ipv6 = *mapped;
		return;
	}
	/* Linux lists this default GID even where IPv6 is off. */
	ipv6->s6_addr16[0] = htons(0xfe80);
	memcpy(&ipv6->s6_addr[8], eui64, sizeof(eui64));
}

void netdev_adopt(struct host_config *config, const char *name)
{
	static const uint8_t default_mac[] = { LOCALLY_ADMINISTERED, 'M', 'A', 'N', 'A', 0x10 };

	config->ifindex = if_nametoindex(name ? name : "lo");
	if (!config->ifindex || !if_indextoname(config->ifindex, config->netdev))
		fail("--netdev: there is no interface '%s'", name ? name : "lo");
	memcpy(config->mac, default_mac, sizeof(config->mac));
	if (!name)
		config->address.s_addr = htonl(INADDR_LOOPBACK);
	read_addresses(config);
	if (!config->address.s_addr)
		fail("--netdev: %s has no IPv4 address", name);
	if (host_is_on_loopback(config))
		note_ipv4(config, (struct in_addr){ htonl(INADDR_LOOPBACK + 1) });
	if (config->ports > 1 && IN6_IS_ADDR_UNSPECIFIED(&config->second_port_gid))
		fail("--ports=2 needs a second IPv4 address on %s", name);
	read_mtu(config);
	derive_gids(config);
}
