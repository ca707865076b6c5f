// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Runs the tests that are linked in. */
#include "tests/support/runner.h"

int main(int argc, char **argv)
{
	return run_declared_tests(argc, argv);
}
