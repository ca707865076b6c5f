// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The part of libibverbs' private provider ABI that we use. rdma-core does not install its header,
 * so these are our own declarations; provider_register() checks them against the running library.
 */
#ifndef PROVIDER_ABI_H
#define PROVIDER_ABI_H

#include <assert.h>
#include <stdbool.h>
#include <stddef.h>

#include <infiniband/verbs.h>

enum verbs_match_kind {
	VERBS_MATCH_END,
	VERBS_MATCH_PCI,
	VERBS_MATCH_MODALIAS,
	VERBS_MATCH_DRIVER_ID,
};

struct verbs_match {
	void *data;
	uint64_t driver_id;
	uint16_t vendor;
	uint16_t device;
	uint8_t kind;
};

/* The start of what libibverbs has learnt of a device before it looks for a provider. */
struct verbs_sysfs_device {
	char unused_0[24];
	const struct verbs_match *match; /* In the table of the provider being asked, or NULL. */
	char unused_32[80];
	char name[IBV_SYSFS_NAME_MAX];
	char unused_176[776];
	uint32_t driver_id;
};

struct verbs_device {
	struct ibv_device ibv;
	const struct verbs_driver *driver;
	int references;
	void *links[2];
	void *sysfs;
	uint64_t core_support;
};

struct verbs_driver {
	const char *name;
	uint32_t min_kernel_abi;
	uint32_t max_kernel_abi;
	const struct verbs_match *matches;
	const void *static_providers;
	bool (*match_device)(struct verbs_sysfs_device *sysfs);
	struct verbs_context *(*alloc_context)(struct ibv_device *device, int cmd_fd, void *data);
	struct verbs_context *(*import_context)(struct ibv_device *device, int cmd_fd);
	struct verbs_device *(*alloc_device)(void *sysfs);
	void (*free_device)(struct verbs_device *device);
};

/* The library undoes its fork protection only for an ordinary MR. */
enum verbs_mr_type {
	VERBS_MR_ORDINARY = 0,
	VERBS_MR_NULL = 1,
	VERBS_MR_DMABUF = 3,
};

struct verbs_mr {
	struct ibv_mr ibv;
	uint32_t type;
	int access;
};

#define VERBS_QP_HAS_EX (1U << 1)

/* Every QP needs this tail: ibv_qp_to_qp_ex() reads it unchecked. */
struct verbs_qp {
	union {
		struct ibv_qp ibv;
		struct ibv_qp_ex ex;
	};
	uint32_t mask;
	void *xrcd;
};

static_assert(sizeof(struct verbs_match) == 24, "verbs_match_ent");
static_assert(sizeof(struct verbs_driver) == 72, "verbs_device_ops");
static_assert(sizeof(struct verbs_device) == 712, "verbs_device");
static_assert(offsetof(struct verbs_device, sysfs) == 696, "verbs_device");
static_assert(offsetof(struct verbs_sysfs_device, driver_id) == 952, "verbs_sysfs_dev");
static_assert(sizeof(struct verbs_mr) == 56, "verbs_mr");

/*
 * The verbs that a provider may supply. Those left null fail with EOPNOTSUPP. Each also has a slot
 * in provider_abi.c, and a stand-in for forked children in inherited.c.
 */
