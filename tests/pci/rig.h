// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Stands in for QEMU and for the guest's driver, around one adapter in this process. */
#ifndef TESTS_PCI_RIG_H
#define TESTS_PCI_RIG_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <linux/vfio.h>

#include "sim/pci/adapter.h"
#include "sim/pci/vfio_user.h"

/* Guest memory. It lies above 4 GiB, and not at the start of its file. */
#define RAM 0x100000000ULL
#define RAM_BYTES (4ULL << 20)
#define RAM_FILE_OFFSET (1ULL << 20)
#define RAM_END (RAM + RAM_BYTES)
#define PAGE(n) (RAM + (uint64_t)(n)*PAGE_BYTES)

/* The rig's own pages. A test may use the rest. */
enum {
	EQ_PAGE,
	CQ_PAGE,
	RQ_PAGE,
	SQ_PAGE,
	REQUEST_PAGE,
	REPLY_PAGE,
	FREE_PAGE,
};

struct rig {
	struct adapter *adapter;
	int client, server;
	int ram_fd;
	int interrupt_fd;
	uint8_t *ram;
	uint32_t requests, replies, events;
	uint64_t errors_expected;
	struct request *in; /* Zeroed after each command. */
	struct reply *out;
};

extern struct rig rig;

/* The first maps memory and vector 0; the second also establishes the hardware channel. */
int setup_function(void **state);
int setup_channel(void **state);

/* Fails if there was a driver error that the test did not expect. */
int teardown(void **state);

#define BARE(test) cmocka_unit_test_setup_teardown(test, setup_function, teardown)
#define WITH_CHANNEL(test) cmocka_unit_test_setup_teardown(test, setup_channel, teardown)

/* Sends a message, with a descriptor unless -1. Returns the errno; the reply replaces it. */
int exchange(enum vfio_user_command command, void *body, size_t length, int fd);

int map_memory(uint64_t address, uint64_t length, int fd, uint64_t offset);
int set_vector(uint32_t vector, int fd);
uint64_t read_region(uint32_t region, uint64_t offset, uint32_t count);
void write_region(uint32_t region, uint64_t offset, uint32_t count, uint64_t value);
void ring_doorbell(uint32_t page, uint32_t offset, uint64_t value);

/* Each returns the handshake's status. */
uint32_t establish_channel(uint64_t eq_address, uint16_t vector);
uint32_t destroy_channel(void);

/* Whether vector 0 has fired since the last call. */
bool interrupted(void);

/* Takes the next event off the channel's EQ, and returns its type; 0 if there is none. */
uint32_t next_event(uint32_t *data);

/* The steps of command(), for tests that get one wrong. */
void post_reply_buffer(uint64_t address, uint32_t length);
void post_request(uint64_t address, uint32_t length);
void fill_header(uint32_t code);
bool take_reply(void);

/* Sends rig.in, leaves the reply in rig.out and returns its status. */
uint32_t command(uint32_t code);
uint32_t command_of_length(uint32_t code, uint32_t length);
uint32_t command_on(uint32_t code, uint64_t handle);

/* The command must succeed. Returns the handle that it made. */
uint64_t create(uint32_t code);
uint64_t create_region(uint32_t first_page, uint32_t pages);

/* Checks that there has been a driver error since the last call. */
void expect_driver_error(void);

/* The command must be refused as a driver error, and change no object. */
void expect_mistake(uint32_t code);

#endif
