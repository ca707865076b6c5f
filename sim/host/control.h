// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * What a test that runs under mana-sim may ask of the model in its own process. Link the target
 * mana-sim-host, or find these functions with dlsym(). All are thread-safe.
 */
#ifndef SIM_HOST_CONTROL_H
#define SIM_HOST_CONTROL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(default)

/* The machine that mana-sim's options describe. No control below changes it. */
struct mana_sim_machine {
	const char *kernel; /* As --kernel names it. */
	bool extended_wqes;
	bool windows;
	bool large_cqs; /* Firmware takes one of any size. */
};

struct mana_sim_machine mana_sim_machine(void);

/*
 * This process's share of a counter, by its name in --stats: "messages", "bytes", "driver_errors",
 * "doorbells", "commands" and so on. An unknown name aborts.
 */
uint64_t mana_sim_counter(const char *name);

/* The name of the latest driver error, or NULL if there has been none. */
const char *mana_sim_last_driver_error(void);

enum mana_sim_object {
	MANA_SIM_CONTEXT,
	MANA_SIM_EVENT_FILE, /* A completion channel, or a context's async descriptor. */
	MANA_SIM_PD,
	MANA_SIM_MR,
	MANA_SIM_MW,
	MANA_SIM_DM,
	MANA_SIM_CQ,
	MANA_SIM_QP,
	MANA_SIM_WQ,
	MANA_SIM_IND_TABLE,
	MANA_SIM_DOORBELL_PAGE,
	MANA_SIM_ANY_OBJECT,
};

/* How many such objects the kernel holds for this process. Closing a context frees its own. */
unsigned int mana_sim_live_objects(enum mana_sim_object kind);

/*
 * Replaces --fault and --seed; "" leaves only what --profile implies. Whatever the SPEC counts
 * starts again. Returns 0, or EINVAL after printing the mistake.
 */
int mana_sim_set_faults(const char *spec, uint64_t seed);

/*
 * Replaces --memlock for this process, where UINT64_MAX is unlimited, and goes back to it. What is
 * pinned already stays so, and the counter "pinned_bytes" says how much that is.
 */
void mana_sim_set_memlock(uint64_t bytes);
void mana_sim_restore_memlock(void);

/*
 * Makes the @nth kernel command from now (1 is the next, 0 none) fail once with @error and no
 * effect. Returns whether the previous request was still waiting for its command.
 */
bool mana_sim_fail_command(unsigned int nth, int error);

/*
 * Unplugs the device: DMA stops, each context gets DEVICE_FATAL, its commands then fail with EIO,
 * and the device leaves the list. Once restored it can be opened anew; old contexts stay dead.
 */
void mana_sim_remove_device(void);
void mana_sim_restore_device(void);

struct mana_sim_doorbell {
	uint32_t offset; /* In the page. */
	uint64_t value;
	/*
	 * For a send or receive doorbell of a known queue, the ring as given to the kernel (with
	 * its rollback area) and the bytes that this doorbell adds, unwrapped. Otherwise NULL and
	 * 0.
	 */
	const void *ring;
	size_t ring_bytes;
	const void *wqes;
	size_t wqe_bytes;
};

/*
 * Calls @observer (NULL: nobody) at each doorbell, in the thread that rang and before the adapter
 * sees it. It runs under the model's lock, perhaps in a signal handler, and may call neither verbs
 * nor this interface. The adapter takes the doorbell only if it returns true.
 * Set it before a queue's first doorbell, or it will not know where the new WQEs start.
 */
typedef bool mana_sim_observer(const struct mana_sim_doorbell *doorbell, void *context);
void mana_sim_observe_doorbells(mana_sim_observer *observer, void *context);

/* How many doorbells this thread has stored and not yet flushed. Trapped ones do not count. */
unsigned int mana_sim_unflushed_doorbells(void);

enum mana_sim_pace {
	/* Real time, and the model's thread works too. The default. */
	MANA_SIM_REAL_TIME,
	/* No thread works and the clock stands still. Doorbells and empty polls run the adapter. */
	MANA_SIM_MANUAL_CLOCK,
	/* The same, but doorbells are only recorded: nothing moves but in mana_sim_advance(). */
	MANA_SIM_MANUAL_STEP,
};

/*
 * With a manual pace and no peer process, the same calls and seed give the same results. Choosing
 * one while no context is open also restarts the clock, and the numbering of queues and keys.
 *
 * CLOCK_BOOTTIME follows the manual clock too, as do the timerfds that are made on it under such a
 * pace. So a context that is opened then has its tick only inside mana_sim_advance(), during which
 * it must not be closed.
 */
void mana_sim_set_pace(enum mana_sim_pace pace);

/*
 * Moves a manual clock on by @ns (0 will do), letting the adapter finish all that falls due on
 * the way. Returns the nanoseconds to the next timer, or UINT64_MAX if there is none.
 */
uint64_t mana_sim_advance(uint64_t ns);

#pragma GCC visibility pop

#endif
