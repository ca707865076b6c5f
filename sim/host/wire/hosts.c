// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Finds who has an address, by reading what each run has left in its folder. */
#include "hosts.h"

#include <arpa/inet.h>
#include <dirent.h>
#include <stdatomic.h>
#include <string.h>

#include "fabric.h"
#include "sim/host/os/libc.h"
#include "sim/host/os/log.h"

#define IPV4_OFFSET 12

static bool is_on_loopback_net(const struct host_network *host, const void *ip)
{
	static const uint8_t ipv4_loopback_net[] = { [10] = 0xff, 0xff, IN_LOOPBACKNET };

	return host_address_is_loopback(host->name) &&
	       !memcmp(ip, ipv4_loopback_net, sizeof(ipv4_loopback_net));
}

bool host_answers_to(const struct host_network *host, const void *ip)
{
	const struct host_port *port;

	return is_on_loopback_net(host, ip) || ((port = host_port_with(host, ip)) && port->up);
}

struct search {
	const void *ip;
	host_visitor *visit;
	void *context;
};

static bool is_wanted(const struct host_network *host, const void *ip)
{
	if (!ip)
		return host->name.s_addr == host_config()->address.s_addr;
	return host_address_is_loopback(host->name) == host_is_on_loopback(host_config()) &&
	       (is_on_loopback_net(host, ip) || host_port_with(host, ip));
}

static bool visit_if_wanted(int run_folder, void *context)
{
	int fd = libc()->openat(run_folder, HOST_NETWORK_FILE, O_RDONLY | O_CLOEXEC);
	const struct search *search = context;
	const struct host_network *host;
	struct host_network_file file;
	ssize_t bytes;

	if (fd < 0)
		return false;
	bytes = libc()->read(fd, &file, sizeof(file));
	libc()->close(fd);
	if (bytes != sizeof(file))
		return false;
	host = &file.copies[file.version & 1];
	return is_wanted(host, search->ip) && search->visit(run_folder, host, search->context);
}

bool hosts_visit(const void *ip, host_visitor *visit, void *context)
{
	struct search search = { ip, visit, context };

	return fabric_visit_runs(host_config()->fabric, visit_if_wanted, &search);
}

struct file_search {
	const char *prefix;
	void (*visit)(int fd, void *context);
	void *context;
};

static bool visit_files(int run_folder, const struct host_network *host, void *context)
{
	int folder = libc()->openat(run_folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *list = folder < 0 ? NULL : fdopendir(folder);
	const struct file_search *search = context;
	const struct dirent *entry;

	while (list && (entry = readdir(list))) {
		int fd;

		if (strncmp(entry->d_name, search->prefix, strlen(search->prefix)))
			continue;
		fd = libc()->openat(folder, entry->d_name, O_RDONLY | O_CLOEXEC);
		if (fd < 0)
			continue;
		search->visit(fd, search->context);
		libc()->close(fd);
	}
	if (list)
		closedir(list);
	else if (folder >= 0)
		libc()->close(folder);
	return false;
}

void hosts_visit_own_files(const char *prefix, void (*visit)(int fd, void *context), void *context)
{
	hosts_visit(NULL, visit_files, &(struct file_search){ prefix, visit, context });
}

struct neighbour {
	const void *ip;
	bool up;
	uint8_t mac[6];
};

static bool describe_neighbour(int run_folder, const struct host_network *host, void *context)
{
	struct neighbour *neighbour = context;
	const struct host_port *port = host_port_with(host, neighbour->ip) ?: host->ports;

	neighbour->up = host_answers_to(host, neighbour->ip);
	memcpy(neighbour->mac, port->mac, sizeof(port->mac));
	return true;
}

static bool find_neighbour(struct neighbour *neighbour)
{
	struct host_network own = host_network();

	if (is_wanted(&own, neighbour->ip))
		return describe_neighbour(-1, &own, neighbour);
	return !host_is_on_loopback(host_config()) &&
	       hosts_visit(neighbour->ip, describe_neighbour, neighbour);
}

bool hosts_link_is_down(const void *ip)
{
	struct neighbour neighbour = { .ip = ip };

	return find_neighbour(&neighbour) && !neighbour.up;
}

bool hosts_resolve(const void *from, const void *ip, uint8_t mac[6])
{
	struct neighbour neighbour = { .ip = ip };

	if (!find_neighbour(&neighbour) || !neighbour.up || hosts_link_is_down(from))
		return false;
	memcpy(mac, neighbour.mac, sizeof(neighbour.mac));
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

void hosts_explain_absence(const void *from, const void *ip)
{
	const struct host_config *config = host_config();
	char text[INET6_ADDRSTRLEN];
	struct in6_addr address;

	memcpy(&address, ip, sizeof(address));
	if (is_repeat(&address))
		return;
	if (IN6_IS_ADDR_V4MAPPED(&address))
		inet_ntop(AF_INET, address.s6_addr + IPV4_OFFSET, text, sizeof(text));
	else
		inet_ntop(AF_INET6, &address, text, sizeof(text));
	if (hosts_link_is_down(from) || hosts_link_is_down(ip))
		log_line("cannot reach %s: the port at one end is down", text);
	else if (host_is_on_loopback(config))
		log_line("cannot reach %s from the loopback; use 127.0.0.1, or give each run "
			 "--netdev and the same --fabric",
			 text);
	else
		log_line("nobody on the fabric has the address %s; its host needs a run with "
			 "--netdev and --fabric=%s",
			 text, config->fabric);
}
