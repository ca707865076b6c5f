// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A child process that does the work with a device, so that a hang or a crash is only a failure. */
#ifndef MANA_CHECK_WORKER_H
#define MANA_CHECK_WORKER_H

#include <stddef.h>

#include "tools/mana-check/check.h"

/*
 * Runs @work in the worker, starting one if there is none. Afterwards @data holds what the work
 * wrote there. A failure ends the worker; otherwise the next work finds what this one left.
 */
struct outcome worker_run(void (*work)(void *data), void *data, size_t size, double timeout_s);

/* Ends the worker, if there is one, after it has run @tidy. */
struct outcome worker_stop(void (*tidy)(void *unused), double timeout_s);

/* The rest are for the work. */

bool out_of_time(void);

/* Returns from the work at once. @error is the errno of a call that failed, or 0. */
__attribute__((noreturn, format(printf, 3, 4))) void conclude(enum verdict verdict, int error,
							      const char *format, ...);

#define fail(...) conclude(FAIL, 0, __VA_ARGS__)
/* These two must leave no request outstanding. */
#define skip(...) conclude(SKIP, 0, __VA_ARGS__)
#define pass(...) conclude(PASS, 0, __VA_ARGS__)

/* For a call that returns an errno, and one that returns an object. Each fails if the call did. */
#define TRY(call, ...) check_status(#call, call(__VA_ARGS__))
#define MAKE(call, ...) ((__typeof__(call(__VA_ARGS__)))check_object(#call, call(__VA_ARGS__)))
void check_status(const char *call, int error);
__attribute__((returns_nonnull)) void *check_object(const char *call, void *object);

#endif
