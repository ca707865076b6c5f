// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The device under test, and the checks that end every test. The environment describes it:
 *
 *	MANA_TEST_DEVICE	its name (of those that do RDMA, the first by name)
 *	MANA_TEST_PORT		the port to connect through (the first that is active)
 *	MANA_TEST_GID_INDEX	the GID to connect through (1)
 *	MANA_TEST_KERNEL	off the model, whose features to expect: as --kernel names it (next)
 *	MANA_TEST_FAULTS	faults of the model that are in force in every test (none)
 *	MANA_TEST_API		classic, or extended for ibv_wr_*() and ibv_start_poll() (classic)
 *	MANA_TEST_PATIENCE	the seconds after which a wait fails (60)
 */
#ifndef TESTS_SUPPORT_DEVICE_H
#define TESTS_SUPPORT_DEVICE_H

#include <stdbool.h>
#include <stdint.h>

#include <infiniband/verbs.h>

#include "sim/host/control.h"

/* They are there only under mana-sim. */
#pragma weak mana_sim_advance
#pragma weak mana_sim_counter
#pragma weak mana_sim_fail_command
#pragma weak mana_sim_last_driver_error
#pragma weak mana_sim_live_objects
#pragma weak mana_sim_machine
#pragma weak mana_sim_observe_doorbells
#pragma weak mana_sim_remove_device
#pragma weak mana_sim_restore_device
#pragma weak mana_sim_restore_memlock
#pragma weak mana_sim_set_faults
#pragma weak mana_sim_set_memlock
#pragma weak mana_sim_set_pace
#pragma weak mana_sim_unflushed_doorbells

#define NS_PER_MS 1000000ULL

enum feature {
	MODEL = 1 << 0,	     /* The controls above. */
	KERNEL_7_3 = 1 << 1, /* UC, device memory and dma-buf. */
	EXTENDED_WQES = 1 << 2,
	LEGACY_WQES = 1 << 3,
	CLASSIC_API = 1 << 4, /* For tests that choose their calls themselves. */
	NO_FAULTS = 1 << 5,
	WINDOWS = 1 << 6,
	LARGE_CQS = 1 << 7,    /* Firmware takes a ring beyond max_cqe. */
	KERNEL_6_17 = 1 << 15, /* Error CQEs, and a device of its own for raw packets. */
};

struct device {
	struct ibv_context *context;
	struct ibv_pd *pd;
	union ibv_gid gid;
	uint8_t port;
	uint8_t gid_index;
	enum mana_sim_pace pace;
	uint64_t fault_seed;
};

extern struct device dut;

/* Whether this run has all of @features. */
bool have(unsigned int features);

/* A cmocka setup and teardown. The latter fails on a driver error or a leaked kernel object. */
int device_setup(void **state);
int device_teardown(void **state);

/* Ends the test's use of the device, and starts again: for a change of the environment, say. */
void reopen_device(void);

/* The name of the device for RDMA, or of the one for raw packets. On Linux 6.12 they are one. */
const char *device_name(bool raw);

/* Another context, or NULL. The caller closes it. */
struct ibv_context *open_context(void);

/* Sets a variable until the test ends; NULL unsets it. */
void set_variable(const char *name, const char *value);

/* These last until the test ends, and need MODEL. The faults are on top of MANA_TEST_FAULTS. */
__attribute__((format(printf, 1, 2))) void set_faults(const char *format, ...);
void set_pace(enum mana_sim_pace pace);

/*
 * Opens the device again on the model's manual clock, which the provider's timers then follow too.
 * Time passes in mana_sim_advance(), and while the test waits for something that has not happened.
 */
void stop_the_clock(void);

/* How far one of the model's counters has risen during this test. */
uint64_t counted(const char *name);

/* On the model, checks what the adapter has carried during this test. */
void expect_carried(uint64_t messages, uint64_t bytes);

/* Gives the device a moment, for a test that then expects nothing to have happened. */
void settle(void);

/* Lets the packets now on the wire arrive, however late the model's thread is. */
void clear_wire(void);

/* For wait loops: lets others run, and returns false once *@since (first 0) is too long ago. */
bool keep_waiting(uint64_t *since);

#define WAIT_UNTIL(condition)                                                                      \
	do {                                                                                       \
		for (uint64_t since_ = 0; !(condition);)                                           \
			if (!keep_waiting(&since_))                                                \
				stop("timed out waiting for %s", #condition);                      \
	} while (0)

#endif
