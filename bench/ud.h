// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* UD QPs beside the UDP sockets that carry them. */
#ifndef BENCH_UD_H
#define BENCH_UD_H

#include <infiniband/verbs.h>

/*
 * The row "ud.N" times bursts of N messages, first one way and then the other. The same over bare
 * sockets is timed along with it, and printed as "udp.N".
 */
void time_datagrams(struct ibv_pd *pd, const char *row);

/* Profiles the same, or for the row "ud.idle" empty polls of a QP that has gone quiet. */
void profile_datagrams(struct ibv_pd *pd, const char *row);

#endif
