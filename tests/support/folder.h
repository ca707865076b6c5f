// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Counts a folder's entries, such as the descriptors or threads in /proc/self. */
#ifndef TESTS_SUPPORT_FOLDER_H
#define TESTS_SUPPORT_FOLDER_H

unsigned int count_entries(const char *path);

#endif
