// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Takes SIGSEGV first, without the program or its libraries noticing. */
#ifndef SIM_HOST_PRELOAD_SIGNALS_H
#define SIM_HOST_PRELOAD_SIGNALS_H

#include <stdbool.h>
#include <ucontext.h>

/* Returns true if it has dealt with the fault at @address, and false if that is the program's. */
typedef bool fault_filter(void *address, ucontext_t *context);

/* From now on @filter sees every fault, and no thread can block SIGSEGV. */
void signals_filter_faults(fault_filter *filter);

#endif
