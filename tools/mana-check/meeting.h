// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The TCP connection on which two hosts keep in step. */
#ifndef MANA_CHECK_MEETING_H
#define MANA_CHECK_MEETING_H

#include <netdb.h>

#include "tools/mana-check/path.h"

struct meeting {
	int fd;
	double timeout_s;		 /* For a step: the longer of the two hosts'. */
	union ibv_gid own_gid, peer_gid; /* The connection's addresses. */
};

/* A listener waits for one peer, however long that takes. */
struct outcome meeting_open(struct meeting *meeting, const struct options *options,
			    const struct addrinfo *addresses);

/*
 * Tells the peer how a step went here, and returns how it went there. If the peer is lost instead,
 * this fails and closes the meeting.
 */
struct outcome meeting_swap(struct meeting *meeting, const struct outcome *outcome,
			    const struct card *own, struct card *peer);

void meeting_close(struct meeting *meeting);

static inline bool meeting_is_open(const struct meeting *meeting)
{
	return meeting->fd >= 0;
}

#endif
