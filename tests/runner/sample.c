// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Two tests that no one configuration can both run, for tests/runner/skips. */
#include "tests/support/support.h"

TEST(needs_legacy_wqes, LEGACY_WQES)
{
	expect_usable(make_pair(NULL));
	assert_int_equal(counted("legacy_wqes"), 1);
}

TEST(needs_extended_wqes, EXTENDED_WQES)
{
	expect_usable(make_pair(NULL));
	assert_int_equal(counted("extended_wqes"), 1);
}

int main(int argc, char **argv)
{
	return run_declared_tests(argc, argv);
}
