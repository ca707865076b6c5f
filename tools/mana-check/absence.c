// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Recognises MANA devices in sysfs by their PCI function, since udev can rename them. */
#include "tools/mana-check/absence.h"

#include <dirent.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <infiniband/verbs.h>

#include "kernel-headers/mana_abi.h"
#include "tools/mana-check/check.h"

struct text {
	char text[PATH_MAX];
};

/* @format gives a path below sysfs. */
__attribute__((format(printf, 1, 2))) static struct text in_sysfs(const char *format, ...)
{
	const char *root = secure_getenv("SYSFS_PATH");
	struct text path;
	int length = snprintf(path.text, sizeof(path.text), "%.2048s/", root ? root : "/sys");
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(path.text + length, sizeof(path.text) - length, format, arguments);
	va_end(arguments);
	return path;
}

/* Empty if the file cannot be read. */
static struct text first_line(struct text path)
{
	FILE *file = fopen(path.text, "re");
	struct text line = { "" };

	if (file && fgets(line.text, sizeof(line.text), file))
		line.text[strcspn(line.text, "\n")] = '\0';
	if (file)
		fclose(file);
	return line;
}

/* Returns the name of an entry of @folder that passes the test, or an empty one. */
static struct text find_entry(const char *folder, bool (*test)(const char *entry))
{
	DIR *entries = opendir(in_sysfs("%s", folder).text);
	struct text found = { "" };

	if (!entries)
		return found;
	for (const struct dirent *entry; !*found.text && (entry = readdir(entries));)
		if (*entry->d_name != '.' && test(entry->d_name))
			snprintf(found.text, sizeof(found.text), "%s", entry->d_name);
	closedir(entries);
	return found;
}

/* The ids are those of the virtual function and of the two physical ones. */
static bool is_mana_function(struct text modalias_path)
{
	static const unsigned int ids[] = { MANA_PCI_DEVICE, 0x00b9, 0x00c1 };
	struct text modalias = first_line(modalias_path);

	for (size_t i = 0; i < ARRAY_SIZE(ids); i++) {
		char start[32];
		int length =
			snprintf(start, sizeof(start), "pci:v%08Xd%08X", MANA_PCI_VENDOR, ids[i]);

		if (!strncasecmp(modalias.text, start, length))
			return true;
	}
	return false;
}

bool kernel_device_is_mana(const char *name)
{
	return !strncmp(name, "mana", 4) ||
	       is_mana_function(in_sysfs("class/infiniband/%s/device/modalias", name));
}

static struct text device_of_node(const char *node)
{
	return first_line(in_sysfs("class/infiniband_verbs/%s/ibdev", node));
}

static bool is_listed(const char *name)
{
	struct ibv_device **list = ibv_get_device_list(NULL);
	bool found = false;

	for (struct ibv_device **device = list; device && *device; device++)
		found |= !strcmp(ibv_get_device_name(*device), name);
	if (list)
		ibv_free_device_list(list);
	return found;
}

static bool is_mana_node(const char *node)
{
	return kernel_device_is_mana(device_of_node(node).text) ||
	       is_mana_function(in_sysfs("class/infiniband_verbs/%s/device/modalias", node));
}

static bool is_unclaimed_node(const char *node)
{
	return is_mana_node(node) && !is_listed(device_of_node(node).text);
}

static bool is_adapter(const char *function)
{
	return is_mana_function(in_sysfs("bus/pci/devices/%s/modalias", function));
}

static bool is_pci_address(const char *entry)
{
	return strchr(entry, ':');
}

static const char *explain_unclaimed(const char *node)
{
	static char explanation[512];

	snprintf(
		explanation, sizeof(explanation),
		"The kernel has the MANA device %.64s, but libibverbs did not take it. Install a "
		"provider built for this libibverbs (libmana-provider), and check that "
		"/etc/libibverbs.d names it and that /dev/infiniband/%.32s exists; a container needs "
		"it passed in. VERBS_LOG_LEVEL=4 and IBV_SHOW_WARNINGS=1 show more.",
		device_of_node(node).text, node);
	return explanation;
}

const char *explain_absence(const char *name)
{
	struct text unclaimed = find_entry("class/infiniband_verbs", is_unclaimed_node);

	if (*unclaimed.text)
		return explain_unclaimed(unclaimed.text);
	if (name && *find_entry("class/infiniband_verbs", is_mana_node).text)
		return "No MANA device has that name; ibv_devices lists the devices.";
	if (*find_entry("class/infiniband", kernel_device_is_mana).text)
		return "The kernel has a MANA device, but does not offer it to programs. "
		       "Try: modprobe ib_uverbs";
	if (!access(in_sysfs("module/mana_ib").text, F_OK) &&
	    *find_entry("bus/pci/drivers/mana", is_pci_address).text)
		return "mana_ib is loaded but made no device; dmesg may say why. " GUEST_RDMA_NEEDS;
	if (*find_entry("bus/pci/devices", is_adapter).text)
		return "There is a MANA adapter, but its RDMA driver is not running. "
		       "Try: modprobe mana_ib. If the kernel is too old, " KERNELS_WITH_CM ".";
	return "This machine has no MANA adapter. An Azure VM needs a size that has one, and "
	       "accelerated networking. To use the model instead: mana-sim -- mana-check";
}
