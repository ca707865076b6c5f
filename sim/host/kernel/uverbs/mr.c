// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Protection domains, memory regions of each kind, windows and device memory. */
#include <linux/magic.h>
#include <sys/vfs.h>

#include "command.h"
#include "sim/host/adapter/model.h"
#include "sim/host/os/libc.h"
#include "sim/host/os/memory.h"

#define DEVICE_MEMORY_MAX_BYTES (16 << 20)

enum {
	ACCESS_6_12 = IB_UVERBS_ACCESS_LOCAL_WRITE | IB_UVERBS_ACCESS_REMOTE_WRITE |
		      IB_UVERBS_ACCESS_REMOTE_READ,
	ACCESS_7_3 = ACCESS_6_12 | IB_UVERBS_ACCESS_REMOTE_ATOMIC | IB_UVERBS_ACCESS_MW_BIND |
		     IB_UVERBS_ACCESS_ZERO_BASED,
	/* On-demand paging and the two kinds of flush, which the device does not claim. */
	ACCESS_UNCLAIMED = IB_UVERBS_ACCESS_ON_DEMAND | 1 << 8 | 1 << 9,
	ACCESS_OF_CORE = ACCESS_7_3 | ACCESS_UNCLAIMED | IB_UVERBS_ACCESS_HUGETLB,
};

struct mr {
	struct object object;
	struct nic_mr nic;
	void *mapping; /* Ours, of a dma-buf. */
	size_t mapping_bytes;
};

struct dm {
	struct object object;
	uint64_t bytes;
	unsigned char memory[];
};

int pd_create(struct command *command, uint32_t *handle)
{
	struct mana_abi_pd_req request = { 0 };
	struct mana_abi_pd_resp response = { 0 };
	struct object *pd;
	int error = 0;

	if (kernel_is_recent() && command->driver_in.bytes)
		error = driver_request(command, &request, sizeof(request), sizeof(request));
	if (!error && request.mask & ~MANA_IB_PD_SHORT_PDN)
		error = EOPNOTSUPP;
	if (error || (error = firmware_accepts(NIC_CMD_ALLOC_PD)))
		return error;

	pd = object_new(command->context, MANA_SIM_PD, sizeof(*pd));
	if (!pd)
		return ENOMEM;
	error = object_take_id(pd, ID_PD);
	if (error) {
		object_free(pd);
		return error;
	}
	response.pdn = pd->ids[ID_PD];
	if (kernel_is_recent())
		driver_respond(command, &response, sizeof(response));
	*handle = pd->handle;
	return 0;
}

/* @refusal is what the driver says to a flag that the core lets through. */
static int check_access(uint32_t access, int refusal)
{
	const uint32_t changes_memory =
		IB_UVERBS_ACCESS_REMOTE_WRITE | IB_UVERBS_ACCESS_REMOTE_ATOMIC;

	access &= ~IB_UVERBS_ACCESS_OPTIONAL_RANGE;
	if (access & ~ACCESS_OF_CORE ||
	    (access & changes_memory && !(access & IB_UVERBS_ACCESS_LOCAL_WRITE)))
		return EINVAL;
	if (access & ACCESS_UNCLAIMED)
		return EOPNOTSUPP;
	return access & ~(kernel_is_recent() ? ACCESS_7_3 : ACCESS_6_12) ? refusal : 0;
}

static bool is_writable(uint32_t access)
{
	return access & (IB_UVERBS_ACCESS_LOCAL_WRITE | IB_UVERBS_ACCESS_MW_BIND);
}

static struct nic_mr_attr attributes_of(const struct ib_uverbs_reg_mr *request, uint64_t start)
{
	uint32_t access = request->access_flags;

	return (struct nic_mr_attr){
		.type = access & IB_UVERBS_ACCESS_ZERO_BASED ? NIC_MR_ZERO_BASED : NIC_MR_VIRTUAL,
		.rights = NIC_LOCAL_READ |
			  (access & IB_UVERBS_ACCESS_LOCAL_WRITE ? NIC_LOCAL_WRITE : 0) |
			  (access & IB_UVERBS_ACCESS_REMOTE_READ ? NIC_REMOTE_READ : 0) |
			  (access & IB_UVERBS_ACCESS_REMOTE_WRITE ? NIC_REMOTE_WRITE : 0) |
			  (access & IB_UVERBS_ACCESS_REMOTE_ATOMIC ? NIC_REMOTE_ATOMIC : 0) |
			  (access & IB_UVERBS_ACCESS_MW_BIND ? NIC_BIND : 0),
		.iova = access & IB_UVERBS_ACCESS_ZERO_BASED ? 0 : request->hca_va,
		.region = { .start = start, .length = request->length },
	};
}

static void mr_undo(struct object *object)
{
	struct mr *mr = (struct mr *)object;

	nic_mr_destroy(model_nic(), &mr->nic);
	if (mr->mapping)
		memory_unmap(mr->mapping, mr->mapping_bytes);
}

static bool is_window(const struct nic_mr_attr *attr)
{
	return attr->type == NIC_MR_WINDOW_1 || attr->type == NIC_MR_WINDOW_2;
}

static int start_key(struct mr *mr, struct nic_mr_attr *attr)
{
	if (firmware_accepts(is_window(attr) ? NIC_CMD_ALLOC_MW : NIC_CMD_REG_MR) ||
	    object_take_id(&mr->object, ID_KEY))
		return EPROTO;
	attr->key = mr->object.ids[ID_KEY];
	if (nic_mr_create(model_nic(), &mr->nic, attr))
		return is_window(attr) ? EOPNOTSUPP : EPROTO;
	mr->object.undo = mr_undo;
	mr->object.resource->mr.key = attr->key;
	mr->object.resource->mr.bytes = attr->region.length;
	return 0;
}

