// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Memory and small files. */
#include <errno.h>
#include <error.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tools/mana-top/top.h"

void *must(void *allocated)
{
	if (!allocated) {
		error(0, ENOMEM, "cannot go on");
		exit(EXIT_FAILURE);
	}
	return allocated;
}

/* A list has room for a power of two. */
void *list_grow(void *items, size_t count, size_t item_bytes)
{
	if (!(count & (count - 1)))
		items = must(reallocarray(items, count ? 2 * count : 1, item_bytes));
	memset((char *)items + count * item_bytes, 0, item_bytes);
	return items;
}

/* A page names the folder of its port, so a "counter" may be a link or a FIFO of that process's. */
bool read_text(int folder, const char *name, char *text, size_t bytes)
{
	int fd = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
	ssize_t length = -1;
	struct stat status;

	if (fd < 0)
		return false;
	if (!fstat(fd, &status) && S_ISREG(status.st_mode))
		length = read(fd, text, bytes - 1);
	close(fd);
	if (length <= 0)
		return false;
	text[length - (text[length - 1] == '\n')] = '\0';
	return true;
}
