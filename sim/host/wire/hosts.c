// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Finds who has an address, by reading what each run has left in its folder. */
#include "hosts.h"

#include <arpa/inet.h>
#include <stdatomic.h>
#include <string.h>

#include "fabric.h"
#include "sim/host/os/libc.h"
#include "sim/host/os/log.h"

#define IPV4_OFFSET 12

struct host_addresses host_addresses_of(const struct host_config *config)
{
	struct host_addresses host = { .on_loopback = host_is_on_loopback(config) };

	_Static_assert(HOST_GIDS_IN_USE < HOST_MAX_ADDRESSES, "every GID fits");
	memcpy(host.ip, config->gid, sizeof(config->gid));
	host.ip[HOST_GIDS_IN_USE] = config->second_port_gid;
	memcpy(host.mac, config->mac, sizeof(host.mac));
	return host;
}

bool host_has_address(const struct host_addresses *host, const void *ip)
{
	static const uint8_t ipv4_loopback_net[] = { [10] = 0xff, 0xff, IN_LOOPBACKNET };

	if (host->on_loopback && !memcmp(ip, ipv4_loopback_net, sizeof(ipv4_loopback_net)))
		return true;
	for (int i = 0; i < HOST_MAX_ADDRESSES; i++)
		if (!memcmp(ip, &host->ip[i], sizeof(host->ip[i])))
			return !IN6_IS_ADDR_UNSPECIFIED(&host->ip[i]);
	return false;
}

struct search {
	const void *ip;
	bool on_loopback;
	host_visitor *visit;
	void *context;
};

static bool visit_if_it_has_address(int run_folder, void *context)
{
	int fd = libc()->openat(run_folder, HOST_ADDRESSES_FILE, O_RDONLY | O_CLOEXEC);
	const struct search *search = context;
	struct host_addresses host;
	ssize_t bytes;

	if (fd < 0)
		return false;
	bytes = libc()->read(fd, &host, sizeof(host));
	libc()->close(fd);
	return bytes == sizeof(host) && host.on_loopback == search->on_loopback &&
	       host_has_address(&host, search->ip) &&
	       search->visit(run_folder, &host, search->context);
}

bool hosts_visit(const struct host_config *config, const void *ip, host_visitor *visit,
		 void *context)
{
	struct search search = { ip, host_is_on_loopback(config), visit, context };

	return fabric_visit_runs(config->fabric, visit_if_it_has_address, &search);
}

static bool copy_mac(int run_folder, const struct host_addresses *host, void *mac)
{
	memcpy(mac, host->mac, sizeof(host->mac));
	return true;
}

bool hosts_resolve(const struct host_config *config, const void *ip, uint8_t mac[6])
{
	struct host_addresses own = host_addresses_of(config);

	if (!host_has_address(&own, ip))
		return !own.on_loopback && hosts_visit(config, ip, copy_mac, mac);
	memcpy(mac, own.mac, sizeof(own.mac));
	return true;
}

/* A program that retries should not fill the screen. */
static bool is_repeat(const struct in6_addr *address)
{
	static _Atomic uint64_t last_halves[2];
	uint64_t halves[2];
	bool repeat = true;

	memcpy(halves, address, sizeof(halves));
	for (int i = 0; i < 2; i++)
		repeat &= atomic_exchange(&last_halves[i], halves[i]) == halves[i];
	return repeat;
}

void hosts_explain_absence(const struct host_config *config, const void *ip)
{
	char text[INET6_ADDRSTRLEN];
	struct in6_addr address;

	memcpy(&address, ip, sizeof(address));
	if (is_repeat(&address))
		return;
	if (IN6_IS_ADDR_V4MAPPED(&address))
		inet_ntop(AF_INET, address.s6_addr + IPV4_OFFSET, text, sizeof(text));
	else
		inet_ntop(AF_INET6, &address, text, sizeof(text));
	if (host_is_on_loopback(config))
		log_line("cannot reach %s from the loopback; use 127.0.0.1, or give each run "
			 "--netdev and the same --fabric",
			 text);
	else
		log_line("nobody on the fabric has the address %s; its host needs a run with "
			 "--netdev and --fabric=%s",
			 text, config->fabric);
}
