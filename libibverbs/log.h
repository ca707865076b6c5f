// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Logging as VERBS_LOG_LEVEL and VERBS_LOG_FILE ask. Distributions build libibverbs' own logging
 * out, so we do it ourselves.
 */
#ifndef VERBS_LOG_H
#define VERBS_LOG_H

#include <stdatomic.h>
#include <stdbool.h>

#include <infiniband/verbs.h>

enum verbs_log_level {
	VERBS_LOG_NONE,
	VERBS_LOG_ERROR,
	VERBS_LOG_WARN,
	VERBS_LOG_INFO,
	VERBS_LOG_DEBUG,
};

/*
 * Writes one line about @context's device if VERBS_LOG_LEVEL is at least @level. A line that is
 * shown @by_default is written unless VERBS_LOG_LEVEL is set to 0. Appends the text of @err, if
 * that is not 0. Keeps errno, and is no cancellation point. Never call it under a spinlock.
 *
 * @context may be null. Use it through the macros below.
 */
__attribute__((cold, format(printf, 5, 6))) void verbs_log_line(struct ibv_context *context,
								enum verbs_log_level level,
								bool by_default, int err,
								const char *format, ...);

#define verbs_log(context, level, ...) verbs_log_line(context, level, false, 0, __VA_ARGS__)

/*
 * Tells the user of a limit of ours, and its cure. Each call site is shown by default the first
 * time that a process reaches it, and is an ordinary warning after that.
 */
#define verbs_notice(context, ...)                                                                 \
	do {                                                                                       \
		static atomic_flag told_ = ATOMIC_FLAG_INIT;                                       \
                                                                                                   \
		verbs_log_line(context, VERBS_LOG_WARN, !atomic_flag_test_and_set(&told_), 0,      \
			       __VA_ARGS__);                                                       \
	} while (0)

/* Tells the user that something was lost, such as a message. Shown by default, every time. */
#define verbs_alert(context, ...) verbs_log_line(context, VERBS_LOG_ERROR, true, 0, __VA_ARGS__)

/* Logs why a verb fails with @err. */
#define verbs_log_refusal(context, err, ...)                                                       \
	verbs_log_line(context, VERBS_LOG_WARN, false, err, __VA_ARGS__)

/* Logs why a verb fails, and returns @err, which it also leaves in errno. */
#define verbs_refuse(context, err, ...)                                                            \
	({                                                                                         \
		int refusal_ = (err);                                                              \
                                                                                                   \
		verbs_log_refusal(context, refusal_, __VA_ARGS__);                                 \
		errno = refusal_;                                                                  \
		refusal_;                                                                          \
	})

/*
 * The same, with a notice, for a limit of ours that is likely to stop the program. It is not for a
 * mistake of the program's.
 */
#define verbs_refuse_limit(context, err, ...)                                                      \
	({                                                                                         \
		int refusal_ = (err);                                                              \
                                                                                                   \
		verbs_notice(context, __VA_ARGS__);                                                \
		errno = refusal_;                                                                  \
		refusal_;                                                                          \
	})

/*
 * Refuses something that programs also ask for merely to see whether it is there. Only the outcome
 * tells the two apart, so this stays quiet for now. It is shown by default if the process exits
 * with an error before the next such refusal, and before a call of verbs_forget_probe().
 */
__attribute__((cold, format(printf, 3, 4))) int
verbs_refuse_probe(struct ibv_context *context, int err, const char *format, ...);

/* For a sign that the program has carried on without what it was refused. */
void verbs_forget_probe(void);

/* The refusals again, for a verb that returns an object. */
#define verbs_refuse_null(...) (verbs_refuse(__VA_ARGS__), NULL)
#define verbs_refuse_limit_null(...) (verbs_refuse_limit(__VA_ARGS__), NULL)
#define verbs_refuse_probe_null(...) (verbs_refuse_probe(__VA_ARGS__), NULL)

#endif
