// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Reads the MANA_* environment variables. */
#include "base/config.h"

#include <ctype.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/util.h"

/* Copies the variable to @value without its blanks. An empty one counts as unset. */
static bool get(const char *name, char *value, size_t size)
{
	const char *text = getenv(name);
	size_t length = 0;

	for (; text && *text && length < size - 1; text++)
		if (!isspace((unsigned char)*text))
			value[length++] = *text;
	value[length] = '\0';
	return length;
}

static bool read_format(enum mana_format *format)
{
	static const char *const names[] = { "auto", "legacy", "extended" };
	char value[32];

	if (!get("MANA_WQE_FORMAT", value, sizeof(value)))
		return true;
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		if (!strcasecmp(value, names[i])) {
			*format = i;
			return true;
		}
	}
	fprintf(stderr, "libmana: MANA_WQE_FORMAT=%s is not auto, legacy or extended\n", value);
	return false;
}

/* Returns what a suffix such as K, kB or MiB multiplies by, or 0. */
static uint64_t unit_of(const char *suffix)
{
	static const char *const units[][3] = {
		{ "", "b", "bytes" },
		{ "k", "kb", "kib" },
		{ "m", "mb", "mib" },
		{ "g", "gb", "gib" },
	};

	for (size_t power = 0; power < ARRAY_SIZE(units); power++)
		for (size_t i = 0; i < ARRAY_SIZE(units[0]); i++)
			if (!strcasecmp(suffix, units[power][i]))
				return BIT(10 * power);
	return 0;
}

bool mana_config_number(const char *name, uint32_t *number, uint32_t min, uint32_t max)
{
	unsigned long long digits;
	char value[32], *suffix;
	uint64_t unit;

	if (!get(name, value, sizeof(value)))
		return true;
	digits = strtoull(value, &suffix, strncasecmp(value, "0x", 2) ? 10 : 16);
	unit = unit_of(suffix);
	if (suffix == value || !unit || digits > max / unit || digits * unit < min) {
		fprintf(stderr, "libmana: %s=%s is not a whole number from %u to %u\n", name, value,
			min, max);
		return false;
	}
	*number = digits * unit;
	return true;
}

bool mana_config_switch(const char *name, bool *on)
{
	static const char *const spellings[][2] = {
		{ "off", "on" },	   { "0", "1" },
		{ "no", "yes" },	   { "n", "y" },
		{ "false", "true" },	   { "disable", "enable" },
		{ "disabled", "enabled" },
	};
	char value[32];

	if (!get(name, value, sizeof(value)))
		return true;
	for (size_t i = 0; i < ARRAY_SIZE(spellings); i++) {
		for (int state = 0; state <= 1; state++) {
			if (!strcasecmp(value, spellings[i][state])) {
				*on = state;
				return true;
			}
		}
	}
	fprintf(stderr, "libmana: %s=%s is neither on nor off\n", name, value);
	return false;
}

static bool has_libfabric(void)
{
	void *library = dlopen("libfabric.so.1", RTLD_LAZY | RTLD_NOLOAD);

	if (library)
		dlclose(library);
	return library;
}

/*
 * libfabric needs a larger max_msg_sz, and moves long messages by READ, for which that is true. It
 * has a variable of its own so that a login can set it without misleading every other program.
 */
static bool read_max_message(uint32_t *bytes)
{
	static const char for_libfabric[] = "MANA_LIBFABRIC_MAX_MESSAGE";

	if (getenv(for_libfabric) && has_libfabric() &&
	    !mana_config_number(for_libfabric, bytes, 16 << 20, MANA_MAX_LONG_BYTES))
		return false;
	return mana_config_number("MANA_MAX_MESSAGE", bytes, 16 << 20, MANA_MAX_LONG_BYTES);
}

bool mana_config_read(struct mana_config *config)
{
	*config = (struct mana_config){ 0 };
	return read_format(&config->format) && read_max_message(&config->max_message_bytes) &&
	       mana_config_number("MANA_CQ_SPARE", &config->cq_spare, 0, 1 << 20);
}
