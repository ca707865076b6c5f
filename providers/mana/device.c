// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The plug-in's entry: registers with libibverbs, and opens and closes contexts. */
#include "mana.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/core.h"
#include "core/mr.h"
#include "qp/data/data.h"
#include "raw/raw.h"
#include "soft/context.h"
#include "soft/srq/srq.h"
#include "soft/ud/ud.h"

static void mana_free_context(struct ibv_context *ibv);

static const struct provider_ops mana_ops = {
	.alloc_dm = mana_alloc_dm,
	.alloc_mw = mana_alloc_mw,
	.alloc_parent_domain = mana_alloc_parent_domain,
	.alloc_pd = mana_alloc_pd,
	.alloc_td = mana_alloc_td,
	.async_event = mana_take_async_event,
	.create_ah = mana_create_ah,
	.create_cq = mana_create_cq,
	.create_cq_ex = mana_create_cq_ex,
	.create_qp = mana_create_qp,
	.create_qp_ex = mana_create_qp_ex,
	.create_rwq_ind_table = mana_create_rwq_ind_table,
	.create_srq = mana_create_srq,
	.create_wq = mana_create_wq,
	.dealloc_mw = mana_dealloc_mw,
	.dealloc_pd = mana_dealloc_pd,
	.dealloc_td = mana_dealloc_td,
	.dereg_mr = mana_dereg_mr,
	.destroy_ah = mana_destroy_ah,
	.destroy_cq = mana_destroy_cq,
	.destroy_qp = mana_destroy_qp,
	.destroy_rwq_ind_table = mana_destroy_rwq_ind_table,
	.destroy_srq = mana_destroy_srq,
	.destroy_wq = mana_destroy_wq,
	.free_context = mana_free_context,
	.free_dm = mana_free_dm,
	.modify_qp = mana_modify_qp,
	.modify_srq = mana_modify_srq,
	.poll_cq = mana_poll_cq,
	.post_recv = mana_post_recv,
	.post_send = mana_post_send,
	.post_srq_recv = mana_post_srq_recv,
	.query_device_ex = mana_query_device_ex,
	.query_port = mana_query_port,
	.query_qp = mana_query_qp,
	.query_srq = mana_query_srq,
	.reg_dm_mr = mana_reg_dm_mr,
	.reg_dmabuf_mr = mana_reg_dmabuf_mr,
	.reg_mr = mana_reg_mr,
	.req_notify_cq = mana_req_notify_cq,
	.resize_cq = mana_resize_cq,
	.rereg_mr = mana_rereg_mr,
};

static bool read_environment(struct mana_context *ctx)
{
	struct mana_soft_context *soft = to_soft(ctx);

	soft->ud.enabled = true;
	return mana_config_read(&ctx->config) && mana_srq_config_read(&soft->srq_config) &&
	       mana_config_switch("MANA_UD", &soft->ud.enabled);
}

static int get_context(struct mana_context *ctx, struct verbs_device *device)
{
	struct mana_abi_context_resp resp = { 0 };
	uint64_t core_support = 0;
	uint32_t vectors = 0;
	struct ib_uverbs_attr attrs[] = {
		uverbs_out(UVERBS_ATTR_GET_CONTEXT_NUM_COMP_VECTORS, UVERBS_SPAN(vectors)),
		uverbs_out(UVERBS_ATTR_GET_CONTEXT_CORE_SUPPORT, UVERBS_SPAN(core_support)),
		uverbs_out(UVERBS_ATTR_UHW_OUT, UVERBS_SPAN(resp)),
	};
	int err;

	err = uverbs_method(&ctx->kernel, UVERBS_OBJECT_DEVICE, UVERBS_METHOD_GET_CONTEXT, attrs);
	if (err)
		return err;
	ctx->verbs.context.num_comp_vectors = vectors;
	ctx->features = resp.features;
	/* Every context of the device stores the same value. */
	__atomic_store_n(&device->core_support, core_support, __ATOMIC_RELAXED);
	return 0;
}

static int map_doorbells(struct mana_context *ctx)
{
	ctx->doorbells = mmap(NULL, getpagesize(), PROT_WRITE, MAP_SHARED, ctx->kernel.fd, 0);
	return ctx->doorbells == MAP_FAILED ? errno : 0;
}

static struct verbs_context *open_context(struct ibv_device *device, int cmd_fd)
{
	struct mana_context *ctx;
	struct ibv_context *ibv;
	int err;

