// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The set-up that the examples share. */
#include "loopback.h"

#include <err.h>
#include <stdlib.h>
#include <string.h>

void check(int error, const char *what)
{
	if (error)
		errx(EXIT_FAILURE, "%s: %s", what, strerror(error < 0 ? errno : error));
}

void *need(void *object, const char *what)
{
	if (!object)
		err(EXIT_FAILURE, "%s", what);
	return object;
}

static bool is_wanted(struct ibv_device *device, const char *name, bool raw)
{
	if (name)
		return !strcmp(ibv_get_device_name(device), name);
	/* Names and their order vary between machines, but only the RDMA device has a GUID. */
	return raw == !ibv_get_device_guid(device);
}

struct ibv_context *open_device(const char *name, bool raw)
{
	struct ibv_device **list =
		need(ibv_get_device_list(NULL), "no RDMA devices (try mana-sim)");
	struct ibv_device **device = list;
	struct ibv_context *context;

	while (*device && !is_wanted(*device, name, raw))
		device++;
	if (!*device)
		errx(EXIT_FAILURE, "no device %s",
		     name ? name : "of the right kind (try mana-sim)");
	context = need(ibv_open_device(*device), "ibv_open_device");
	ibv_free_device_list(list);
	return context;
}

struct ibv_context *open_from_arguments(int argc, char **argv, int *gid_index)
{
	char *rest = "";
	long index = argc > 2 ? strtol(argv[2], &rest, 0) : 1;

	if (argc > 3 || *rest || index < 0 || index > UINT8_MAX || (argc > 1 && *argv[1] == '-'))
		errx(2, "usage: %s [DEVICE [GID_INDEX]]", argv[0]);
	*gid_index = index;
	return open_device(argv[1], false);
}

static uint8_t first_active_port(struct ibv_context *context)
{
	struct ibv_port_attr attr;

	for (uint8_t port = 1; !ibv_query_port(context, port, &attr); port++)
		if (attr.state == IBV_PORT_ACTIVE)
			return port;
	errx(EXIT_FAILURE, "no port is active");
}

void connect_loopback(struct ibv_qp *qp, const struct ibv_qp *peer, int gid_index)
{
	uint8_t port = first_active_port(qp->context);
	struct ibv_qp_attr attr = {
		.qp_access_flags = IBV_ACCESS_REMOTE_WRITE,
		.port_num = port,
		.dest_qp_num = peer->qp_num,
		.path_mtu = IBV_MTU_1024,
		.ah_attr = { .is_global = 1, .port_num = port, .grh.hop_limit = 1 },
		.min_rnr_timer = 12,
		.rnr_retry = 7,
		.timeout = 18,
		.retry_cnt = 7,
	};
	const int masks[] = {
		[IBV_QPS_INIT] = IBV_QP_ACCESS_FLAGS | IBV_QP_PORT | IBV_QP_PKEY_INDEX,
		[IBV_QPS_RTR] = IBV_QP_DEST_QPN | IBV_QP_PATH_MTU | IBV_QP_AV | IBV_QP_RQ_PSN |
				IBV_QP_MIN_RNR_TIMER | IBV_QP_MAX_DEST_RD_ATOMIC,
		[IBV_QPS_RTS] = IBV_QP_RNR_RETRY | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
				IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC,
	};

	if (ibv_query_gid(qp->context, port, gid_index, &attr.ah_attr.grh.dgid))
		errx(EXIT_FAILURE, "the device has no GID %d", gid_index);
	attr.ah_attr.grh.sgid_index = gid_index;
	for (attr.qp_state = IBV_QPS_INIT; attr.qp_state <= IBV_QPS_RTS; attr.qp_state++)
		check(ibv_modify_qp(qp, &attr, IBV_QP_STATE | masks[attr.qp_state]),
		      "ibv_modify_qp");
}
