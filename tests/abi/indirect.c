// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Public types that no exported function names, because they pass as void pointers or as integers.
 * This function names them, so that libabigail watches them too.
 */
#include <infiniband/drain.h>
#include <infiniband/manadv.h>

void indirect_types(struct manadv_ctx_allocators *allocators, enum manadv_obj_type obj_type,
		    enum manadv_wqe_format format, enum manadv_kernel_feature feature,
		    enum ibv_drain_flags flags, enum ibv_drain_queues queues)
{
}
