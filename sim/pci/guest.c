// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Guest memory and interrupts. Every DMA of the model is checked here. */
#include "sim/pci/guest.h"

#include <errno.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

void guest_init(struct guest *guest)
{
	memset(guest, 0, sizeof(*guest));
	for (unsigned int i = 0; i < GUEST_VECTORS; i++)
		guest->vector_fds[i] = -1;
}

void guest_release(struct guest *guest)
{
	guest_unmap(guest, 0, UINT64_MAX);
	for (unsigned int i = 0; i < GUEST_VECTORS; i++)
		guest_set_vector(guest, i, -1);
}

static bool overlaps(const struct guest_mapping *mapping, uint64_t address, uint64_t length)
{
	return address - mapping->address < mapping->length || mapping->address - address < length;
}

int guest_map(struct guest *guest, uint64_t address, uint64_t length, int fd, uint64_t offset,
	      bool writable)
{
	struct stat file;
	void *host;

	if (!length || address + length < address || address % sysconf(_SC_PAGESIZE))
		return EINVAL;
	/* A mapping past the end of its file would turn DMA into SIGBUS. */
	if (fstat(fd, &file) || offset > (uint64_t)file.st_size || length > file.st_size - offset)
		return EINVAL;
	for (unsigned int i = 0; i < guest->mapping_count; i++)
		if (overlaps(&guest->mappings[i], address, length))
			return EEXIST;
	if (guest->mapping_count == GUEST_MAX_MAPPINGS)
		return ENOSPC;

	host = mmap(NULL, length, PROT_READ | (writable ? PROT_WRITE : 0), MAP_SHARED, fd, offset);
	if (host == MAP_FAILED)
		return errno;
	guest->mappings[guest->mapping_count++] =
		(struct guest_mapping){ address, length, host, writable };
	return 0;
}

void guest_unmap(struct guest *guest, uint64_t address, uint64_t length)
{
	for (unsigned int i = guest->mapping_count; i--;) {
		struct guest_mapping *mapping = &guest->mappings[i];

		if (overlaps(mapping, address, length)) {
			munmap(mapping->host, mapping->length);
			*mapping = guest->mappings[--guest->mapping_count];
		}
	}
}

void *guest_translate(const struct guest *guest, uint64_t address, size_t *length, bool write)
{
	for (unsigned int i = 0; i < guest->mapping_count; i++) {
		const struct guest_mapping *mapping = &guest->mappings[i];
		uint64_t offset = address - mapping->address;

		if (offset >= mapping->length || (write && !mapping->writable))
			continue;
		if (*length > mapping->length - offset)
			*length = mapping->length - offset;
		return mapping->host + offset;
	}
	return NULL;
}

/* Visits a range that may span mappings, copying to or from it if given a buffer. */
static bool walk(const struct guest *guest, uint64_t address, size_t length, bool write,
		 uint8_t *to, const uint8_t *from)
{
	for (size_t done = 0, part; done < length; done += part) {
		void *host;

		part = length - done;
		host = guest_translate(guest, address + done, &part, write);
		if (!host)
			return false;
		if (to)
			memcpy(to + done, host, part);
		if (from)
			memcpy(host, from + done, part);
	}
	return true;
}

bool guest_holds(const struct guest *guest, uint64_t address, size_t length, bool write)
{
	return walk(guest, address, length, write, NULL, NULL);
}

bool guest_read(const struct guest *guest, uint64_t address, void *data, size_t length)
{
	return guest_holds(guest, address, length, false) &&
	       walk(guest, address, length, false, data, NULL);
}

bool guest_write(const struct guest *guest, uint64_t address, const void *data, size_t length)
{
	return guest_holds(guest, address, length, true) &&
	       walk(guest, address, length, true, NULL, data);
}

bool guest_publish(const struct guest *guest, uint64_t address, const uint32_t *words, size_t count)
{
	size_t length = count * sizeof(*words);
	uint32_t *entry = guest_translate(guest, address, &length, true);

	if (!entry || length != count * sizeof(*words) || address % sizeof(*words))
		return false;
	memcpy(entry, words, length - sizeof(*words));
	/* A driver that saw the new owner before the body would take the previous lap's body. */
	__atomic_store_n(&entry[count - 1], words[count - 1], __ATOMIC_RELEASE);
	return true;
}

void guest_set_vector(struct guest *guest, unsigned int vector, int fd)
{
	if (guest->vector_fds[vector] >= 0)
		close(guest->vector_fds[vector]);
	guest->vector_fds[vector] = fd;
	if (guest->vector_pending[vector])
		guest_interrupt(guest, vector);
}

void guest_interrupt(struct guest *guest, unsigned int vector)
{
	int fd = guest->vector_fds[vector];

	guest->vector_pending[vector] = fd < 0 || eventfd_write(fd, 1);
}
