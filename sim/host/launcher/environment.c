// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Puts COMMAND on the model: the preload, our provider, and the libibverbs that it was built for.
 * Ours are found from where mana-sim itself is, so a build folder and any prefix work alike.
 */
#include <errno.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "launcher.h"
#include "tools/mana-env/mana_env.h"

#define PRELOAD "libmana-sim-host.so"
#define PROVIDER "libmana.so.1"
#define PLUG_IN "libmana-rdmav" VERBS_PRIVATE_ABI ".so"

static const char *own_folder(void)
{
	static char path[PATH_MAX];

	if (!*path) {
		if (!realpath("/proc/self/exe", path))
			fail("cannot tell where mana-sim is: %s", strerror(errno));
		*strrchr(path, '/') = '\0';
	}
	return path;
}

/* Returns the first of the folders, relative to our own, that has @name; or NULL. */
static const char *find_folder(const char *const *folders, const char *name)
{
	char path[PATH_MAX];

	for (; *folders; folders++)
		if (realpath(text("%s/%s", own_folder(), *folders), path) &&
		    !access(text("%s/%s", path, name), F_OK))
			return text("%s", path);
	return NULL;
}

/* The model's own libraries lie apart, since one has the same name as the provider that ships. */
static const char *find_library(bool of_model, const char *name, const char *advice)
{
	static const char *const model[] = { BIN_TO_LIB "/mana-sim", "../lib/mana-sim", NULL };
	static const char *const shipped[] = { BIN_TO_LIB "/libmana", BIN_TO_LIB, "../lib", NULL };
	const char *folder = find_folder(of_model ? model : shipped, name);

	if (!folder)
		fail("cannot find %s in %s/" BIN_TO_LIB "%s", name, own_folder(), advice);
	return folder;
}

static void put_first(const char *variable, const char *item, char separator)
{
	const char *old = getenv(variable);

	setenv(variable, old && *old ? text("%s%c%s", item, separator, old) : item, 1);
}

static void put_last(const char *variable, const char *item)
{
	const char *old = getenv(variable);

	setenv(variable, old && *old ? text("%s:%s", old, item) : item, 1);
}

/*
 * Programs find these libraries through links in the run's folder. Putting their real folders on
 * the path would also swap every other library that happens to lie beside them.
 */
static const char *offer(const char *folder, const char *path)
{
	const char *link = text("%s/%s", folder, basename(path));

	make_parents(link);
	if (symlink(path, link) && errno != EEXIST)
		fail("%s: %s", link, strerror(errno));
	return link;
}

static void offer_rdma_core(const char *folder)
{
	glob_t found;

	if (glob(FOREIGN_VERBS_DIR "/lib{ibverbs,rdmacm,ibumad,ibmad,mana,efa,hns,ionic,mlx4,mlx5,"
				   "nl-3,nl-route-3}.so.*",
		 GLOB_BRACE, NULL, &found))
		fail("built for the libibverbs in " FOREIGN_VERBS_DIR ", which has gone");
	for (size_t i = 0; i < found.gl_pathc; i++)
		offer(folder, found.gl_pathv[i]);
	globfree(&found);
}

/* This one tool calls private functions, so it works with no libibverbs but its own. */
static void offer_devinfo(const char *folder)
{
	static const char path[] = FOREIGN_VERBS_DIR "/../bin/ibv_devinfo";

	if (access(path, X_OK) || !getenv("PATH"))
		return;
	offer(folder, path);
	put_first("PATH", folder, ':');
}

/* The loader's lists cannot quote their separators, so such a path goes by its link. */
static const char *listable(const char *folder, const char *path)
{
	return strpbrk(path, " :;") ? offer(folder, path) : path;
}

static void choose_our_provider(const char *links, bool with_seam)
{
	const char *folder =
		find_library(with_seam, PLUG_IN, "; --provider=system does without it");
	const char *plug_in = listable(links, text("%s/" PLUG_IN, folder));

	/* libibverbs adds the suffix. A provider that the user has named still comes first. */
	put_last("RDMAV_DRIVERS", text("%.*s", (int)(strrchr(plug_in, '-') - plug_in), plug_in));
	offer(links, text("%s/" PROVIDER, folder));
}

static void help_debugging_tools(void)
{
	/* gcc's runtime wants to be the first library, but does not mind coming after ours. */
	put_first("ASAN_OPTIONS", "verify_asan_link_order=0", ':');
	if (!*SANITIZER_RUNTIME)
		return;
	/* Our libraries are instrumented, and the program may not be. */
	put_first("LD_PRELOAD", SANITIZER_RUNTIME, ':');
}

void environment_set(const struct options *options)
{
	const char *links = text("%s/lib", options->config.run);

	setenv(HOST_RUN_VARIABLE, options->config.run, 1);
	put_last("LD_PRELOAD",
		 listable(links, text("%s/" PRELOAD, find_library(true, PRELOAD, ""))));
	if (!options->system_provider)
		choose_our_provider(links, options->config.doorbell != HOST_DOORBELL_TRAP);
	if (*FOREIGN_VERBS_DIR) {
		offer_rdma_core(links);
		offer_devinfo(text("%s/bin", options->config.run));
	}
	if (!access(links, F_OK))
		put_first("LD_LIBRARY_PATH", links, ':');
	/* A trapped store is decoded from registers, which valgrind keeps exact only if asked. */
	if (options->system_provider || options->config.doorbell == HOST_DOORBELL_TRAP)
		put_first(
			"VALGRIND_OPTS",
			"--px-default=allregs-at-mem-access --px-file-backed=allregs-at-mem-access",
			' ');
	help_debugging_tools();
	/* Without shared memory, so that the model carries the traffic between ranks. */
	mpi_settings_supply(false, NULL);
}
