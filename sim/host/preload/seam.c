// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The model's side of the seam, by which the provider rings a doorbell with a call. */
#include "kernel-headers/mana_seam.h"
#include "next.h"
#include "sim/host/adapter/doorbell.h"
#include "sim/host/adapter/worker.h"
#include "sim/host/os/config.h"

LIBC_ENTRY mana_seam_find_fn mana_seam_find;

bool mana_seam_find(void *page, struct mana_seam *seam)
{
	if (!doorbell_is_page(page) || host_config()->doorbell == HOST_DOORBELL_TRAP)
		return false;
	seam->doorbell = doorbell_ring;
	seam->work = worker_poll;
	return true;
}
