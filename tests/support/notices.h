// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Catches the lines that the provider writes to stderr. */
#ifndef TESTS_SUPPORT_NOTICES_H
#define TESTS_SUPPORT_NOTICES_H

/* Until the test ends, the provider's lines are kept here. All else is passed on afterwards. */
void catch_notices(void);
void release_notices(void);

/* How many of the provider's lines so far have contained @words. */
unsigned int notices_with(const char *words);

#endif
