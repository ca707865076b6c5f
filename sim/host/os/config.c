// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Loads the configuration that mana-sim left in the run's folder. */
#include "config.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "libc.h"

static struct host_config config;
static _Atomic bool loaded;

static void load(void)
{
	const char *run = getenv(HOST_RUN_VARIABLE);
	char path[PATH_MAX];
	int fd;

	if (!run || snprintf(path, sizeof(path), "%s/config", run) >= (int)sizeof(path))
		return;
	fd = libc()->open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return;
	loaded = libc()->read(fd, &config, sizeof(config)) == sizeof(config) &&
		 host_network_map(run);
	libc()->close(fd);
}

const struct host_config *host_config(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	if (!loaded)
		pthread_once(&once, load);
	return loaded ? &config : NULL;
}
