// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Registers memory, and keeps the table that finds an MR by its lkey. */
#include "core/mr.h"

#include <stdlib.h>
#include <unistd.h>

#include "kernel-headers/newer_uapi.h"
#include "libibverbs/newer_flags.h"

#include "core/control.h"
#include "core/core.h"
#include "core/memlock.h"

static struct mana_mr_list *bucket(struct mana_context *ctx, uint32_t lkey)
{
	/* A key's format is the firmware's business, so mix all of its bits. */
	return &ctx->mrs[((lkey * UINT32_C(0x9e3779b1)) >> 16) % MANA_MR_BUCKETS];
}

static bool find_view(struct mana_pd *pd, uint32_t lkey, int access, struct mana_mr_view *view)
{
	struct mana_context *ctx = to_context(pd->ibv.context);
	struct mana_mr *mr;

	mana_lock(&ctx->mr_lock);
	LIST_FOREACH(mr, bucket(ctx, lkey), link) {
		if (mr->view.lkey == lkey && to_pd(mr->verbs.ibv.pd)->base == pd->base &&
		    (mr->verbs.access & access) == access) {
			mr->viewed = true;
			*view = mr->view;
			break;
		}
	}
	mana_unlock(&ctx->mr_lock);
	return mr;
}

bool mana_mr_view(struct mana_pd *pd, uint32_t lkey, struct mana_mr_view *view)
{
	return find_view(pd, lkey, IBV_ACCESS_LOCAL_WRITE, view);
}

void *mana_mr_reach(struct mana_pd *pd, const struct ibv_sge *sge, int access)
{
	struct mana_mr_view view;
	uint64_t offset;

	if (!find_view(pd, sge->lkey, access, &view) || !view.data)
		return NULL;
	offset = sge->addr - view.iova;
	return offset <= view.length && sge->length <= view.length - offset ? view.data + offset :
									      NULL;
}

static struct mana_mr *mr_alloc(struct ibv_pd *pd, uint64_t iova, size_t length,
				enum verbs_mr_type type, int access)
{
	struct mana_mr *mr;

	if (access & IBV_ACCESS_ON_DEMAND)
		return verbs_refuse_probe_null(pd->context, EOPNOTSUPP,
					       "register MR: the adapter has no on-demand paging");
	mr = calloc(1, sizeof(*mr));
	if (!mr)
		return verbs_refuse_null(pd->context, ENOMEM, "register MR");
	mr->verbs = (struct verbs_mr){
		.ibv = { .context = pd->context, .pd = pd, .length = length },
		.type = type,
		.access = access,
	};
	mr->iova = iova;
	mr->view.iova = access & IBV_ACCESS_ZERO_BASED ? 0 : iova;
	mr->view.length = length;
	return mr;
}

/* Ends a registration that the kernel has refused. Returns NULL. */
static void *mr_refused(struct mana_mr *mr, int err)
{
	verbs_log_refusal(mr->verbs.ibv.context, err,
			  "register MR: the kernel refused %zu bytes with access %#x",
			  mr->verbs.ibv.length, mr->verbs.access);
	free(mr);
	errno = err;
	return NULL;
}

/* The kernel charges an MR for every page that it touches, even if another has it too. */
static uint64_t pinned_bytes(const struct mana_mr *mr)
{
	uint64_t page_bytes = getpagesize(), offset = (uintptr_t)mr->verbs.ibv.addr % page_bytes;

	if (mr->verbs.type != VERBS_MR_ORDINARY)
		return 0;
	return roundup(offset + mr->verbs.ibv.length, page_bytes);
}

static struct ibv_mr *mr_publish(struct mana_mr *mr)
{
	struct ibv_mr *ibv = &mr->verbs.ibv;
	struct mana_context *ctx = to_context(ibv->context);

	mr->view.lkey = ibv->lkey;
	/* An MR that the kernel would not let go of comes back with its old time. */
	if (!mr->view.registered_at)
		mr->view.registered_at = ++ctx->mr_clock;
	mana_pd_hold(to_pd(ibv->pd));
	ctx->mr_pinned_bytes += pinned_bytes(mr);
	mana_lock(&ctx->mr_lock);
	LIST_INSERT_HEAD(bucket(ctx, ibv->lkey), mr, link);
	mana_unlock(&ctx->mr_lock);
	return ibv;
}

/*
 * Portable programs grant rights to operations that this adapter never performs, and give hints
 * that it cannot use. Some kernels refuse those flags, so we leave them out.
 */
static int kernel_access(int access)
{
	int ignored = IBV_ACCESS_MW_BIND | IBV_ACCESS_HUGETLB | VERBS_ACCESS_FLUSH;

	/* Without LOCAL_WRITE this one is a mistake, which the kernel reports. */
	if (access & IBV_ACCESS_LOCAL_WRITE)
		ignored |= IBV_ACCESS_REMOTE_ATOMIC;
	return access & ~ignored;
}

