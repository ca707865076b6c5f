// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * QPs that receive through one SRQ. The first is called the pool, because the SRQ's WRs point into
 * its buffer: post them with post_many_recvs(pool, ...). Each member's peer is its sender.
 */
#ifndef TESTS_SUPPORT_MEMBERS_H
#define TESTS_SUPPORT_MEMBERS_H

#include "tests/support/completion.h"
#include "tests/support/end.h"

/* A new SRQ and its first member, whose receive CQ has a channel. @sender may be NULL. */
struct end *make_pool(uint32_t max_wr, const struct end_attr *sender);
/* Another member, on the same SRQ and the same receive CQ. */
struct end *add_member(const struct end *pool, const struct end_attr *sender);

/* Has the member's sender send messages @first onwards, and waits until they have succeeded. */
void send_to(struct end *member, uint64_t first, uint32_t count);

/* Checks that @wc completes one of the pool's WRs with the bytes of the member's message @nth. */
void check_message(const struct end *pool, const struct ibv_wc *wc, const struct end *member,
		   uint64_t nth);

/* The next @count completions are those of WRs from @first_wr, with messages from @first. */
void expect_messages_at(struct place place, const struct end *pool, uint64_t first_wr,
			const struct end *member, uint64_t first, uint32_t count);
#define expect_messages(...) expect_messages_at(HERE, __VA_ARGS__)

#endif
