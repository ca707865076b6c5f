// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A libFuzzer target for the uverbs commands, which runs under mana-sim. An input is a series of
 * requests: a byte of options, a byte of length in words, then the request. Whatever they do,
 * closing the context must leave no object behind.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <rdma/ib_user_verbs.h>
#include <rdma/rdma_user_ioctl_cmds.h>

#include "kernel-headers/mana_abi.h"
#include "sim/host/control.h"

/* Low, so that small numbers are good pointers. */
#define ARENA 0x10000UL
#define ARENA_BYTES 0x20000UL
#define MAX_REQUESTS 32
#define DESCRIPTORS_PER_REQUEST 3

enum {
	BY_IOCTL = 1 << 0,
	MEND_HEADER = 1 << 1,
	ONLY_STORE = 1 << 2, /* It is data, for later requests to point to. */
};

#define LOAD(offset) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offset)
#define LOW(n) offsetof(struct seccomp_data, args[n])
#define HIGH(n) (LOW(n) + 4)

/*
 * The stand-in asks madvise() to populate whatever it is about to use. Only the arena and what lies
 * unmapped after it may pass, or a wild pointer would have it write on the fuzzer.
 */
static int confine_to_arena(void)
{
	static struct sock_filter code[] = {
		LOAD(offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_madvise, 0, 12),
		LOAD(LOW(2)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, MADV_POPULATE_READ, 1, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, MADV_POPULATE_WRITE, 0, 9),
		LOAD(HIGH(0)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 0, 0, 6),
		LOAD(HIGH(1)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 0, 0, 4),
		LOAD(LOW(0)),
		BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, ARENA + ARENA_BYTES, 2, 0),
		LOAD(LOW(1)),
		BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, ARENA_BYTES, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOMEM),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog program = { sizeof(code) / sizeof(code[0]), code };

	return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
	       prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program);
}

static void submit(int fd, unsigned int options, void *request, size_t bytes)
{
	struct ib_uverbs_ioctl_hdr *method = request;
	struct ib_uverbs_cmd_hdr *header = request;

	if (options & BY_IOCTL) {
		if (options & MEND_HEADER) {
			method->num_attrs %= 16;
			method->length =
				sizeof(*method) + method->num_attrs * sizeof(method->attrs[0]);
			method->reserved1 = method->reserved2 = 0;
			method->driver_id = MANA_DRIVER_ID;
		}
		ioctl(fd, RDMA_VERBS_IOCTL, request);
		return;
	}
	if (options & MEND_HEADER && !(header->command & IB_USER_VERBS_CMD_FLAG_EXTENDED))
		header->in_words = bytes / 4;
	if (write(fd, request, bytes) < 0 && !errno)
		abort();
}

/* A context with a PD, and a CQ on the arena's last page, so that inputs start some way in. */
static int open_furnished(const char *node)
{
	const uint32_t requests[][14] = {
		{ IB_USER_VERBS_CMD_GET_CONTEXT, 4 | 2 << 16, ARENA },
		{ IB_USER_VERBS_CMD_ALLOC_PD, 4 | 1 << 16, ARENA },
		{ IB_USER_VERBS_CMD_CREATE_CQ, 14 | 2 << 16,
		  ARENA, [6] = 64, [8] = UINT32_MAX, [10] = ARENA + ARENA_BYTES - 4096 },
	};
	int fd = open(node, O_RDWR);

	for (size_t i = 0; i < sizeof(requests) / sizeof(requests[0]); i++)
		if (write(fd, memcpy((void *)ARENA, requests[i], sizeof(requests[i])),
			  (requests[i][1] & 0xffff) * 4) < 0)
			abort();
	return fd;
}

static void close_from(int fd)
{
	for (int i = 0; i <= (MAX_REQUESTS + 1) * DESCRIPTORS_PER_REQUEST; i++)
		close(fd + i);
}

/*
 * The stand-in populates its table of resources with madvise() too, as it grows. So make it as
 * large as any input needs, before that is forbidden.
 */
static void grow_resource_table(void)
{
	const uint32_t alloc_pd[] = { IB_USER_VERBS_CMD_ALLOC_PD, 4 | 1 << 16, ARENA, 0 };
	int fd = open_furnished("/dev/infiniband/uverbs0");

	for (int i = 0; i < MAX_REQUESTS; i++)
		if (write(fd, alloc_pd, sizeof(alloc_pd)) < 0)
			abort();
	close_from(fd);
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	/* The context that stays open keeps the adapter on the fabric between inputs. */
	mana_sim_set_pace(MANA_SIM_MANUAL_CLOCK);
	if (mmap((void *)ARENA, ARENA_BYTES, PROT_READ | PROT_WRITE,
		 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) == MAP_FAILED ||
	    open("/dev/infiniband/uverbs0", O_RDWR) < 0)
		abort();
	grow_resource_table();
	if (confine_to_arena())
		abort();
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	int fd = open_furnished(size % 2 ? "/dev/infiniband/uverbs1" : "/dev/infiniband/uverbs0");

	memset((void *)ARENA, 0, ARENA_BYTES);
	for (size_t i = 0; i < MAX_REQUESTS && size >= 2 && size - 2 >= data[1] * 4UL; i++) {
		size_t bytes = data[1] * 4UL;
		void *request = memcpy((char *)ARENA + i * 1024, data + 2, bytes);

		if (!(data[0] & ONLY_STORE))
			submit(fd, data[0], request, bytes);
		data += 2 + bytes;
		size -= 2 + bytes;
	}
	close_from(fd);
	if (mana_sim_live_objects(MANA_SIM_ANY_OBJECT) != 1)
		abort();
	return 0;
}
