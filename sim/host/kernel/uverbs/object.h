// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Contexts, and what all the objects in them have in common. The model's lock covers everything. */
#ifndef SIM_HOST_KERNEL_UVERBS_OBJECT_H
#define SIM_HOST_KERNEL_UVERBS_OBJECT_H

#include "event.h"
#include "uverbs.h"
#include "sim/host/kernel/resources.h"
#include "sim/host/os/config.h"
#include "sim/host/os/file.h"

#define container_of(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

/* What our firmware reports, where the adapter leaves it to us. */
enum {
	MAX_QPS = 4096,
	MAX_CQS = 4096,
	MAX_QP_WR = NIC_MAX_RING_BYTES / 512,
	COMPLETION_VECTORS = 4,
};

/* An open device node. */
struct context {
	struct host_file file;
	LIST_ENTRY(context) link;
	unsigned int device;
	bool removed;
	struct resource *resource;
	uint32_t doorbell_page; /* 0 until GET_CONTEXT. */

	struct object **objects; /* By handle. */
	uint32_t handles;
	uint32_t lowest_free_handle;

	LIST_HEAD(, event_file) event_files;
	struct event_file *default_events;
};

static inline bool context_has_port(const struct context *context, uint64_t port)
{
	return host_has_port(host_config(), context->device, port);
}

enum id_space {
	ID_PD,
	ID_KEY,
	ID_CQ,
	ID_SEND_QUEUE,
	ID_RECEIVE_QUEUE,
	ID_SPACES,
};

/* The first member of each kind. It records what the object holds, so failures unwind alike. */
struct object {
	struct context *context;
	enum mana_sim_object kind;
	uint32_t handle;
	unsigned int users;
	struct resource *resource;
	struct object *uses[3];
	uint32_t ids[ID_SPACES]; /* 0 where it has none. */
	uint64_t pinned_bytes;
	struct event_source events;
	struct observed_queue *queues;
	unsigned int queue_count;
	/* Undoes the rest. Set once there is something to undo. */
	void (*undo)(struct object *object);
};

/* Returns a zeroed object of @bytes that has a handle, or NULL if memory is short. */
void *object_new(struct context *context, enum mana_sim_object kind, size_t bytes);
void *object_find(struct context *context, enum mana_sim_object kind, uint64_t handle);
void object_free(struct object *object);
void objects_free_all(struct context *context);

/* Keeps @other from being destroyed before @object. */
void object_use(struct object *object, struct object *other);

/* Returns 0 or an errno. A queue's id has its low two bits clear, and a key's tag is 0. */
int object_take_id(struct object *object, enum id_space space);
void object_return_id(struct object *object, enum id_space space);

/* Each charges, checks and faults in the program's memory. Both return 0 or an errno. */
int object_pin(struct object *object, uint64_t address, uint64_t bytes, bool writable);
int object_take_ring(struct object *object, uint64_t address, uint64_t bytes,
		     struct nic_region *ring);

/* For an async descriptor that was not named: the context's first. */
#define DEFAULT_EVENTS (-1)

/* Says where the object's async events go. Returns 0 or an errno. */
int object_bind_events(struct object *object, uint64_t user_handle, int fd);

void object_count(enum mana_sim_object kind, int change);
void object_counts_reset(void);

static inline bool kernel_has_two_devices(void)
{
	return host_device_count(host_config()) > 1;
}

/* Whether the kernel checks driver data strictly, and has all that came after Linux 6.17. */
static inline bool kernel_is_recent(void)
{
	return host_config()->kernel >= HOST_KERNEL_7_3;
}

static inline bool kernel_is_next(void)
{
	return host_config()->kernel == HOST_KERNEL_NEXT;
}

#endif
