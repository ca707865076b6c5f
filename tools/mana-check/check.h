// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What a check is, and what comes of one. */
#ifndef MANA_CHECK_CHECK_H
#define MANA_CHECK_CHECK_H

#include <stdbool.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

#define REPORT_IT "Report this with the output of --json."
#define RAISE_MEMLOCK                                                                              \
	"Raise the limit on lockable memory: ulimit -l unlimited, LimitMEMLOCK=infinity in a "     \
	"systemd unit, or --ulimit memlock=-1 for a container."
#define GUEST_RDMA_NEEDS                                                                           \
	"Guest RDMA needs a VM size that offers it, and enableGuestRdma set on the network "       \
	"interface together with accelerated networking."
#define KERNELS_WITH_CM "use Linux 6.17, or Ubuntu's 6.8.0-1044-azure or later"

enum verdict {
	FAIL,
	PASS,
	SKIP,
	VERDICTS
};

struct outcome {
	enum verdict verdict;
	char detail[200];
	int error; /* The errno of the call that failed, or 0. */
};

struct loop;

enum check_flags {
	OURS_ONLY = 1 << 0,
	ONE_FORMAT = 1 << 1, /* The format of WQEs has no bearing on it. */
	BASIC = 1 << 2,	     /* No later check can pass if this one fails. */
	EVERY_PORT = 1 << 3,
	BY_CM = 1 << 4, /* rdma_cm connects its QPs. */
};

struct check {
	const char *name;
	void (*run)(struct loop *loop);
	unsigned int flags;
	const char *claim;
	const char *advice;
};

/*
 * Each ends with a null name. Neighbours that open a loop of the same shape share one connection,
 * so their order decides how many are made.
 */
extern const struct check memory_checks[], verb_checks[], arming_checks[], hardware_checks[],
	probes[];

#endif