/* Returns an MR that the kernel knows, and that is not yet in our table. */
static struct mana_mr *kernel_reg(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
				  int access)
{
	struct mana_mr *mr = mr_alloc(pd, iova, length, VERBS_MR_ORDINARY, access);
	struct ib_uverbs_reg_mr req = {
		.start = (uintptr_t)addr,
		.length = length,
		.hca_va = iova,
		.pd_handle = pd->handle,
		.access_flags = kernel_access(access),
	};
	struct ib_uverbs_reg_mr_resp resp = { 0 };
	int err;

	if (!mr)
		return NULL;
	err = uverbs_cmd(&to_context(pd->context)->kernel, IB_USER_VERBS_CMD_REG_MR,
			 .request = UVERBS_SPAN(req), .response = UVERBS_SPAN(resp));
	if (err)
		return mr_refused(mr, err);
	mr->verbs.ibv.addr = addr;
	mr->verbs.ibv.handle = resp.mr_handle;
	mr->verbs.ibv.lkey = resp.lkey;
	mr->verbs.ibv.rkey = resp.rkey;
	mr->view.data = addr;
	return mr;
}

struct ibv_mr *mana_reg_mr(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova, int access)
{
	struct mana_mr *mr = kernel_reg(pd, addr, length, iova, access);

	if (mr)
		return mr_publish(mr);
	mana_explain_memlock(pd->context, errno);
	return NULL;
}

struct ibv_mr *mana_reg_own_mr(struct ibv_pd *pd, void *addr, size_t length, int access)
{
	struct mana_mr *mr = kernel_reg(pd, addr, length, (uintptr_t)addr, access);

	return mr ? mr_publish(mr) : NULL;
}

/* The first of @attrs is the new handle. */
static struct ibv_mr *reg_by_method(struct mana_mr *mr, uint16_t method,
				    struct ib_uverbs_attr *attrs, size_t count)
{
	struct mana_context *ctx = to_context(mr->verbs.ibv.context);
	int err = uverbs_invoke(&ctx->kernel, UVERBS_OBJECT_MR, method, attrs, count);

	mr->verbs.ibv.handle = attrs[0].data;
	return err ? mr_refused(mr, err) : mr_publish(mr);
}

struct ibv_mr *mana_reg_dmabuf_mr(struct ibv_pd *pd, uint64_t offset, size_t length, uint64_t iova,
				  int fd, int access)
{
	struct mana_mr *mr = mr_alloc(pd, iova, length, VERBS_MR_DMABUF, access);
	int flags = kernel_access(access);

	if (!mr)
		return NULL;

	struct ib_uverbs_attr attrs[] = {
		uverbs_object(UVERBS_ATTR_REG_DMABUF_MR_HANDLE, 0),
		uverbs_object(UVERBS_ATTR_REG_DMABUF_MR_PD_HANDLE, pd->handle),
		uverbs_in(UVERBS_ATTR_REG_DMABUF_MR_OFFSET, UVERBS_SPAN(offset)),
		uverbs_in(UVERBS_ATTR_REG_DMABUF_MR_LENGTH, UVERBS_SPAN(length)),
		uverbs_in(UVERBS_ATTR_REG_DMABUF_MR_IOVA, UVERBS_SPAN(iova)),
		uverbs_in(UVERBS_ATTR_REG_DMABUF_MR_FD, UVERBS_SPAN(fd)),
		uverbs_in(UVERBS_ATTR_REG_DMABUF_MR_ACCESS_FLAGS, UVERBS_SPAN(flags)),
		uverbs_out(UVERBS_ATTR_REG_DMABUF_MR_RESP_LKEY, UVERBS_SPAN(mr->verbs.ibv.lkey)),
		uverbs_out(UVERBS_ATTR_REG_DMABUF_MR_RESP_RKEY, UVERBS_SPAN(mr->verbs.ibv.rkey)),
	};

	return reg_by_method(mr, UVERBS_METHOD_REG_DMABUF_MR, attrs, ARRAY_SIZE(attrs));
}

struct ibv_mr *mana_reg_dm_mr(struct ibv_pd *pd, struct ibv_dm *dm, uint64_t offset, size_t length,
			      unsigned int access)
{
	struct mana_mr *mr = mr_alloc(pd, 0, length, VERBS_MR_NULL, access);
	int flags = kernel_access(access);

	if (!mr)
		return NULL;

	struct ib_uverbs_attr attrs[] = {
		uverbs_object(UVERBS_ATTR_REG_DM_MR_HANDLE, 0),
		uverbs_object(UVERBS_ATTR_REG_DM_MR_PD_HANDLE, pd->handle),
		uverbs_object(UVERBS_ATTR_REG_DM_MR_DM_HANDLE, mana_dm_handle(dm)),
		uverbs_in(UVERBS_ATTR_REG_DM_MR_OFFSET, UVERBS_SPAN(offset)),
		uverbs_in(UVERBS_ATTR_REG_DM_MR_LENGTH, UVERBS_SPAN(length)),
		uverbs_in(UVERBS_ATTR_REG_DM_MR_ACCESS_FLAGS, UVERBS_SPAN(flags)),
		uverbs_out(UVERBS_ATTR_REG_DM_MR_RESP_LKEY, UVERBS_SPAN(mr->verbs.ibv.lkey)),
		uverbs_out(UVERBS_ATTR_REG_DM_MR_RESP_RKEY, UVERBS_SPAN(mr->verbs.ibv.rkey)),
	};

	return reg_by_method(mr, UVERBS_METHOD_DM_MR_REG, attrs, ARRAY_SIZE(attrs));
}

