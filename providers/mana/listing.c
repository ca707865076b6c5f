// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Decides which devices libibverbs lists. Only a program that uses manadv can move a packet on the
 * raw device, yet it comes first both in the kernel's order and by its name on Azure. So beside an
 * RDMA device it is kept from the others, many of which take the first that they find.
 */
#include <dirent.h>
#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <string.h>

#include "base/config.h"
#include "base/util.h"
#include "mana.h"

#define SONAME "libmana.so.1"

enum kind {
	UNKNOWN,
	RAW,
	RDMA
};

/* The kernel gives a GUID only to a device that does RDMA. */
static enum kind kind_of(const char *name)
{
	char file[PATH_MAX], guid[32];

	snprintf(file, sizeof(file), "class/infiniband/%s/node_guid", name);
	if (ibv_read_sysfs_file(ibv_get_sysfs_path(), file, guid, sizeof(guid)) <= 0)
		return UNKNOWN;
	return strpbrk(guid, "123456789abcdef") ? RDMA : RAW;
}

static bool any_does_rdma(void)
{
	char path[PATH_MAX];
	struct dirent *entry;
	bool found = false;
	DIR *folder;

	snprintf(path, sizeof(path), "%s/class/infiniband", ibv_get_sysfs_path());
	folder = opendir(path);
	if (!folder)
		return false;
	while (!found && (entry = readdir(folder)))
		found = kind_of(entry->d_name) == RDMA;
	closedir(folder);
	return found;
}

static int links_to_us(struct dl_phdr_info *object, size_t size, void *unused)
{
	const ElfW(Dyn) *dynamic = NULL, *entry;
	uintptr_t strings = 0;

	(void)size, (void)unused;
	for (int i = 0; i < object->dlpi_phnum; i++)
		if (object->dlpi_phdr[i].p_type == PT_DYNAMIC)
			dynamic = address_to_pointer(object->dlpi_addr +
						     object->dlpi_phdr[i].p_vaddr);
	for (entry = dynamic; entry && entry->d_tag != DT_NULL; entry++)
		if (entry->d_tag == DT_STRTAB)
			strings = entry->d_un.d_ptr;
	/* The loader relocates that address only if the section is writable. */
	if (strings < object->dlpi_addr)
		strings += object->dlpi_addr;
	for (entry = dynamic; entry && entry->d_tag != DT_NULL; entry++)
		if (entry->d_tag == DT_NEEDED &&
		    !strcmp(address_to_pointer(strings + entry->d_un.d_val), SONAME))
			return true;
	return false;
}

/*
 * libibverbs opens this file as libmana-rdmavN.so, and the loader remembers only the first name. So
 * a driver that is loaded after that has to be found by what it links to.
 */
static bool program_loaded_us(void)
{
	Dl_info self;

	return (dladdr(program_loaded_us, &self) && !strstr(basename(self.dli_fname), "-rdmav")) ||
	       dl_iterate_phdr(links_to_us, NULL);
}

static bool lists_raw_device(void)
{
	bool listed = program_loaded_us() || !any_does_rdma();

	return !mana_config_switch("MANA_RAW_DEVICE", &listed) || listed;
}

bool mana_match_device(struct verbs_sysfs_device *sysfs)
{
	if (!sysfs->match)
		return false;
	if (kind_of(sysfs->name) != RAW || lists_raw_device())
		return true;
	/* rdma-core's provider may be loaded too, and would take the device by this id. */
	sysfs->driver_id = 0;
	return false;
}
