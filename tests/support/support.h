// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Fixtures for tests that go through libibverbs, on the model or on a real kernel. A helper that
 * returns no error fails the test itself, so only the test's own thread may call it.
 *
 *	TEST(a_write_lands, 0)
 *	{
 *		struct end *a = make_pair(NULL);
 *
 *		post(a, IBV_WR_RDMA_WRITE, 1, 0, 100);
 *		expect_success(a->send_cq, 1);
 *		expect_copied(a, a->peer, 0, 100);
 *		expect_carried(1, 100);
 *	}
 */
#ifndef TESTS_SUPPORT_H
#define TESTS_SUPPORT_H

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>
#include <infiniband/verbs.h>

#include "tests/support/completion.h"
#include "tests/support/device.h"
#include "tests/support/end.h"
#include "tests/support/extended.h"
#include "tests/support/notices.h"
#include "tests/support/objects.h"
#include "tests/support/runner.h"
#include "tests/support/work.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define FOR_EACH(item, array)                                                                      \
	for (__typeof__ (&(array)[0])(item) = (array); (item) < (array) + COUNT_OF(array); (item)++)

/* cmocka's own assertions leave by longjmp() unannounced, which misleads the static analyser. */
#define require(condition)                                                                         \
	do {                                                                                       \
		if (!(condition))                                                                  \
			stop("%s is false (errno %d)", #condition, errno);                         \
	} while (0)
#define stop(...)                                                                                  \
	do {                                                                                       \
		print_error(__VA_ARGS__);                                                          \
		print_error("\n");                                                                 \
		fail();                                                                            \
		abort();                                                                           \
	} while (0)

#define assert_ok(call) assert_int_equal(call, 0)
/* For the verbs that return a pointer. */
#define assert_refused(call, error)                                                                \
	do {                                                                                       \
		errno = 0;                                                                         \
		assert_null(call);                                                                 \
		assert_int_equal(errno, error);                                                    \
	} while (0)

#endif
