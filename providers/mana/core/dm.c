// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Device memory. It can be registered and used by WRs, but the CPU cannot reach it. */
#include "core/core.h"

#include <stdlib.h>

struct mana_dm {
	struct ibv_dm ibv;
	uint32_t handle;
};

uint32_t mana_dm_handle(struct ibv_dm *ibv)
{
	return container_of(ibv, struct mana_dm, ibv)->handle;
}

static int refuse_copy(struct ibv_dm *dm)
{
	return verbs_refuse(dm->context, EOPNOTSUPP, "copy: only WRs can reach device memory");
}

static int copy_to_dm(struct ibv_dm *dm, uint64_t offset, const void *from, size_t length)
{
	(void)offset, (void)from, (void)length;
	return refuse_copy(dm);
}

static int copy_from_dm(void *to, struct ibv_dm *dm, uint64_t offset, size_t length)
{
	(void)to, (void)offset, (void)length;
	return refuse_copy(dm);
}

struct ibv_dm *mana_alloc_dm(struct ibv_context *ibv, struct ibv_alloc_dm_attr *attr)
{
	struct ib_uverbs_attr attrs[] = {
		uverbs_object(UVERBS_ATTR_ALLOC_DM_HANDLE, 0),
		uverbs_in(UVERBS_ATTR_ALLOC_DM_LENGTH, UVERBS_SPAN(attr->length)),
		uverbs_in(UVERBS_ATTR_ALLOC_DM_ALIGNMENT, UVERBS_SPAN(attr->log_align_req)),
	};
	struct mana_dm *dm;
	int err;

	if (attr->comp_mask)
		return verbs_refuse_null(ibv, EINVAL, "alloc DM: unknown comp_mask");
	dm = calloc(1, sizeof(*dm));
	if (!dm)
		return verbs_refuse_null(ibv, ENOMEM, "alloc DM");
	err = uverbs_method(&to_context(ibv)->kernel, UVERBS_OBJECT_DM, UVERBS_METHOD_DM_ALLOC,
			    attrs);
	if (err) {
		free(dm);
		return verbs_refuse_null(ibv, err, "alloc DM: the kernel refused");
	}
	dm->ibv.context = ibv;
	dm->ibv.memcpy_to_dm = copy_to_dm;
	dm->ibv.memcpy_from_dm = copy_from_dm;
	dm->handle = attrs[0].data;
	return &dm->ibv;
}

int mana_free_dm(struct ibv_dm *ibv)
{
	struct ib_uverbs_attr attrs[] = {
		uverbs_object(UVERBS_ATTR_FREE_DM_HANDLE, mana_dm_handle(ibv)),
	};
	int err;

	err = uverbs_destroyed(uverbs_method(&to_context(ibv->context)->kernel, UVERBS_OBJECT_DM,
					     UVERBS_METHOD_DM_FREE, attrs));
	if (err)
		return verbs_refuse(ibv->context, err, "free DM: the kernel refused");
	free(container_of(ibv, struct mana_dm, ibv));
	return 0;
}
