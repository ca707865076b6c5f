// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Copies one status page out of a process, and trusts none of it. The page is read and not mapped,
 * since its owner could cut a mapping short under us.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tools/mana-top/top.h"

#define ATTEMPTS 10
#define PAUSE_US 1000

static bool links_to_page(int folder, const char *name)
{
	static const char wanted[] = "/memfd:" STATUS_MEMFD_NAME " (deleted)";
	char target[sizeof(wanted)] = "";

	return readlinkat(folder, name, target, sizeof(target)) > 0 &&
	       !memcmp(target, wanted, sizeof(wanted));
}

/*
 * The process may give the descriptor's number to another file at any time, and merely opening a
 * device or a FIFO has effects. So hold on to the file without opening it, and look again.
 */
static int open_page(int fds, const char *name)
{
	int held = links_to_page(fds, name) ? openat(fds, name, O_PATH) : -1, fd = -1;
	struct stat status;
	char path[32];

	if (held < 0)
		return -1;
	snprintf(path, sizeof(path), "/proc/self/fd/%d", held);
	if (links_to_page(AT_FDCWD, path) && !fstat(held, &status) && S_ISREG(status.st_mode))
		fd = open(path, O_RDONLY | O_NONBLOCK);
	close(held);
	return fd;
}

static bool copy_qps(struct page *page, int fd)
{
	uint32_t count = page->header.qp_count;
	ssize_t bytes = count * sizeof(*page->qps);

	if (count > STATUS_MAX_QPS)
		return false;
	page->qps = must(realloc(page->qps, bytes + 1));
	if (pread(fd, page->qps, bytes, status_qp_offset(0)) != bytes)
		return false;
	for (uint32_t i = 0; i < count; i++)
		if (!qp_type_name(page->qps[i].type) || !qp_state_name(page->qps[i].state))
			return false;
	return true;
}

static int copy_page(struct page *page, int fd)
{
	struct status_header *header = &page->header;
	ssize_t bytes = pread(fd, header, sizeof(*header), 0);

	if (!bytes)
		return PAGE_EMPTY;
	if (header->magic != STATUS_MAGIC)
		return PAGE_DAMAGED;
	if (header->version != STATUS_VERSION)
		return PAGE_OF_ANOTHER_VERSION;
	if (bytes != sizeof(*header) || !memchr(header->device, 0, sizeof(header->device)) ||
	    !memchr(header->sysfs_path, 0, sizeof(header->sysfs_path)) || !copy_qps(page, fd))
		return PAGE_DAMAGED;
	make_printable(header->device);
	return PAGE_GOOD;
}

static bool was_being_rewritten(const struct page *page, int fd)
{
	uint32_t sequence = page->header.sequence;

	if (pread(fd, &sequence, sizeof(sequence), offsetof(struct status_header, sequence)) < 0)
		return false;
	return sequence % 2 || sequence != page->header.sequence;
}

bool page_read(struct page *page, int fds, const char *name, pid_t pid)
{
	int fd = open_page(fds, name);

	if (fd < 0)
		return false;
	*page = (struct page){ 0 };
	/* A process may have been stopped in mid-refresh. Its old and new entries will have to do.
	 */
	for (int attempt = 1;; attempt++) {
		page->condition = copy_page(page, fd);
		if (attempt == ATTEMPTS || !was_being_rewritten(page, fd))
			break;
		usleep(PAUSE_US);
	}
	close(fd);

	if (page->header.magic == STATUS_MAGIC && page->header.pid != (uint32_t)pid) {
		free(page->qps);
		return false;
	}
	/* Nothing more is taken from a page that is not good. */
	if (page->condition != PAGE_GOOD)
		page->header = (struct status_header){ .version = page->header.version };
	return true;
}