static void tell_observers(struct mana_context *ctx)
{
	struct mana_mr_observer *observer;

	mana_control_lock(ctx);
	LIST_FOREACH(observer, &ctx->mr_observers, link)
		observer->deregistered(observer, ++ctx->mr_clock);
	mana_control_unlock_and_run_deferred(ctx);
}

static void mr_unpublish(struct mana_mr *mr)
{
	struct mana_context *ctx = to_context(mr->verbs.ibv.context);

	mana_lock(&ctx->mr_lock);
	LIST_REMOVE(mr, link);
	mana_unlock(&ctx->mr_lock);
	ctx->mr_pinned_bytes -= pinned_bytes(mr);
	if (mr->viewed)
		tell_observers(ctx);
	mana_pd_release(to_pd(mr->verbs.ibv.pd));
}

static int kernel_dereg(struct mana_mr *mr)
{
	return uverbs_release(&to_context(mr->verbs.ibv.context)->kernel,
			      IB_USER_VERBS_CMD_DEREG_MR, mr->verbs.ibv.handle);
}

/* The MR leaves our table first: as soon as the kernel is done, another thread may get its key. */
static int dereg(struct mana_mr *mr)
{
	int err;

	mr_unpublish(mr);
	err = kernel_dereg(mr);
	if (err)
		mr_publish(mr);
	return err;
}

int mana_dereg_mr(struct verbs_mr *verbs)
{
	struct mana_mr *mr = container_of(verbs, struct mana_mr, verbs);
	int err = dereg(mr);

	if (err)
		return verbs_refuse(verbs->ibv.context, err, "deregister MR: the kernel refused");
	free(mr);
	return 0;
}

/* Frees an MR that is not in the table, or leaves it to its PD if the kernel refuses. */
static void mr_discard(struct mana_mr *mr, struct mana_pd *pd)
{
	struct mana_context *ctx = to_context(pd->ibv.context);

	if (!kernel_dereg(mr)) {
		free(mr);
		return;
	}
	mana_lock(&ctx->mr_lock);
	LIST_INSERT_HEAD(&pd->base->abandoned, mr, link);
	mana_unlock(&ctx->mr_lock);
}

/*
 * The kernel driver cannot change an MR. So we register a new one, deregister the old, and move the
 * new into the program's struct. In that order, a failure leaves the old MR as it was.
 */
int mana_rereg_mr(struct verbs_mr *verbs, int flags, struct ibv_pd *pd, void *addr, size_t length,
		  int access)
{
	struct mana_mr *mr = container_of(verbs, struct mana_mr, verbs), *new;
	struct ibv_context *ibv = verbs->ibv.context;
	uint64_t iova = (uintptr_t)addr;
	int err;

	if (!(flags & IBV_REREG_MR_CHANGE_TRANSLATION)) {
		addr = verbs->ibv.addr;
		length = verbs->ibv.length;
		iova = mr->iova;
	}
	if (!(flags & IBV_REREG_MR_CHANGE_PD))
		pd = verbs->ibv.pd;
	if (!(flags & IBV_REREG_MR_CHANGE_ACCESS))
		access = verbs->access;
	if (!flags || !pd || pd->context != ibv)
		return verbs_refuse(ibv, EINVAL,
				    "reregister MR: no flag, or no PD of this context");

	new = kernel_reg(pd, addr, length, iova, access);
	if (!new) {
		mana_explain_memlock(ibv, errno);
		return errno;
	}
	err = dereg(mr);
	if (err) {
		mr_discard(new, to_pd(pd));
		return verbs_refuse(ibv, err,
				    "reregister MR: the kernel will not free the old one");
	}
	*mr = *new;
	free(new);
	mr_publish(mr);
	return 0;
}

void mana_mr_abandon(struct ibv_mr *ibv)
{
	struct mana_mr *mr = container_of(ibv, struct mana_mr, verbs.ibv);

	mr_unpublish(mr);
	mr_discard(mr, to_pd(ibv->pd));
}

int mana_mr_reap_abandoned(struct mana_pd *pd)
{
	struct mana_mr *mr = LIST_FIRST(&pd->abandoned), *next;

	for (; mr; mr = next) {
		int err = kernel_dereg(mr);

		if (err)
			return err;
		next = LIST_NEXT(mr, link);
		LIST_REMOVE(mr, link);
		free(mr);
	}
	return 0;
}
