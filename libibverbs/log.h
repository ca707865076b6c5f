// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Logging as VERBS_LOG_LEVEL and VERBS_LOG_FILE ask. Distributions build libibverbs' own logging
 * out, so we do it ourselves.
 */
#ifndef VERBS_LOG_H
#define VERBS_LOG_H

#include <infiniband/verbs.h>

enum verbs_log_level {
	VERBS_LOG_NONE,
	VERBS_LOG_ERROR,
	VERBS_LOG_WARN,
	VERBS_LOG_INFO,
	VERBS_LOG_DEBUG,
};

/* Writes one line about @context's device. Keeps errno. Never call it under a spinlock. */
__attribute__((cold, format(printf, 3, 4))) void
verbs_log(struct ibv_context *context, enum verbs_log_level level, const char *format, ...);

/* Logs why a verb fails, and returns @err, which it also leaves in errno. */
#define verbs_refuse(context, err, ...)                                                            \
	({                                                                                         \
		int refusal_ = (err);                                                              \
                                                                                                   \
		verbs_log_refusal(context, refusal_, __VA_ARGS__);                                 \
		errno = refusal_;                                                                  \
		refusal_;                                                                          \
	})

/* The same, for a verb that returns an object. */
#define verbs_refuse_null(...) (verbs_refuse(__VA_ARGS__), NULL)

__attribute__((cold, format(printf, 3, 4))) void
verbs_log_refusal(struct ibv_context *context, int err, const char *format, ...);

#endif
