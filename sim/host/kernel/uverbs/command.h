// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * One uverbs command, whichever way it came, and the verbs that serve it. All return 0 or a
 * positive errno, and run under the model's lock.
 */
#ifndef SIM_HOST_KERNEL_UVERBS_COMMAND_H
#define SIM_HOST_KERNEL_UVERBS_COMMAND_H

#include <errno.h>
#include <rdma/ib_user_ioctl_verbs.h>

#include "object.h"
#include "firmware.h"
#include "kernel-headers/mana_abi.h"

/* The program's memory. It is probed before a verb runs, so no copy can fail halfway. */
struct user_buffer {
	uint64_t address;
	size_t bytes;
};

struct command {
	struct context *context;
	struct user_buffer core_in, core_out;
	struct user_buffer driver_in, driver_out;
	size_t driver_written_bytes;
};

/* How a verb departs from the usual. */
enum command_flags {
	COMMAND_MAKES_CONTEXT = 1 << 0,
	COMMAND_TAKES_DRIVER_DATA = 1 << 1,
	COMMAND_KEEPS_RESPONSE_TAIL = 1 << 2,
};

/* The checks before any verb, and what follows its success. */
int command_begin(struct command *command, unsigned int flags);
void command_end(struct command *command, unsigned int flags);

/* Reads what there is, and zeroes the rest of @to. */
void user_read(void *to, size_t bytes, struct user_buffer from);
/* Writes what fits, and zeroes the rest of @to. */
void user_write(struct user_buffer to, const void *from, size_t bytes);
bool user_is_zero_after(struct user_buffer buffer, size_t known_bytes);

/* Reads a request of which this kernel knows @known_bytes into a zeroed structure. */
int driver_request(const struct command *command, void *request, size_t min_bytes,
		   size_t known_bytes);
void driver_respond(struct command *command, const void *response, size_t bytes);

/* The two transports. */
int uverbs_write(struct context *context, const void *buffer, size_t bytes);
int uverbs_ioctl(struct context *context, void *argument);
/* For INVOKE_WRITE, with the command's buffers filled in. */
int uverbs_invoke_write(struct command *command, uint64_t number);

int context_create(struct command *command);
void device_query(struct context *context, struct ib_uverbs_ex_query_device_resp *response);
int device_query_port(struct context *context, uint64_t port,
		      struct ib_uverbs_query_port_resp *response);
int device_query_gid(struct context *context, uint64_t port, uint64_t index,
		     struct ib_uverbs_gid_entry *entry);

/* Sets @event_counts, as the kernel lays them out for that kind, to the events that were read. */
int object_destroy(struct context *context, enum mana_sim_object kind, uint64_t handle,
		   uint32_t event_counts[2]);

int pd_create(struct command *command, uint32_t *handle);
int mr_create(struct command *command, const struct ib_uverbs_reg_mr *request,
	      struct ib_uverbs_reg_mr_resp *response);
/* For these two, start is the offset into the buffer or the device memory. */
int mr_create_dmabuf(struct command *command, const struct ib_uverbs_reg_mr *request, int fd,
		     struct ib_uverbs_reg_mr_resp *response);
int mr_create_dm(struct command *command, const struct ib_uverbs_reg_mr *request,
		 uint64_t dm_handle, struct ib_uverbs_reg_mr_resp *response);
int mw_create(struct command *command, const struct ib_uverbs_alloc_mw *request,
	      struct ib_uverbs_alloc_mw_resp *response);
int dm_create(struct command *command, uint64_t bytes, uint32_t *handle);

int cq_create(struct command *command, const struct ib_uverbs_ex_create_cq *request, int event_fd,
	      struct ib_uverbs_create_cq_resp *response);

int qp_create(struct command *command, const struct ib_uverbs_ex_create_qp *request, int event_fd,
	      struct ib_uverbs_create_qp_resp *response);
int qp_modify(struct command *command, const struct ib_uverbs_modify_qp *request);

int wq_create(struct command *command, const struct ib_uverbs_ex_create_wq *request,
	      struct ib_uverbs_ex_create_wq_resp *response);
int ind_table_create(struct command *command, unsigned int entries, struct user_buffer wq_handles,
		     uint32_t *handle);

#endif
