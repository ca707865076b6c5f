// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Reads the user's own files for UCX and Open MPI. Both rank the environment above their files, so
 * a variable that we set without looking there would silently undo the user's choice.
 */
#include <err.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "tools/mana-env/mana_env.h"

#define BLANKS " \t\r\n"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct search {
	const char *name;
	bool every_line; /* Make a list of the values, where otherwise the last one wins. */
	char *found;
};

static bool starts_with(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

static bool list_has(const char *list, const char *item, char separator)
{
	for (const char *end;; list = end + 1) {
		end = strchrnul(list, separator);
		if ((size_t)(end - list) == strlen(item) && starts_with(list, item))
			return true;
		if (!*end)
			return false;
	}
}

void list_add(char **list, const char *item, char separator)
{
	char *old = *list;

	if (old && list_has(old, item, separator))
		return;
	if (!old || !*old)
		*list = strdup(item);
	else if (asprintf(list, "%s%c%s", old, separator, item) < 0)
		*list = NULL;
	if (!*list)
		errx(MANA_ENV_FAILURE, "out of memory");
	free(old);
}

/* UCX takes "name = value" and "name: value". Open MPI also takes "--mca name value" and "-x". */
static void search_line(struct search *search, char *line)
{
	char *name, *value, *end;

	if (starts_with(line, BYTE_ORDER_MARK))
		line += strlen(BYTE_ORDER_MARK);
	name = strtok_r(line, BLANKS "=:", &value);
	if (name && (!strcmp(name, "--mca") || !strcmp(name, "-mca")))
		name = strtok_r(NULL, BLANKS, &value);
	if (!name || strcmp(name, search->name))
		return;

	value += strspn(value, BLANKS "=:");
	for (end = value + strlen(value); end > value && strchr(BLANKS, end[-1]); end--)
		end[-1] = '\0';
	if (!search->every_line) {
		free(search->found);
		search->found = NULL;
	}
	list_add(&search->found, value, ';');
}

static void search_file(struct search *search, const char *folder, const char *name)
{
	char path[PATH_MAX], *line = NULL;
	size_t room = 0;
	FILE *file;

	if (!folder || snprintf(path, sizeof(path), "%s/%s", folder, name) >= (int)sizeof(path))
		return;
	file = fopen(path, "re");
	if (!file)
		return;
	while (getline(&line, &room, file) > 0)
		search_line(search, line);
	free(line);
	fclose(file);
}

/* Open MPI's file in /etc is not the user's: it is where Debian turns UCX off. */
static void search_open_mpi(struct search *search)
{
	const char *named = getenv(OPEN_MPI_PREFIX "mca_base_param_files");
	char *paths, *rest;

	if (!named) {
		search_file(search, getenv("HOME"), ".openmpi/mca-params.conf");
		return;
	}
	paths = strdupa(named);
	for (char *path = strtok_r(paths, ",", &rest); path; path = strtok_r(NULL, ",", &rest))
		search_file(search, *path == '/' ? "" : ".", path);
}

static void search_ucx(struct search *search)
{
	search_file(search, "/etc/ucx", "ucx.conf");
	search_file(search, getenv("HOME"), "ucx.conf");
	search_file(search, getenv("UCX_CONFIG_DIR"), "ucx.conf");
	search_file(search, ".", "ucx.conf");
}

char *user_file_value(const char *variable)
{
	struct search search = { .name = variable };

	if (starts_with(variable, OPEN_MPI_PREFIX)) {
		search.name += strlen(OPEN_MPI_PREFIX);
		search_open_mpi(&search);
	} else if (starts_with(variable, "UCX_")) {
		search_ucx(&search);
	}
	return search.found;
}

char *user_file_exports(void)
{
	struct search search = { .name = "-x", .every_line = true };

	search_open_mpi(&search);
	return search.found;
}
