// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Memory regions. */
#ifndef MANA_MR_H
#define MANA_MR_H

#include "core/pd.h"

/* How the CPU reaches an MR, for software that must do the device's checks itself. */
struct mana_mr_view {
	uint32_t lkey;
	uint64_t iova;
	uint64_t length;
	/* The context's mr_clock then. It tells two MRs apart that firmware gave the same key. */
	uint64_t registered_at;
	char *data; /* NULL for a dma-buf or device memory. */
};

struct mana_mr {
	struct verbs_mr verbs;
	uint64_t iova; /* As given, even for a zero-based MR. */
	struct mana_mr_view view;
	/* Under the context's MR lock. */
	LIST_ENTRY(mana_mr) link;
	bool viewed;
};

/* Is told, under the control lock, when an MR that has been viewed is deregistered. */
struct mana_mr_observer {
	void (*deregistered)(struct mana_mr_observer *observer, uint64_t mr_time);
	LIST_ENTRY(mana_mr_observer) link; /* In the context, under the control lock. */
};

/*
 * Finds an MR of @pd that has IBV_ACCESS_LOCAL_WRITE, and marks it as viewed, so that the observers
 * are told when it is deregistered.
 */
bool mana_mr_view(struct mana_pd *pd, uint32_t lkey, struct mana_mr_view *view);

/*
 * Returns where the CPU finds an SGE, or NULL unless it lies within an MR of @pd that has @access
 * and is ordinary memory. This too counts as viewing the MR.
 */
void *mana_mr_reach(struct mana_pd *pd, const struct ibv_sge *sge, int access);

/*
 * Registers memory of the provider's own, which the caller keeps out of fork(). A failure is not
 * shown to the user, as the caller may do with less.
 */
struct ibv_mr *mana_reg_own_mr(struct ibv_pd *pd, void *addr, size_t length, int access);

/*
 * Deregisters an MR of our own, which no queue uses any more. Should the kernel refuse, it stays
 * with its PD, whose deallocation tries again.
 */
void mana_mr_abandon(struct ibv_mr *ibv);
int mana_mr_reap_abandoned(struct mana_pd *pd);

struct ibv_mr *mana_reg_mr(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova, int access);
struct ibv_mr *mana_reg_dmabuf_mr(struct ibv_pd *pd, uint64_t offset, size_t length, uint64_t iova,
				  int fd, int access);
struct ibv_mr *mana_reg_dm_mr(struct ibv_pd *pd, struct ibv_dm *dm, uint64_t offset, size_t length,
			      unsigned int access);
int mana_rereg_mr(struct verbs_mr *verbs, int flags, struct ibv_pd *pd, void *addr, size_t length,
		  int access);
int mana_dereg_mr(struct verbs_mr *verbs);

#endif
