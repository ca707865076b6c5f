// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Counts the fences that a provider executes, in every thread and at nearly full speed, by putting
 * a breakpoint in place of each. The benchmark links this library, and other programs preload it.
 *
 * BENCH_PROVIDER names the provider's file, and BENCH_FENCES lists the offsets of its fences in
 * hexadecimal. Without them nothing is changed. The total goes to stderr at exit.
 */
#include <dlfcn.h>
#include <err.h>
#include <link.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "bench/measure.h"

/* An int3 and two nops are as long as an sfence or an mfence, and the trap orders no less. */
static const unsigned char breakpoint[] = { 0xcc, 0x90, 0x90 };

atomic_uint fences_executed;

static void count_fence(int number)
{
	(void)number;
	fences_executed++;
}

/* A breakpoint would kill a thread that blocks every signal, as a provider's own threads do. */
int pthread_sigmask(int how, const sigset_t *set, sigset_t *old)
{
	typeof(pthread_sigmask) *next = dlsym(RTLD_NEXT, "pthread_sigmask");
	sigset_t rest;

	if (!set)
		return next(how, set, old);
	rest = *set;
	sigdelset(&rest, SIGTRAP);
	return next(how, &rest, old);
}

static void set_breakpoint(uintptr_t address)
{
	uintptr_t page = address & -(uintptr_t)getpagesize();

	if (mprotect((void *)page, address + sizeof(breakpoint) - page,
		     PROT_READ | PROT_WRITE | PROT_EXEC))
		err(1, "cannot set a breakpoint");
	memcpy((void *)address, breakpoint, sizeof(breakpoint));
}

static void print_total(void)
{
	fprintf(stderr, "\nfences: %u\n", fences_executed);
}

__attribute__((constructor)) static void set_breakpoints(void)
{
	char *offsets = getenv("BENCH_FENCES");
	struct link_map *map;
	void *provider;

	if (!offsets)
		return;
	provider = dlopen(getenv("BENCH_PROVIDER"), RTLD_NOW);
	if (!provider || dlinfo(provider, RTLD_DI_LINKMAP, &map))
		errx(1, "%s", dlerror());
	for (unsigned long offset; (offset = strtoul(offsets, &offsets, 16));)
		set_breakpoint(map->l_addr + offset);
	signal(SIGTRAP, count_fence);
	atexit(print_total);
}
