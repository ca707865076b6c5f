// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Makes plain mpirun use the adapter, by supplying our settings for UCX and Open MPI wherever the
 * user has none. What we put in the environment would outrank their files, so we look in those.
 */
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ucx.h"

struct setting {
	char name[128];
	char value[128];
};

static FILE *open_in(const char *folder, const char *name)
{
	char path[PATH_MAX];

	if (!folder || snprintf(path, sizeof(path), "%s/%s", folder, name) >= (int)sizeof(path))
		return NULL;
	return fopen(path, "re");
}

/* Both programs write "name = value". */
static bool next_setting(FILE *file, struct setting *setting)
{
	char line[1024];

	while (fgets(line, sizeof(line), file))
		if (sscanf(line, " %127[^#= \t] = %127s", setting->name, setting->value) == 2)
			return true;
	return false;
}

/* With a null @name, whether the file is there at all. */
static bool file_sets(const char *folder, const char *file_name, const char *name)
{
	FILE *file = open_in(folder, file_name);
	struct setting setting;
	bool found = !name;

	if (!file)
		return false;
	while (!found && next_setting(file, &setting))
		found = !strcmp(setting.name, name);
	fclose(file);
	return found;
}

/* The file in /etc comes with UCX, so it is the user's own only once it chooses transports. */
static void supply_ucx_conf(const char *data_dir)
{
	char folder[PATH_MAX];

	if (file_sets(getenv("HOME"), "ucx.conf", NULL) || file_sets(".", "ucx.conf", NULL) ||
	    file_sets("/etc/ucx", "ucx.conf", "UCX_TLS"))
		return;
	if (snprintf(folder, sizeof(folder), "%s/model", data_dir) < (int)sizeof(folder))
		setenv("UCX_CONFIG_DIR", folder, 0);
}

static void supply_mca_params(const char *data_dir)
{
	FILE *ours = open_in(data_dir, "mca-params.conf");
	struct setting setting;
	char variable[sizeof("OMPI_MCA_") + sizeof(setting.name)];

	if (!ours)
		return;
	while (next_setting(ours, &setting)) {
		snprintf(variable, sizeof(variable), "OMPI_MCA_%s", setting.name);
		if (!file_sets(getenv("HOME"), ".openmpi/mca-params.conf", setting.name))
			setenv(variable, setting.value, 0);
	}
	fclose(ours);
}

void ucx_set_environment(const char *data_dir)
{
	supply_ucx_conf(data_dir);
	supply_mca_params(data_dir);
}
