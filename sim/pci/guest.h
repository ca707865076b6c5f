// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What a device can reach of its guest: the memory mapped for DMA, and the MSI-X vectors. */
#ifndef SIM_PCI_GUEST_H
#define SIM_PCI_GUEST_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
	GUEST_VECTORS = 32,
	GUEST_MAX_MAPPINGS = 1024,
};

struct guest_mapping {
	uint64_t address;
	uint64_t length;
	uint8_t *host;
	bool writable;
};

struct guest {
	struct guest_mapping mappings[GUEST_MAX_MAPPINGS];
	unsigned int mapping_count;
	int vector_fds[GUEST_VECTORS];
	bool vector_pending[GUEST_VECTORS];
};

void guest_init(struct guest *guest);
void guest_release(struct guest *guest);

/* Returns 0 or an errno. The descriptor stays the caller's. */
int guest_map(struct guest *guest, uint64_t address, uint64_t length, int fd, uint64_t offset,
	      bool writable);

/* Drops every mapping that the range touches. */
void guest_unmap(struct guest *guest, uint64_t address, uint64_t length);

/* Returns where the address is mapped, and lowers *length to what is contiguous there; or null. */
void *guest_translate(const struct guest *guest, uint64_t address, size_t *length, bool write);

/* Each of these is false unless the whole range is mapped, and then has touched nothing. */
bool guest_holds(const struct guest *guest, uint64_t address, size_t length, bool write);
bool guest_read(const struct guest *guest, uint64_t address, void *data, size_t length);
bool guest_write(const struct guest *guest, uint64_t address, const void *data, size_t length);

/* Writes a queue entry so that its last word, which holds the owner bits, shows last. */
bool guest_publish(const struct guest *guest, uint64_t address, const uint32_t *words,
		   size_t count);

/* Takes over the eventfd; -1 unassigns the vector. An interrupt waits until its vector has one. */
void guest_set_vector(struct guest *guest, unsigned int vector, int fd);
void guest_interrupt(struct guest *guest, unsigned int vector);

#endif
