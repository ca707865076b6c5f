// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Counts a folder's entries. */
#include "tests/support/folder.h"

#include <dirent.h>

#include "tests/support/support.h"

unsigned int count_entries(const char *path)
{
	DIR *folder = opendir(path);
	unsigned int count = 0;

	require(folder);
	while (readdir(folder))
		count++;
	closedir(folder);
	return count;
}
