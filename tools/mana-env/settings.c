// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What MPI, UCX and libfabric need on MANA, and how it reaches the ranks of other hosts. */
#include <err.h>
#include <stdlib.h>
#include <string.h>

#include "tools/mana-env/mana_env.h"

#define MPICH_PREFIX "MPIR_CVAR_"

struct setting {
	const char *name;
	const char *value;
	const char *without_shared_memory; /* The value then, if it differs. */
	const char *synonym;		   /* Another name under which the user may have set it. */
};

static const struct setting settings[] = {
	/* UD, which is slow software, only sets up the connections. */
	{ "UCX_TLS", "rc,sm,self", .without_shared_memory = "rc,self" },
	/* From UCX 1.16 the default fence is a READ with a key that only mlx5 adapters have. */
	{ "UCX_FENCE_MODE", .value = "weak" },
	/* An older UCX would warn, in every process, that it does not know that variable. */
	{ "UCX_WARN_UNUSED_ENV_VARS", .value = "n" },

	/* ofi_rxd carries data over UD, and MPICH would rank sockets above verbs. */
	{ "FI_PROVIDER", .value = "^ofi_rxd,sockets" },
	/* libfabric moves a message with one READ, and Open MPI aborts above max_msg_sz. */
	{ "MANA_LIBFABRIC_MAX_MESSAGE", .value = "1G" },
	/* Once MPICH 5 has split a message into READs, a fence no longer waits for MPI_Get. */
	{ MPICH_PREFIX "CH4_OFI_RNDV_PROTOCOL", .value = "pipeline" },

	/* Debian excludes UCX. We exclude nothing: to name UCX would stop an MPI that lacks it. */
	{ OPEN_MPI_PREFIX "pml", .value = "^none" },
	{ OPEN_MPI_PREFIX "osc", .value = "^none" },
	/* Open MPI otherwise prefers UCX only on Mellanox adapters. */
	{ OPEN_MPI_PREFIX "pml_ucx_tls", "any", .synonym = OPEN_MPI_PREFIX "opal_common_ucx_tls" },
	{ OPEN_MPI_PREFIX "pml_ucx_devices", "any",
	  .synonym = OPEN_MPI_PREFIX "opal_common_ucx_devices" },
	/* Above the 101 of Open MPI 4's osc/rdma, which has no way to use RC on MANA. */
	{ OPEN_MPI_PREFIX "osc_ucx_priority", .value = "110" },
	{ NULL },
};

/* The lists of variables that mpirun forwards: Open MPI 4's two, and Open MPI 5's. */
#define ENV_LIST OPEN_MPI_PREFIX "mca_base_env_list"
#define X_LIST ENV_LIST "_internal"
#define PMIX_LIST "PMIX_MCA_pmdl_ompi_include_envars"

static void set(const char *name, const char *value, FILE *script)
{
	if (setenv(name, value, 1))
		err(MANA_ENV_FAILURE, "cannot set %s", name);
	if (!script)
		return;
	fprintf(script, "export %s='", name);
	for (; *value; value++)
		fprintf(script, *value == '\'' ? "%c\\''" : "%c", *value);
	fputs("'\n", script);
}

/* The value in force, or NULL. Free it. */
static char *user_value(const char *name)
{
	char *copy = NULL;

	if (!getenv(name))
		return user_file_value(name);
	list_add(&copy, getenv(name), ',');
	return copy;
}

static bool user_chose_otherwise(const char *name, const char *ours)
{
	char *theirs = user_value(name);
	bool differs = theirs && strcmp(theirs, ours);

	free(theirs);
	return differs;
}

/*
 * MPICH and Slurm forward the whole environment, but Open MPI only its own variables and those on a
 * list. The list has names and not values, so that a variable which the user changes later is the
 * same on every host.
 */
static void forward(const char *name, char *list, char separator, FILE *script)
{
	for (const struct setting *setting = settings; setting->name; setting++)
		if (getenv(setting->name) && !strstr(setting->name, OPEN_MPI_PREFIX) &&
		    !strstr(setting->name, MPICH_PREFIX))
			list_add(&list, setting->name, separator);
	if (list)
		set(name, list, script);
	free(list);
}

/*
 * Open MPI 4 refuses a job that has both mca_base_env_list and -x. So we add to that list only if
 * the user has one, and otherwise to the list that holds the -x lines of its files.
 */
static void forward_in_open_mpi_4(FILE *script)
{
	char *list = user_value(ENV_LIST), *separator;

	if (!list) {
		forward(X_LIST, getenv(X_LIST) ? user_value(X_LIST) : user_file_exports(), ';',
			script);
		return;
	}
	separator = user_value(ENV_LIST "_delimiter");
	forward(ENV_LIST, list, separator && *separator ? *separator : ';', script);
	free(separator);
	/* The login may have set it before the user set theirs. */
	if (script && getenv(X_LIST))
		fputs("unset " X_LIST "\n", script);
	unsetenv(X_LIST);
}

static void forward_in_open_mpi_5(FILE *script)
{
	char *list = user_value(PMIX_LIST);

	/* That is its default. */
	if (!list)
		list_add(&list, "OMPI_*,OPAL_*", ',');
	forward(PMIX_LIST, list, ',', script);
}

void mpi_settings_supply(bool shared_memory, FILE *script)
{
	for (const struct setting *setting = settings; setting->name; setting++) {
		const char *value = setting->value;

		if (!shared_memory && setting->without_shared_memory)
			value = setting->without_shared_memory;
		if (!user_chose_otherwise(setting->name, value) &&
		    !(setting->synonym && user_chose_otherwise(setting->synonym, value)))
			set(setting->name, value, script);
	}
	forward_in_open_mpi_4(script);
	forward_in_open_mpi_5(script);
}
