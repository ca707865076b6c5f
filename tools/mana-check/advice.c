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
		     ENABLE_GUEST_RDMA " It also needs Linux 6.12, or Ubuntu's 6.8.0-1044-azure.");
}

const char *advise_on_connecting(const struct device *device, const struct outcome *outcome,
				 const char *otherwise)
{
	switch (outcome->error) {
	case ENOMEM:
		return RAISE_MEMLOCK;
	case EPROTO:
		return ENABLE_GUEST_RDMA
			" If RDMA worked earlier, many connections may have wedged the adapter: reboot.";
	case EOPNOTSUPP:
	case EINVAL:
		return device->ours ? otherwise :
				      "This provider may be too old for RC QPs. Install libmana's.";
	default:
		return otherwise;
	}
}
