// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * In a build with AddressSanitizer, its runtime is preloaded into every program of a run. This
 * keeps it from failing those that were not built with it, such as the shell, for their leaks.
 */
#include <link.h>
#include <string.h>

#include "next.h"

#ifdef __SANITIZE_ADDRESS__
LIBC_ENTRY int __lsan_is_turned_off(void)
{
	const char *names = NULL;
	const ElfW(Dyn) *program = _r_debug.r_map->l_ld, *entry;

	for (entry = program; entry->d_tag != DT_NULL; entry++)
		if (entry->d_tag == DT_STRTAB)
			names = (const char *)entry->d_un.d_ptr;
	for (entry = program; names && entry->d_tag != DT_NULL; entry++)
		if (entry->d_tag == DT_NEEDED && strstr(names + entry->d_un.d_val, "libasan"))
			return 0;
	return 1;
}
#endif
