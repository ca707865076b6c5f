// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Makes this process's node, and finds the others. */
#include "node.h"

#include <string.h>

#include "fabric.h"
#include "sim/host/os/config.h"
#include "sim/host/os/libc.h"
#include "sim/host/os/log.h"
#include "sim/host/os/memory.h"

static struct {
	unsigned int number;
	unsigned int last_number;
	int folder;
	struct node_file *_Atomic file;
	struct node_link links[NODE_COUNT];
} self;

unsigned int node_number(void)
{
	return self.number;
}

struct node_file *node_own_file(void)
{
	return self.file;
}

struct node_link *node_link(unsigned int number)
{
	return &self.links[number];
}

struct node_name {
	char text[sizeof(FABRIC_NODE_PREFIX "255")];
};

static struct node_name name_of(uint8_t number)
{
	struct node_name name;

	snprintf(name.text, sizeof(name.text), FABRIC_NODE_PREFIX "%u", number);
	return name;
}

static int open_node(unsigned int number, int flags)
{
	return libc()->openat(self.folder, name_of(number).text,
			      flags | O_RDWR | O_NOFOLLOW | O_CLOEXEC, S_IRUSR | S_IWUSR);
}

/* A full disk must fail here, and not as SIGBUS in a ring. */
static int reserve(int fd, off_t offset, off_t bytes)
{
	return fallocate(fd, 0, offset, bytes) && errno != EOPNOTSUPP ? errno : 0;
}

static off_t our_channel_offset(void)
{
	return offsetof(struct node_file, from) + self.number * sizeof(struct node_channel);
}

static void announce(struct node_link *link, int fd)
{
	link->fd = fd;
	link->connected = true;
	link->header->senders[self.number / 64] |= 1ULL << self.number % 64;
}

/* A process that comes back keeps its number if it can, so that a seeded run repeats. */
static int create_node(void)
{
	int cursor = libc()->openat(self.folder, FABRIC_CURSOR,
				    O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, S_IRUSR | S_IWUSR);
	int fd = -1, error = EEXIST;
	uint8_t number = 0;

	if (cursor < 0)
		return -errno;
	if (self.last_number || libc()->pread(cursor, &number, 1, 0) != 1)
		number = self.last_number - 1;
	for (unsigned int tried = 0; error == EEXIST && tried < NODE_COUNT; tried++) {
		if (!++number)
			continue;
		fd = open_node(number, O_CREAT | O_EXCL);
		error = fd < 0 ? errno : 0;
	}
	if (!error && number != self.last_number && libc()->pwrite(cursor, &number, 1, 0) != 1) {
		error = errno;
		libc()->close(fd);
	}
	libc()->close(cursor);
	if (error)
		return error == EEXIST ? -EUSERS : -error;
	self.number = number;
	return fd;
}

static int map_own_file(int fd)
{
	struct node_link *link = &self.links[self.number];
	struct node_file *file;
	int error;

	if (fabric_claim_node(fd) || ftruncate(fd, sizeof(*file)))
		return errno;
	error = reserve(fd, 0, sizeof(file->header));
	if (!error)
		error = reserve(fd, our_channel_offset(), sizeof(file->from[0]));
	if (error)
		return error;
	file = memory_share(self.file, sizeof(*file), fd, 0);
	if (!file)
		return errno;
	self.file = file;
	link->header = &file->header;
	link->channel = &file->from[self.number];
	link->header->host = host_network();
	link->header->frame_receivers_changed = true;
	announce(link, fd);
	return 0;
}

int node_join(void)
{
	const char *path = host_config()->fabric, *why = NULL;
	int locked = fabric_lock(path, false, &why), fd = -1, error;

	if (locked < 0) {
		error = errno;
		goto report;
	}
	fabric_sweep(locked);
	self.folder = libc()->openat(locked, ".", O_PATH | O_CLOEXEC);
	fd = self.folder < 0 ? -errno : create_node();
	error = fd < 0 ? -fd : map_own_file(fd);
	fabric_unlock(locked);
	if (!error)
		return 0;

	if (fd >= 0)
		libc()->close(fd);
	if (self.folder >= 0)
		libc()->close(self.folder);
	self.number = 0;
	why = error == EUSERS ? "255 processes are on it already" : strerror(error);
report:
	log_line("cannot join the fabric %s: %s", path, why);
	return error;
}

static void disconnect(struct node_link *link)
{
	if (link->connected)
		libc()->close(link->fd);
	link->connected = false;
}

static void unmap(struct node_link *link)
{
	if (link->header)
		memory_unmap(link->header, sizeof(*link->header));
	if (link->channel)
		memory_unmap(link->channel, sizeof(*link->channel));
}

void node_leave(void)
{
	/* While we hold the file, nobody else removes or reuses its name. */
	unlinkat(self.folder, name_of(self.number).text, 0);
	for (unsigned int number = 1; number < NODE_COUNT; number++) {
		disconnect(&self.links[number]);
		if (number != self.number)
			unmap(&self.links[number]);
	}
	memset(self.links, 0, sizeof(self.links));
	memory_map(self.file, sizeof(*self.file), PROT_READ | PROT_WRITE,
		   MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE, -1, 0);
	libc()->close(self.folder);
	self.last_number = self.number;
	self.number = 0;
}

void node_after_fork(void)
{
	if (self.number)
		libc()->close(self.folder);
	for (unsigned int number = 1; self.number && number < NODE_COUNT; number++)
		disconnect(&self.links[number]);
	memset(&self, 0, sizeof(self));
}

bool node_is_alive(unsigned int number)
{
	struct node_link *link = &self.links[number];

	if (link->connected && number != self.number && !fabric_node_is_alive(link->fd))
		disconnect(link);
	return link->connected;
}

/* A link's mappings are replaced in place, since nothing is unmapped under the model's lock. */
static int map_peer(struct node_link *link, int fd)
{
	void *header, *channel;
	struct stat status;
	int error;

	/* It has died, or is still being made. */
	if (!fabric_node_is_alive(fd) || libc()->fstat(fd, &status) ||
	    status.st_size != sizeof(struct node_file))
		return ENOENT;
	error = reserve(fd, our_channel_offset(), sizeof(*link->channel));
	if (error)
		return error;
	header = memory_share(link->header, sizeof(*link->header), fd, 0);
	if (!header)
		return errno;
	link->header = header;
	channel = memory_share(link->channel, sizeof(*link->channel), fd, our_channel_offset());
	if (!channel)
		return errno;
	link->channel = channel;
	return 0;
}

bool node_connect(unsigned int number)
{
	struct node_link *link = &self.links[number];
	int fd, error;

	if (!number || node_is_alive(number))
		return false;
	fd = open_node(number, 0);
	error = fd < 0 ? errno : map_peer(link, fd);
	if (!error)
		announce(link, fd);
	else if (fd >= 0)
		libc()->close(fd);
	if (error && error != ENOENT)
		log_failure(error, "cannot reach a peer, which will seem dead");
	return !error;
}
