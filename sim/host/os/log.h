// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Messages on standard error. They avoid stdio's lock and its buffers, so any context will do. */
#ifndef SIM_HOST_OS_LOG_H
#define SIM_HOST_OS_LOG_H

__attribute__((format(printf, 1, 2))) void log_line(const char *format, ...);

/* Says that @what failed with @error, and returns @error. */
int log_failure(int error, const char *what);

#endif
