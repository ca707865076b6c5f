// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Takes its arguments in turn: "list" prints the names of the devices on one line, and anything
 * else is a library to load.
 */
#include <dlfcn.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <infiniband/verbs.h>

static void list(void)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);

	if (!devices)
		err(EXIT_FAILURE, "ibv_get_device_list");
	printf("[");
	for (int i = 0; devices[i]; i++)
		printf("%s%s", i ? " " : "", ibv_get_device_name(devices[i]));
	printf("]\n");
	ibv_free_device_list(devices);
}

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		if (!strcmp(argv[i], "list"))
			list();
		else if (!dlopen(argv[i], RTLD_NOW))
			errx(EXIT_FAILURE, "%s", dlerror());
	}
	return 0;
}
