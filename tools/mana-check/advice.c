// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Says what to do about a device that does not open, does no RDMA, or connects nothing. */
#include "tools/mana-check/advice.h"

#include <errno.h>

void report_unopened(struct report *report, const struct device *device)
{
	report_check(report, "open", NULL, &device->opening,
		     "Check the rights on /dev/infiniband/uverbs*, and the MANA_ variables; "
		     "VERBS_LOG_LEVEL=4 shows more.");
}

void report_no_rdma(struct report *report)
{
	report_check(report, "rdma", NULL,
		     &(struct outcome){
			     .verdict = FAIL,
			     .detail = "there is a device for raw packets, but none for RDMA" },
		     GUEST_RDMA_NEEDS " If the kernel is too old, " KERNELS_WITH_CM ".");
}

#define FIRMWARE_REFUSED                                                                           \
	"Firmware refused a command; dmesg has its status. It is reported to do so at about 256 "  \
	"connections, so close other programs' connections, and reboot if that does not help. "

const char *advise_on_error(int error, const char *otherwise)
{
	if (error == ENOMEM)
		return RAISE_MEMLOCK;
	return error == EPROTO ? FIRMWARE_REFUSED REPORT_IT : otherwise;
}

const char *advise_on_connecting(const struct device *device, const struct outcome *outcome,
				 const char *otherwise)
{
	switch (outcome->error) {
	case EPROTO:
		return FIRMWARE_REFUSED
			"If RDMA has never worked here, the VM may lack Guest RDMA. " GUEST_RDMA_NEEDS;
	case EOPNOTSUPP:
	case EINVAL:
		return device->ours ? otherwise :
				      "This provider may be too old for RC QPs. Install libmana's.";
	default:
		return advise_on_error(outcome->error, otherwise);
	}
}
