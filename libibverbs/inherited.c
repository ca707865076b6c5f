// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The verbs of a context in a forked child, and the fork handlers that install them. */
#include "libibverbs/inherited.h"

#include <unistd.h>

#include "libibverbs/log.h"
#include "libibverbs/provider_abi.h"

/* The contexts that this process has opened. The lock is held across a fork. */
static LIST_HEAD(, verbs_fork_guard) guards;
static pthread_mutex_t guards_lock = PTHREAD_MUTEX_INITIALIZER;

int verbs_refuse_inherited(void)
{
	return verbs_refuse_limit(
		NULL, EIO,
		"a forked child cannot use its parent's context; open the device after the fork");
}

static void *refuse_object(void)
{
	verbs_refuse_inherited();
	return NULL;
}

/* For the destroy verbs. A child that merely runs its parent's destructors has lost nothing. */
static int refuse_quietly(void)
{
	return verbs_refuse(NULL, EIO, "a forked child cannot destroy its parent's objects");
}

static int refuse_poll_cq(struct ibv_cq *cq, int room, struct ibv_wc *wc)
{
	(void)cq, (void)room, (void)wc;
	return -verbs_refuse_inherited();
}

static int refuse_post_recv(struct ibv_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
	(void)qp;
	*bad_wr = wr;
	return verbs_refuse_inherited();
}

static int refuse_post_send(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr)
{
	(void)qp;
	*bad_wr = wr;
	return verbs_refuse_inherited();
}

static int refuse_post_srq_recv(struct ibv_srq *srq, struct ibv_recv_wr *wr,
				struct ibv_recv_wr **bad_wr)
{
	(void)srq;
	*bad_wr = wr;
	return verbs_refuse_inherited();
}

static void ignore_async_event(struct ibv_context *context, struct ibv_async_event *event)
{
	(void)context, (void)event;
}

/* The functions that are cast use no argument, so each serves every verb with its return type. */
static const struct provider_ops inherited_ops = {
	.alloc_dm = (void *)refuse_object,
	.alloc_mw = (void *)refuse_object,
	.alloc_parent_domain = (void *)refuse_object,
	.alloc_pd = (void *)refuse_object,
	.alloc_td = (void *)refuse_object,
	.async_event = ignore_async_event,
	.create_ah = (void *)refuse_object,
	.create_cq = (void *)refuse_object,
	.create_cq_ex = (void *)refuse_object,
	.create_qp = (void *)refuse_object,
	.create_qp_ex = (void *)refuse_object,
	.create_rwq_ind_table = (void *)refuse_object,
	.create_srq = (void *)refuse_object,
	.create_wq = (void *)refuse_object,
	.dealloc_mw = (void *)refuse_quietly,
	.dealloc_pd = (void *)refuse_quietly,
	.dealloc_td = (void *)refuse_quietly,
	.dereg_mr = (void *)refuse_quietly,
	.destroy_ah = (void *)refuse_quietly,
	.destroy_cq = (void *)refuse_quietly,
	.destroy_qp = (void *)refuse_quietly,
	.destroy_rwq_ind_table = (void *)refuse_quietly,
	.destroy_srq = (void *)refuse_quietly,
	.destroy_wq = (void *)refuse_quietly,
	.free_dm = (void *)refuse_quietly,
	.modify_qp = (void *)verbs_refuse_inherited,
	.modify_srq = (void *)verbs_refuse_inherited,
	.poll_cq = refuse_poll_cq,
	.post_recv = refuse_post_recv,
	.post_send = refuse_post_send,
	.post_srq_recv = refuse_post_srq_recv,
	.query_qp = (void *)verbs_refuse_inherited,
	.query_srq = (void *)verbs_refuse_inherited,
	.reg_dm_mr = (void *)refuse_object,
	.reg_dmabuf_mr = (void *)refuse_object,
	.reg_mr = (void *)refuse_object,
	.req_notify_cq = (void *)verbs_refuse_inherited,
	.rereg_mr = (void *)verbs_refuse_inherited,
	.resize_cq = (void *)verbs_refuse_inherited,
};

static void lock_guards(void)
{
	pthread_mutex_lock(&guards_lock);
}

static void unlock_guards(void)
{
	pthread_mutex_unlock(&guards_lock);
}

static void disable_contexts_in_child(void)
{
	struct verbs_fork_guard *guard;

	LIST_FOREACH(guard, &guards, link)
		provider_context_set_ops(guard->context, &inherited_ops);
	LIST_INIT(&guards);
	unlock_guards();
}

__attribute__((constructor)) static void watch_forks(void)
{
	pthread_atfork(lock_guards, unlock_guards, disable_contexts_in_child);
}

void verbs_fork_guard_add(struct verbs_fork_guard *guard, struct verbs_context *context)
{
	guard->context = context;
	guard->opener = getpid();
	lock_guards();
	LIST_INSERT_HEAD(&guards, guard, link);
	unlock_guards();
}

void verbs_fork_guard_remove(struct verbs_fork_guard *guard)
{
	lock_guards();
	LIST_REMOVE(guard, link);
	unlock_guards();
}

bool verbs_is_inherited(const struct verbs_fork_guard *guard)
{
	return getpid() != guard->opener;
}
