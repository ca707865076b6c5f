// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The steps that check the path to another host. Both hosts take each one at the same time. */
#ifndef MANA_CHECK_PATH_H
#define MANA_CHECK_PATH_H

#include "tools/mana-check/loop.h"

/* What a host tells the other after each step. */
struct card {
	struct remote rc;
	uint32_t ud_qp_number;
	uint16_t cm_port;
	enum ibv_mtu mtu;
};

/* A step's data. It fills in the host's own card, and reads the other's. */
struct path {
	struct target target;
	bool listener;
	struct card own, peer;
};

struct step {
	const char *name;
	void (*run)(void *path);
	bool needs_previous;
	const char *claim; /* NULL if it only prepares the next step, of the same name. */
	const char *advice;
};

/* It ends with a null name. */
extern const struct step path_steps[];

/* For worker_stop(). */
void path_leave(void *unused);

#endif
