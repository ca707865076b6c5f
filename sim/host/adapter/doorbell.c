// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Maps doorbell pages, and brings each store to the adapter by the seam or by a trap. */
#include "doorbell.h"

#include <stdatomic.h>
#include <string.h>

#include "model.h"
#include "trap.h"
#include "worker.h"
#include "sim/host/os/libc.h"
#include "sim/host/os/log.h"
#include "sim/host/os/memory.h"

#define MAX_MAPPINGS 4096
#define SEND_DOORBELL 0x000
#define RECEIVE_DOORBELL 0x400
#define CQ_DOORBELL 0x800
#define QUEUE_ID_MASK 0xffffff

/* Changed under the model's lock, but read without it: any fault or munmap() looks here. */
static struct mapping {
	atomic_uintptr_t address;
	atomic_uint page;
} mappings[MAX_MAPPINGS];
static atomic_uint mappings_end;

static uint32_t pages_given;
static atomic_uint last_dead_page;
static mana_sim_observer *observer;
static void *observer_context;

uint32_t doorbell_new_context(void)
{
	return ++pages_given;
}

void doorbell_forget_contexts(void)
{
	last_dead_page = pages_given;
}

void doorbell_observe(mana_sim_observer *new_observer, void *context)
{
	observer = new_observer;
	observer_context = context;
}

static struct mapping *find_mapping(uintptr_t address)
{
	for (unsigned int i = 0; i < mappings_end; i++)
		if (mappings[i].address == address)
			return &mappings[i];
	return NULL;
}

static struct mapping *mapping_around(const void *address)
{
	uintptr_t start = (uintptr_t)address & -(uintptr_t)getpagesize();

	return start ? find_mapping(start) : NULL;
}

bool doorbell_is_page(const void *address)
{
	return mapping_around(address);
}

int doorbell_map(uint32_t page, void **address)
{
	struct mapping *mapping = find_mapping(0);

	if (!mapping && mappings_end == MAX_MAPPINGS)
		return ENOMEM;
	*address = memory_map(NULL, getpagesize(), PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (!*address)
		return errno;
	if (!mapping)
		mapping = &mappings[mappings_end++];
	mapping->page = page;
	mapping->address = (uintptr_t)*address;
	return 0;
}

void doorbell_unmapping(void *address, size_t bytes)
{
	for (unsigned int i = 0; i < mappings_end; i++)
		if (mappings[i].address - (uintptr_t)address < bytes)
			mappings[i].address = 0;
}

unsigned int doorbell_pages_mapped(void)
{
	unsigned int count = 0;

	for (unsigned int i = 0; i < mappings_end; i++)
		count += mappings[i].address != 0;
	return count;
}

/* Returns a copy of the WQEs that the queue has gained, which the caller frees, or NULL. */
static void *copy_new_wqes(struct observed_queue *queue, uint32_t position, size_t *bytes)
{
	/* Any rollback area follows a power of two. */
	uint32_t ring_bytes = 1U << (31 - __builtin_clz(queue->ring_bytes));
	uint32_t start = queue->observed_position, added = position - start;
	unsigned char *copy = added <= ring_bytes ? memory_alloc(added) : NULL;

	queue->observed_position = position;
	for (uint32_t i = 0; copy && i < added; i++)
		copy[i] = queue->ring[(start + i) % ring_bytes];
	*bytes = copy ? added : 0;
	return copy;
}

static bool ask_observer(uint32_t offset, uint64_t value)
{
	struct mana_sim_doorbell doorbell = { .offset = offset, .value = value };
	struct observed_queue *queue = NULL;
	bool wanted;

	if (offset == SEND_DOORBELL || offset == RECEIVE_DOORBELL)
		queue = model_kernel()->find_queue(offset == SEND_DOORBELL, value & QUEUE_ID_MASK);
	if (queue) {
		doorbell.ring = queue->ring;
		doorbell.ring_bytes = queue->ring_bytes;
		doorbell.wqes = copy_new_wqes(queue, value >> 32, &doorbell.wqe_bytes);
	}
	wanted = observer(&doorbell, observer_context);
	memory_free((void *)doorbell.wqes);
	return wanted;
}

static void record(const struct mapping *mapping, const void *address, struct trap_store store)
{
	uint32_t offset = (uintptr_t)address - mapping->address;

	if (mapping->page <= last_dead_page || (observer && !ask_observer(offset, store.value)))
		return;
	if (store.bytes == sizeof(uint32_t))
		nic_doorbell32(model_nic(), mapping->page, offset, store.value);
	else
		nic_doorbell(model_nic(), mapping->page, offset, store.value);
	worker_note_doorbell(offset == CQ_DOORBELL && store.value >> 63);
}

static void deliver(struct doorbell_store store)
{
	const struct mapping *mapping = mapping_around(store.address);

	if (mapping)
		record(mapping, store.address,
		       (struct trap_store){ store.value, sizeof(store.value) });
	else
		nic_report(model_nic(), NIC_ERR_DOORBELL_OFFSET, store.value & QUEUE_ID_MASK,
			   "the address is in no doorbell page");
}

/* The adapter acts on each doorbell before it sees the next, so that their order matters. */
void doorbell_ring(const struct doorbell_store *stores, unsigned int count)
{
	int saved_errno = errno;
	bool reversed;

	model_lock();
	reversed = count > 1 && nic_reverses_doorbells(model_nic());
	for (unsigned int i = 0; i < count; i++) {
		deliver(stores[reversed ? count - 1 - i : i]);
		worker_progress(true);
	}
	model_unlock();
	errno = saved_errno;
}

void doorbell_report_lost(uint64_t value)
{
	model_lock();
	nic_report(model_nic(), NIC_ERR_DOORBELL_OFFSET, value & QUEUE_ID_MASK,
		   "a doorbell was overwritten before it was flushed");
	model_unlock();
}

/* The program sized its signal stack for its own handler, and not for the adapter. */
static bool on_signal_stack(const ucontext_t *context)
{
	uintptr_t here = (uintptr_t)__builtin_frame_address(0);

	return here - (uintptr_t)context->uc_stack.ss_sp < context->uc_stack.ss_size;
}

/* The fault comes from the program's own code, which never runs under the model's lock. */
bool doorbell_take_store(void *address, ucontext_t *context)
{
	const struct mapping *mapping = mapping_around(address);
	struct trap_store store;

	if (!mapping)
		return false;
	if (!trap_take_store(context, &store)) {
		log_line("a doorbell must be one plain store of 32 or 64 bits");
		return false;
	}
	model_lock();
	model_counters()->trapped_doorbells++;
	record(mapping, address, store);
	worker_progress(!on_signal_stack(context));
	model_unlock();
	return true;
}