/* Makes an MR or a window. @memory is the request, if it is for the program's own memory. */
static int add_key(struct context *context, uint32_t pd_handle, struct nic_mr_attr attr,
		   const struct ib_uverbs_reg_mr *memory, struct ib_uverbs_reg_mr_resp *response)
{
	struct object *pd = object_find(context, MANA_SIM_PD, pd_handle);
	struct mr *mr;
	int error = 0;

	if (!pd)
		return EINVAL;
	mr = object_new(context, is_window(&attr) ? MANA_SIM_MW : MANA_SIM_MR, sizeof(*mr));
	if (!mr)
		return ENOMEM;
	object_use(&mr->object, pd);
	attr.pd = pd->ids[ID_PD];
	if (memory)
		error = object_pin(&mr->object, memory->start, memory->length,
				   is_writable(memory->access_flags));
	if (error || (error = start_key(mr, &attr))) {
		object_free(&mr->object);
		return error;
	}
	response->mr_handle = mr->object.handle;
	response->lkey = response->rkey = attr.key;
	return 0;
}

static int check_range(const struct ib_uverbs_reg_mr *request)
{
	if ((request->start ^ request->hca_va) % getpagesize() || !request->length ||
	    request->start + request->length < request->start ||
	    request->hca_va + request->length < request->hca_va)
		return EINVAL;
	return 0;
}

int mr_create(struct command *command, const struct ib_uverbs_reg_mr *request,
	      struct ib_uverbs_reg_mr_resp *response)
{
	int error = check_range(request);

	if (error || (error = check_access(request->access_flags, EINVAL)))
		return error;
	return add_key(command->context, request->pd_handle, attributes_of(request, request->start),
		       request, response);
}

/* Few machines can make a dma-buf without root, so a memfd passes for one too. */
static int check_dmabuf(int fd, uint64_t end)
{
	struct statfs system;
	struct stat status;

	if (fstatfs(fd, &system) || libc()->fstat(fd, &status))
		return EBADF;
	if (system.f_type != DMA_BUF_MAGIC && libc()->fcntl(fd, F_GET_SEALS) < 0)
		return EINVAL;
	return end > (uint64_t)status.st_size ? EINVAL : 0;
}

int mr_create_dmabuf(struct command *command, const struct ib_uverbs_reg_mr *request, int fd,
		     struct ib_uverbs_reg_mr_resp *response)
{
	uint64_t in_page = request->start % getpagesize(), bytes = in_page + request->length;
	int protection = PROT_READ | (is_writable(request->access_flags) ? PROT_WRITE : 0);
	int error = kernel_is_recent() ? check_range(request) : EOPNOTSUPP;
	struct nic_mr_attr attr;
	struct mr *mr;
	void *mapping;

	if (error || (error = check_access(request->access_flags, EOPNOTSUPP)) ||
	    (error = check_dmabuf(fd, request->start + request->length)))
		return error;
	mapping = memory_map(NULL, bytes, protection, MAP_SHARED, fd, request->start - in_page);
	if (!mapping)
		return errno;
	firmware_add_region(bytes);
	attr = attributes_of(request, (uintptr_t)mapping + in_page);
	error = add_key(command->context, request->pd_handle, attr, NULL, response);
	if (error) {
		memory_unmap(mapping, bytes);
		return error;
	}
	mr = object_find(command->context, MANA_SIM_MR, response->mr_handle);
	mr->mapping = mapping;
	mr->mapping_bytes = bytes;
	return 0;
}

int mr_create_dm(struct command *command, const struct ib_uverbs_reg_mr *request,
		 uint64_t dm_handle, struct ib_uverbs_reg_mr_resp *response)
{
	struct dm *dm = object_find(command->context, MANA_SIM_DM, dm_handle);
	struct nic_mr_attr attr = attributes_of(request, 0);
	int error = check_access(request->access_flags, EOPNOTSUPP);

	if (!dm || !(request->access_flags & IB_UVERBS_ACCESS_ZERO_BASED) ||
	    request->start > dm->bytes || request->length > dm->bytes - request->start)
		return EINVAL;
	if (error)
		return error;
	attr.type = NIC_MR_DEVICE;
	attr.device_memory = dm->memory + request->start;
	error = add_key(command->context, request->pd_handle, attr, NULL, response);
	if (!error)
		object_use(object_find(command->context, MANA_SIM_MR, response->mr_handle),
			   &dm->object);
	return error;
}

int mw_create(struct command *command, const struct ib_uverbs_alloc_mw *request,
	      struct ib_uverbs_alloc_mw_resp *response)
{
	struct nic_mr_attr attr = { .type = request->mw_type == 1 ? NIC_MR_WINDOW_1 :
								    NIC_MR_WINDOW_2 };
	struct ib_uverbs_reg_mr_resp made = { 0 };
	int error;

	if (!kernel_is_recent())
		return EOPNOTSUPP;
	if (request->mw_type != 1 && request->mw_type != 2)
		return EINVAL;
	error = add_key(command->context, request->pd_handle, attr, NULL, &made);
	response->mw_handle = made.mr_handle;
	response->rkey = made.rkey;
	return error;
}

int dm_create(struct command *command, uint64_t bytes, uint32_t *handle)
{
	struct dm *dm;

	if (firmware_accepts(NIC_CMD_ALLOC_DM) || !bytes || bytes > DEVICE_MEMORY_MAX_BYTES)
		return EPROTO;
	dm = object_new(command->context, MANA_SIM_DM, sizeof(*dm) + bytes);
	if (!dm)
		return ENOMEM;
	dm->bytes = bytes;
	*handle = dm->object.handle;
	return 0;
}
