// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Looks in sysfs for a MANA device that does RDMA. A login should not have to load libibverbs. */
#include <dirent.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "kernel-headers/mana_abi.h"
#include "tools/mana-env/mana_env.h"

#define DEVICES "/sys/class/infiniband"

struct attribute {
	char text[32];
};

/* One that cannot be read is empty. */
static struct attribute read_attribute(const char *device, const char *name)
{
	struct attribute attribute = { "" };
	char path[PATH_MAX];
	FILE *file;

	snprintf(path, sizeof(path), DEVICES "/%s/%s", device, name);
	file = fopen(path, "re");
	if (!file)
		return attribute;
	if (!fgets(attribute.text, sizeof(attribute.text), file))
		*attribute.text = '\0';
	fclose(file);
	return attribute;
}

static bool is_mana_rdma(const char *device)
{
	unsigned long vendor = strtoul(read_attribute(device, "device/vendor").text, NULL, 16);
	unsigned long id = strtoul(read_attribute(device, "device/device").text, NULL, 16);
	/* The kernel gives the device for raw packets a GUID of zero. */
	struct attribute guid = read_attribute(device, "node_guid");

	return vendor == MANA_PCI_VENDOR &&
	       (id == MANA_PCI_DEVICE || id == MANA_PCI_DEVICE_PF || id == MANA_PCI_DEVICE_PF2) &&
	       strpbrk(guid.text, "123456789abcdef");
}

bool have_mana_rdma_device(void)
{
	DIR *folder = opendir(DEVICES);
	struct dirent *entry;
	bool found = false;

	if (!folder)
		return false;
	while (!found && (entry = readdir(folder)))
		found = is_mana_rdma(entry->d_name);
	closedir(folder);
	return found;
}