	ctx = provider_context_alloc(device, cmd_fd, sizeof(struct mana_soft_context),
				     MANA_DRIVER_ID, &mana_ops);
	if (!ctx)
		return NULL;
	ibv = to_ibv_context(ctx);
	ctx->kernel = (struct uverbs_file){ cmd_fd, MANA_DRIVER_ID };
	ctx->can_fence_threads = mana_fence_threads_init();
	mana_control_init(ctx);
	mana_qp_table_init(&ctx->qps);

	err = read_environment(ctx) ? 0 : EINVAL;
	if (!err)
		err = get_context(ctx, container_of(device, struct verbs_device, ibv));
	if (!err)
		err = mana_query_kernel(ctx);
	if (!err)
		err = map_doorbells(ctx);
	if (err)
		goto free_context;
	mana_status_open(ctx);
	err = mana_thread_start(ctx);
	if (err)
		goto close_status;

	verbs_fork_guard_add(&ctx->fork_guard, &ctx->verbs);
	verbs_log(ibv, VERBS_LOG_INFO, "opened, with kernel features %#llx and %s WQEs",
		  (unsigned long long)ctx->features,
		  mana_prefers_extended_wqes(ctx) ? "extended" : "legacy");
	return &ctx->verbs;

close_status:
	mana_status_close(ctx);
	munmap(ctx->doorbells, getpagesize());
free_context:
	verbs_log_refusal(ibv, err, "open device");
	provider_context_free(&ctx->verbs);
	errno = err;
	return NULL;
}

static struct verbs_context *mana_alloc_context(struct ibv_device *device, int cmd_fd, void *data)
{
	struct verbs_context *context;
	int cancel_state;

	(void)data;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	context = open_context(device, cmd_fd);
	pthread_setcancelstate(cancel_state, NULL);
	return context;
}

static void close_context(struct mana_context *ctx)
{
	verbs_fork_guard_remove(&ctx->fork_guard);
	mana_ud_watcher_stop(&to_soft(ctx)->ud);
	mana_thread_stop(ctx);
	mana_status_close(ctx);
	munmap(ctx->doorbells, getpagesize());
	mana_qp_table_free(&ctx->qps);
}

/* Sends no command and follows no pointer, since the fork may have come in the middle of a verb. */
static void close_inherited_context(struct mana_context *ctx)
{
	mana_thread_close_inherited(ctx);
	mana_status_close(ctx);
	munmap(ctx->doorbells, getpagesize());
}

static void mana_free_context(struct ibv_context *ibv)
{
	struct mana_context *ctx = to_context(ibv);
	int cancel_state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	if (verbs_is_inherited(&ctx->fork_guard))
		close_inherited_context(ctx);
	else
		close_context(ctx);
	provider_context_free(&ctx->verbs);
	pthread_setcancelstate(cancel_state, NULL);
}

static struct verbs_device *mana_alloc_device(void *sysfs)
{
	(void)sysfs;
	return calloc(1, sizeof(struct verbs_device));
}

static void mana_free_device(struct verbs_device *device)
{
	free(device);
}

static const struct verbs_match mana_matches[] = {
	{ .kind = VERBS_MATCH_DRIVER_ID, .driver_id = MANA_DRIVER_ID },
	/* Without netlink, libibverbs has no driver id to go by. */
	{ .kind = VERBS_MATCH_PCI, .vendor = MANA_PCI_VENDOR, .device = MANA_PCI_DEVICE },
	{ .kind = VERBS_MATCH_PCI, .vendor = MANA_PCI_VENDOR, .device = MANA_PCI_DEVICE_PF },
	{ .kind = VERBS_MATCH_PCI, .vendor = MANA_PCI_VENDOR, .device = MANA_PCI_DEVICE_PF2 },
	{ .kind = VERBS_MATCH_END },
};

static const struct verbs_driver mana_driver = {
	.name = "mana",
	.min_kernel_abi = MANA_UVERBS_ABI_VERSION,
	.max_kernel_abi = MANA_UVERBS_ABI_VERSION,
	.matches = mana_matches,
	.match_device = mana_match_device,
	.alloc_context = mana_alloc_context,
	.alloc_device = mana_alloc_device,
	.free_device = mana_free_device,
};

bool mana_is_our_context(struct ibv_context *ibv)
{
	return ibv && container_of(ibv->device, struct verbs_device, ibv)->driver == &mana_driver;
}

__attribute__((constructor)) static void mana_register(void)
{
	provider_register(&mana_driver);
}
