// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Opens the model's device and connects QPs, with plain verbs. */
#include "tests/idle/setup.h"

#include <dlfcn.h>
#include <err.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define RETRY_FOR_EVER 7

static void check_provider(struct ibv_context *context, const char *folder)
{
	char loaded[PATH_MAX], wanted[PATH_MAX];
	Dl_info info;

	if (!dladdr((void *)context->ops.post_send, &info) || !realpath(info.dli_fname, loaded) ||
	    !realpath(folder, wanted))
		errx(1, "cannot tell whether the provider is in %s", folder);
	if (strncmp(loaded, wanted, strlen(wanted)))
		errx(1, "the provider is %s, which is not in %s", loaded, wanted);
}

struct ibv_context *setup_open(const char *provider_folder)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);
	struct ibv_context *context = NULL;

	for (int i = 0; devices && devices[i] && !context; i++)
		if (!strcmp(ibv_get_device_name(devices[i]), "mana_0"))
			context = ibv_open_device(devices[i]);
	if (!context)
		errx(1, "cannot open mana_0: run this under mana-sim");
	ibv_free_device_list(devices);
	check_provider(context, provider_folder);
	return context;
}

static void modify(struct ibv_qp *qp, struct ibv_qp_attr *attr, enum ibv_qp_state state, int mask,
		   int rc_mask)
{
	attr->qp_state = state;
	mask |= IBV_QP_STATE | (qp->qp_type == IBV_QPT_RC ? rc_mask : 0);
	if ((errno = ibv_modify_qp(qp, attr, mask)))
		err(1, "cannot move a QP to state %d", state);
}

void setup_connect(struct ibv_qp *qp, const struct ibv_qp *peer, enum ibv_mtu mtu, uint32_t psn)
{
	struct ibv_qp_attr attr = {
		.port_num = SETUP_PORT,
		.qp_access_flags = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ,
		.path_mtu = mtu,
		.dest_qp_num = peer->qp_num,
		.rq_psn = psn,
		.sq_psn = psn,
		.min_rnr_timer = 1,
		.rnr_retry = RETRY_FOR_EVER,
		.max_rd_atomic = 1,
		.max_dest_rd_atomic = 1,
		.ah_attr = { .is_global = 1, .port_num = SETUP_PORT, .grh.hop_limit = 1 },
	};

	if (ibv_query_gid(qp->context, SETUP_PORT, 0, &attr.ah_attr.grh.dgid))
		err(1, "ibv_query_gid");
	modify(qp, &attr, IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS, 0);
	modify(qp, &attr, IBV_QPS_RTR,
	       IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN,
	       IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
	modify(qp, &attr, IBV_QPS_RTS, IBV_QP_SQ_PSN,
	       IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC);
}
