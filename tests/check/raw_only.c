// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A library to preload, under which libibverbs lists only the devices for raw packets. */
#include <dlfcn.h>

#include <infiniband/verbs.h>

struct ibv_device **ibv_get_device_list(int *count)
{
	__typeof__(ibv_get_device_list) *real = dlsym(RTLD_NEXT, "ibv_get_device_list");
	struct ibv_device **list = real(NULL);
	int kept = 0;

	for (struct ibv_device **device = list; device && *device; device++)
		if (!ibv_get_device_guid(*device))
			list[kept++] = *device;
	if (list)
		list[kept] = NULL;
	if (count)
		*count = kept;
	return list;
}
