// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Counts, and fails on request, what the provider asks of the C library. */
#ifndef TESTS_VERBS_LEDGER_H
#define TESTS_VERBS_LEDGER_H

#include <stdbool.h>

/* How many times it has asked for memory, a mapping, a descriptor or a thread. */
unsigned long ledger_requests(void);

/* How many blocks and mappings it holds. */
unsigned int ledger_held(void);

/* Fails its @nth request from now (0 is none). Returns whether the last one was still to come. */
bool ledger_fail(unsigned int nth);

/* Calls @hook (NULL: nothing) before each kernel command, in the thread that makes it. */
void ledger_before_commands(void (*hook)(void));
/* The same, after the kernel has answered. */
void ledger_after_commands(void (*hook)(void));

/* In a hook that comes after a command: the argument of its ioctl(), with the answer. */
const void *ledger_command(void);

/* While set, new contexts get a doorbell page of plain memory. */
extern bool ledger_plain_doorbells;

#endif
