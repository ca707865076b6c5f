// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Checks the path to another host that runs mana-check. */
#ifndef MANA_CHECK_PEER_H
#define MANA_CHECK_PEER_H

#include <netdb.h>

#include "tools/mana-check/report.h"

/* Where the options say to meet. Exits if that is no address. */
struct addrinfo *peer_look_up(const struct options *options);

void peer_check(struct report *report, const struct options *options, const struct devices *devices,
		const struct addrinfo *addresses);

#endif
