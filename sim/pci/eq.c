// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Event queues: their entries, their arming and their interrupts. */
#include <inttypes.h>

#include "sim/pci/commands.h"

#define EQE_BYTES 16

struct eq_object {
	struct object object;
	struct eq eq;
};

static uint32_t entries(const struct eq *eq)
{
	return eq->ring.length / EQE_BYTES;
}

void eq_init(struct eq *eq, const struct nic_region *ring, uint32_t doorbell_page, uint32_t vector)
{
	/* No driver rings an EQ before its first event, so it must start armed. */
	*eq = (struct eq){ *ring, doorbell_page, vector, ring->length / EQE_BYTES, true };
}

static void fire(struct adapter *adapter, struct eq *eq)
{
	if (eq->armed)
		guest_interrupt(&adapter->guest, eq->vector);
	eq->armed = false;
}

void eq_post(struct adapter *adapter, struct eq *eq, enum eqe_type type, uint32_t data)
{
	uint32_t offset = eq->written % entries(eq) * EQE_BYTES;
	uint32_t eqe[] = { data, 0, 0, type | (eq->written / entries(eq) % 8) << 29 };
	uint64_t address = eq->ring.pages[offset >> eq->ring.page_shift] +
			   offset % (1ULL << eq->ring.page_shift);

	if (!guest_publish(&adapter->guest, address, eqe, ARRAY_SIZE(eqe))) {
		driver_error(adapter, NIC_ERR_DMA, "an EQ at %#" PRIx64 " is not mapped", address);
		return;
	}
	eq->written++;
	fire(adapter, eq);
}

void eq_doorbell(struct adapter *adapter, uint32_t page, uint64_t value)
{
	uint32_t id = value & 0xffff, index = value >> 32 & INT32_MAX, unread;
	struct eq *eq = id < MAX_EQS ? adapter->eqs[id] : NULL;

	/* An interrupt handler may still be running when its EQ is destroyed. */
	if (!eq)
		return;
	unread = (eq->written - index) % (8 * entries(eq));
	if (page != eq->doorbell_page) {
		driver_error(adapter, NIC_ERR_DOORBELL_PAGE, "EQ %u is rung on page %u", id, page);
	} else if (unread > entries(eq)) {
		driver_error(adapter, NIC_ERR_DOORBELL_POSITION, "EQ %u is rung at %#x", id, index);
	} else if (value >> 63) {
		eq->armed = true;
		if (unread)
			fire(adapter, eq);
	}
}

struct eq *eq_use(struct adapter *adapter, struct object *user, uint32_t id)
{
	struct eq_object *eq = object_find_id(adapter, OBJECT_EQ, ID_EQ, id);

	if (!eq)
		return NULL;
	object_use(user, &eq->object);
	return &eq->eq;
}

static void release_eq(struct adapter *adapter, struct object *object)
{
	adapter->eqs[object->ids[ID_EQ]] = NULL;
}

static uint32_t create_eq(struct command *c)
{
	const __auto_type in = &c->in->create_eq;
	struct region *ring = ring_find(c->adapter, in->region);
	struct eq_object *eq;

	if (!ring || !doorbell_exists(c->adapter, in->doorbell_page))
		return STATUS_REFUSED;
	if (in->type != QUEUE_EQ || in->vector >= GUEST_VECTORS)
		return bad_command(c, "no EQ has that type and vector");
	if (in->size_bytes != ring->memory.length || in->size_bytes < PAGE_BYTES ||
	    in->size_bytes > NIC_MAX_RING_BYTES || (in->size_bytes & (in->size_bytes - 1)))
		return bad_command(c, "the size is not its region's, or not that of a ring");

	eq = object_new(c->adapter, OBJECT_EQ, sizeof(*eq), BIT(ID_EQ));
	if (!eq)
		return STATUS_REFUSED;
	eq_init(&eq->eq, &ring->memory, in->doorbell_page, in->vector);
	object_adopt(&eq->object, &ring->object);
	eq->object.release = release_eq;
	c->out->id = eq->object.ids[ID_EQ];
	c->adapter->eqs[c->out->id] = &eq->eq;
	return STATUS_OK;
}

static uint32_t destroy_eq(struct command *c)
{
	if (c->in->destroy_eq.type != QUEUE_EQ)
		return bad_command(c, "only an EQ can be disabled");
	return object_destroy(c->adapter,
			      object_find_id(c->adapter, OBJECT_EQ, ID_EQ, c->in->destroy_eq.id));
}

static uint32_t test_eq(struct command *c)
{
	uint32_t id = c->in->eq_id;

	if (id >= MAX_EQS || !c->adapter->eqs[id])
		return bad_command(c, "there is no such EQ");
	eq_post(c->adapter, c->adapter->eqs[id], EQE_TEST, 0);
	return STATUS_OK;
}

const struct handler eq_handlers[] = {
	{ CMD_CREATE_EQ, create_eq, THROUGH(create_eq), NIC_CMD_OTHER },
	{ CMD_DESTROY_EQ, destroy_eq, THROUGH(destroy_eq), NIC_CMD_OTHER },
	{ CMD_TEST_EQ, test_eq, THROUGH(eq_id), NIC_CMD_OTHER },
	{ 0 },
};
