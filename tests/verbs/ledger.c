// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Stands in front of the C library for the whole program, and tells the provider's calls by their
 * return addresses. It is not instrumented, as a sanitizer allocates before it is ready.
 */
#include "tests/verbs/ledger.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <unistd.h>

#define CALLER __builtin_return_address(0)
#define NEXT(name)                                                                                 \
	({                                                                                         \
		static __typeof__(name) *_Atomic next;                                             \
                                                                                                   \
		if (!next)                                                                         \
			next = dlsym(RTLD_NEXT, #name);                                            \
		(__typeof__(name) *)next;                                                          \
	})

bool ledger_plain_doorbells;

static uintptr_t provider_start, provider_end;
static atomic_ulong requests, failing_request;
static void (*before_command)(void);
static void (*after_command)(void);
static _Thread_local const void *latest_command;
static void *_Atomic held[1024];

static int find_provider(struct dl_phdr_info *info, size_t size, void *unused)
{
	if (!strstr(info->dlpi_name, "libmana-rdmav") && !strstr(info->dlpi_name, "libmana.so"))
		return 0;
	for (const ElfW(Phdr) *part = info->dlpi_phdr; part < info->dlpi_phdr + info->dlpi_phnum;
	     part++) {
		if (part->p_type == PT_LOAD && (part->p_flags & PF_X)) {
			provider_start = info->dlpi_addr + part->p_vaddr;
			provider_end = provider_start + part->p_memsz;
		}
	}
	return 1;
}

/* libibverbs loads the provider long after we start. */
static void start_watching(void)
{
	if (!provider_end)
		dl_iterate_phdr(find_provider, NULL);
}

unsigned long ledger_requests(void)
{
	start_watching();
	return requests;
}

void ledger_before_commands(void (*hook)(void))
{
	start_watching();
	before_command = hook;
}

void ledger_after_commands(void (*hook)(void))
{
	start_watching();
	after_command = hook;
}

const void *ledger_command(void)
{
	return latest_command;
}

bool ledger_fail(unsigned int nth)
{
	bool was_to_come = failing_request > ledger_requests();

	failing_request = nth ? requests + nth : 0;
	return was_to_come;
}

static bool is_provider(const void *caller)
{
	return (uintptr_t)caller >= provider_start && (uintptr_t)caller < provider_end;
}

static bool refuses(const void *caller, int error)
{
	if (!is_provider(caller) || ++requests != failing_request)
		return false;
	errno = error;
	return true;
}

static bool replace(void *old, void *new)
{
	for (size_t i = 0; i < sizeof(held) / sizeof(*held); i++) {
		void *expected = old;

		if (held[i] == old && atomic_compare_exchange_strong(&held[i], &expected, new))
			return true;
	}
	return false;
}

static void *lend(const void *caller, void *memory)
{
	if (is_provider(caller) && memory && memory != MAP_FAILED && !replace(NULL, memory))
		abort();
	return memory;
}

static void take_back(void *memory)
{
	if (memory && provider_end)
		replace(memory, NULL);
}

unsigned int ledger_held(void)
{
	unsigned int count = 0;

	for (size_t i = 0; i < sizeof(held) / sizeof(*held); i++)
		count += held[i] != NULL;
	return count;
}

void *malloc(size_t bytes)
{
	return refuses(CALLER, ENOMEM) ? NULL : lend(CALLER, NEXT(malloc)(bytes));
}

void *calloc(size_t count, size_t bytes)
{
	return refuses(CALLER, ENOMEM) ? NULL : lend(CALLER, NEXT(calloc)(count, bytes));
}

void *aligned_alloc(size_t alignment, size_t bytes)
{
	return refuses(CALLER, ENOMEM) ? NULL : lend(CALLER, NEXT(aligned_alloc)(alignment, bytes));
}

void *reallocarray(void *old, size_t count, size_t bytes)
{
	if (refuses(CALLER, ENOMEM))
		return NULL;
	take_back(old);
	return lend(CALLER, NEXT(reallocarray)(old, count, bytes));
}

void free(void *memory)
{
	/* dlsym() may free the text of an earlier error while it is looking up free(). */
	static _Thread_local volatile bool looking;
	__typeof__(free) *next;

	if (looking)
		return;
	looking = true;
	next = NEXT(free);
	looking = false;
	take_back(memory);
	next(memory);
}

void *mmap(void *address, size_t bytes, int protection, int flags, int fd, off_t offset)
{
	if (refuses(CALLER, ENOMEM))
		return MAP_FAILED;
	/* Only the doorbell page is mapped for writing alone. */
	if (ledger_plain_doorbells && protection == PROT_WRITE)
		flags = MAP_PRIVATE | MAP_ANONYMOUS, fd = -1;
	return lend(CALLER, NEXT(mmap)(address, bytes, protection, flags, fd, offset));
}

int munmap(void *address, size_t bytes)
{
	take_back(address);
	return NEXT(munmap)(address, bytes);
}

int eventfd(unsigned int count, int flags)
{
	return refuses(CALLER, EMFILE) ? -1 : NEXT(eventfd)(count, flags);
}

int timerfd_create(int clock, int flags)
{
	return refuses(CALLER, EMFILE) ? -1 : NEXT(timerfd_create)(clock, flags);
}

int socketpair(int domain, int type, int protocol, int fds[2])
{
	return refuses(CALLER, EMFILE) ? -1 : NEXT(socketpair)(domain, type, protocol, fds);
}

int pthread_create(pthread_t *thread, const pthread_attr_t *attr, void *(*body)(void *),
		   void *argument)
{
	return refuses(CALLER, EAGAIN) ? EAGAIN :
					 NEXT(pthread_create)(thread, attr, body, argument);
}

int ioctl(int fd, unsigned long request, ...)
{
	void *argument;
	va_list args;
	int result;

	va_start(args, request);
	argument = va_arg(args, void *);
	va_end(args);
	if (before_command && is_provider(CALLER))
		before_command();
	result = NEXT(ioctl)(fd, request, argument);
	if (after_command && is_provider(CALLER)) {
		int error = errno;

		latest_command = argument;
		after_command();
		errno = error;
	}
	return result;
}

const char *__lsan_default_suppressions(void);

/* LeakSanitizer excuses the dynamic linker's blocks by their caller, which our malloc() hides. */
const char *__lsan_default_suppressions(void)
{
	return "leak:ld-linux";
}
