// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Tells a run's processes how the ports stand, and which async events a change has raised. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <infiniband/verbs.h>
#include <linux/futex.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "launcher.h"
#include "sim/host/wire/fabric.h"
#include "sim/host/wire/node.h"

static struct host_network_file *file;

void ports_create(const struct host_config *config, const struct host_network *network)
{
	const char *path = text("%s/" HOST_NETWORK_FILE, config->run);
	int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR);

	if (fd < 0 || (errno = posix_fallocate(fd, 0, sizeof(*file))))
		fail("%s: %s", path, strerror(errno));
	file = mmap(NULL, sizeof(*file), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (file == MAP_FAILED)
		fail("%s: %s", path, strerror(errno));
	close(fd);
	memcpy(file->copies, network, sizeof(*network));
}

static void raise_event(unsigned int port, enum ibv_event_type type)
{
	file->events[file->event_count % HOST_EVENTS_KEPT] = (struct host_port_event){ port, type };
	file->event_count++;
}

static void raise_events(const struct host_config *config, unsigned int number,
			 const struct host_port *old, const struct host_port *new)
{
	if (old->up != new->up && config->kernel != HOST_KERNEL_6_12)
		raise_event(number, new->up ? IBV_EVENT_PORT_ACTIVE : IBV_EVENT_PORT_ERR);
	for (int i = 0; i < HOST_GID_TABLE; i++)
		if (old->gids[i].ifindex != new->gids[i].ifindex ||
		    !IN6_ARE_ADDR_EQUAL(&old->gids[i].address, &new->gids[i].address))
			raise_event(number, IBV_EVENT_GID_CHANGE);
}

static void wake_node(int fd)
{
	struct node_header *header = mmap(NULL, sizeof(*header), PROT_READ, MAP_SHARED, fd, 0);

	if (header == MAP_FAILED)
		return;
	syscall(SYS_futex, &header->sleep, FUTEX_WAKE, 1);
	munmap(header, sizeof(*header));
}

/* An adapter's thread looks for changes whenever it wakes, so a missed call only delays it. */
static void wake_adapters(const char *fabric)
{
	DIR *folder = opendir(fabric);

	if (!folder)
		return;
	for (const struct dirent *entry; (entry = readdir(folder));) {
		int fd = -1;

		if (!strncmp(entry->d_name, FABRIC_NODE_PREFIX, strlen(FABRIC_NODE_PREFIX)))
			fd = openat(dirfd(folder), entry->d_name, O_RDONLY | O_CLOEXEC);
		if (fd >= 0) {
			wake_node(fd);
			close(fd);
		}
	}
	closedir(folder);
}

void ports_publish(const struct host_config *config, const struct host_network *network)
{
	const struct host_network *old = &file->copies[file->version & 1];

	if (!memcmp(old, network, sizeof(*old)))
		return;
	/* Whoever hears of an event must find the change already made. */
	sysfs_update_ports(config, network);
	memcpy(&file->copies[!(file->version & 1)], network, sizeof(*network));
	file->version++;
	for (unsigned int i = 0; i < config->ports; i++)
		raise_events(config, i + 1, &old->ports[i], &network->ports[i]);
	wake_adapters(config->fabric);
}