struct provider_ops {
	struct ibv_dm *(*alloc_dm)(struct ibv_context *, struct ibv_alloc_dm_attr *);
	struct ibv_mw *(*alloc_mw)(struct ibv_pd *, enum ibv_mw_type);
	struct ibv_pd *(*alloc_parent_domain)(struct ibv_context *,
					      struct ibv_parent_domain_init_attr *);
	struct ibv_pd *(*alloc_pd)(struct ibv_context *);
	struct ibv_td *(*alloc_td)(struct ibv_context *, struct ibv_td_init_attr *);
	/* Is told of each event that ibv_get_async_event() is about to return. */
	void (*async_event)(struct ibv_context *, struct ibv_async_event *);
	struct ibv_ah *(*create_ah)(struct ibv_pd *, struct ibv_ah_attr *);
	struct ibv_cq *(*create_cq)(struct ibv_context *, int, struct ibv_comp_channel *, int);
	struct ibv_cq_ex *(*create_cq_ex)(struct ibv_context *, struct ibv_cq_init_attr_ex *);
	struct ibv_qp *(*create_qp)(struct ibv_pd *, struct ibv_qp_init_attr *);
	struct ibv_qp *(*create_qp_ex)(struct ibv_context *, struct ibv_qp_init_attr_ex *);
	struct ibv_rwq_ind_table *(*create_rwq_ind_table)(struct ibv_context *,
							  struct ibv_rwq_ind_table_init_attr *);
	struct ibv_srq *(*create_srq)(struct ibv_pd *, struct ibv_srq_init_attr *);
	struct ibv_wq *(*create_wq)(struct ibv_context *, struct ibv_wq_init_attr *);
	int (*dealloc_mw)(struct ibv_mw *);
	int (*dealloc_pd)(struct ibv_pd *);
	int (*dealloc_td)(struct ibv_td *);
	int (*dereg_mr)(struct verbs_mr *);
	int (*destroy_ah)(struct ibv_ah *);
	int (*destroy_cq)(struct ibv_cq *);
	int (*destroy_qp)(struct ibv_qp *);
	int (*destroy_rwq_ind_table)(struct ibv_rwq_ind_table *);
	int (*destroy_srq)(struct ibv_srq *);
	int (*destroy_wq)(struct ibv_wq *);
	void (*free_context)(struct ibv_context *);
	int (*free_dm)(struct ibv_dm *);
	int (*modify_qp)(struct ibv_qp *, struct ibv_qp_attr *, int);
	int (*modify_srq)(struct ibv_srq *, struct ibv_srq_attr *, int);
	int (*poll_cq)(struct ibv_cq *, int, struct ibv_wc *);
	int (*post_recv)(struct ibv_qp *, struct ibv_recv_wr *, struct ibv_recv_wr **);
	int (*post_send)(struct ibv_qp *, struct ibv_send_wr *, struct ibv_send_wr **);
	int (*post_srq_recv)(struct ibv_srq *, struct ibv_recv_wr *, struct ibv_recv_wr **);
	int (*query_device_ex)(struct ibv_context *, const struct ibv_query_device_ex_input *,
			       struct ibv_device_attr_ex *, size_t);
	int (*query_port)(struct ibv_context *, uint8_t, struct ibv_port_attr *);
	int (*query_qp)(struct ibv_qp *, struct ibv_qp_attr *, int, struct ibv_qp_init_attr *);
	int (*query_srq)(struct ibv_srq *, struct ibv_srq_attr *);
	struct ibv_mr *(*reg_dm_mr)(struct ibv_pd *, struct ibv_dm *, uint64_t, size_t,
				    unsigned int);
	struct ibv_mr *(*reg_dmabuf_mr)(struct ibv_pd *, uint64_t, size_t, uint64_t, int, int);
	struct ibv_mr *(*reg_mr)(struct ibv_pd *, void *, size_t, uint64_t, int);
	int (*req_notify_cq)(struct ibv_cq *, int);
	int (*rereg_mr)(struct verbs_mr *, int, struct ibv_pd *, void *, size_t, int);
	int (*resize_cq)(struct ibv_cq *, int);
};

/* Public symbols of libibverbs that only its private header declares. */
int ibv_dontfork_range(void *base, size_t size);
int ibv_dofork_range(void *base, size_t size);
const char *ibv_get_sysfs_path(void);
int ibv_read_sysfs_file(const char *folder, const char *file, char *text, size_t size);

/* Offers @driver to libibverbs, or says in one line why that library does not fit this build. */
void provider_register(const struct verbs_driver *driver);

/*
 * Returns @size_bytes of zeroed memory that begin with an initialised verbs_context. It takes
 * @cmd_fd over, also when it fails.
 */
void *provider_context_alloc(struct ibv_device *device, int cmd_fd, size_t size_bytes,
			     uint32_t driver_id, const struct provider_ops *ops);

/* Replaces those of the context's verbs that are not null in @ops. */
void provider_context_set_ops(struct verbs_context *context, const struct provider_ops *ops);

/* Closes the context's command and async descriptors, and frees it. */
void provider_context_free(struct verbs_context *context);

#endif
