// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Opens the idle adapter, connects its QPs, and writes CQEs as docs/hardware-interface.md says. */
#include "tests/idle/idle.h"

#include <dlfcn.h>
#include <endian.h>
#include <err.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define PORT 1
#define CQE_WORDS 16
#define CQE_IS_SEND (1U << 24)
#define CQE_OWNER_SHIFT 29
#define ACK_SYNDROME (0x1fU << 24)
#define UNIT_BYTES 32
#define SGE_BYTES 16
#define RECV_SGE_COUNT_OFFSET 4
#define RECV_SGE_OFFSET 16

enum {
	CQE_UC_SENT = 1,
	CQE_RECEIVED_SEND = 3,
	CQE_ARMED = 7,
};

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

struct ibv_context *idle_open(const char *provider_folder)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);
	struct ibv_context *context = NULL;

	for (int i = 0; devices && devices[i] && !context; i++)
		if (!strcmp(ibv_get_device_name(devices[i]), "mana_0"))
			context = ibv_open_device(devices[i]);
	if (!context || !idle_doorbell_page)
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

void idle_connect(struct ibv_qp *qp, enum ibv_mtu mtu, uint32_t psn)
{
	struct ibv_qp_attr attr = {
		.port_num = PORT,
		.path_mtu = mtu,
		.dest_qp_num = qp->qp_num,
		.rq_psn = psn,
		.sq_psn = psn,
		.max_rd_atomic = 1,
		.max_dest_rd_atomic = 1,
		.ah_attr = { .is_global = 1, .port_num = PORT, .grh.hop_limit = 1 },
	};

	if (ibv_query_gid(qp->context, PORT, 0, &attr.ah_attr.grh.dgid))
		err(1, "ibv_query_gid");
	idle_qp_of(qp)->rq_consumed_bytes = 0;
	modify(qp, &attr, IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS, 0);
	modify(qp, &attr, IBV_QPS_RTR,
	       IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN,
	       IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
	modify(qp, &attr, IBV_QPS_RTS, IBV_QP_SQ_PSN,
	       IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC);
}

/* Every type that we write ends within five words, so the rest of a slot stays zero. */
static inline void write_cqe(struct idle_cq *cq, uint32_t queue, const uint32_t body[5])
{
	uint32_t *cqe = (uint32_t *)cq->ring + CQE_WORDS * (cq->produced & (cq->entries - 1));
	uint32_t owner = cq->produced >> __builtin_ctz(cq->entries);

	for (int i = 0; i < 5; i++)
		cqe[i] = htole32(body[i]);
	/* A poller that sees the owner must see the body. */
	__atomic_store_n(&cqe[CQE_WORDS - 1], htole32(queue | owner << CQE_OWNER_SHIFT),
			 __ATOMIC_RELEASE);
	cq->produced++;
}

void idle_acknowledge(struct idle_qp *qp, uint32_t psn, uint32_t msn)
{
	uint32_t body[5] = { CQE_ARMED, ACK_SYNDROME | (msn & IDLE_PSN_MASK), psn & IDLE_PSN_MASK };

	write_cqe(qp->send_cq, qp->read_rq.id, body);
}

void idle_sent(struct idle_qp *qp, uint32_t position_bytes)
{
	/* The position in 32-byte units starts at bit 5, so it reads as bytes. */
	uint32_t body[5] = { CQE_UC_SENT, position_bytes };

	write_cqe(qp->send_cq, qp->sq.id | CQE_IS_SEND, body);
}

void *idle_receive(struct idle_qp *qp, uint32_t length)
{
	const uint8_t *wqe = idle_ring_at(&qp->rq, qp->rq_consumed_bytes);
	uint32_t body[5] = { CQE_RECEIVED_SEND, length, 0, 0, qp->rq_consumed_bytes };
	uint32_t wqe_bytes = RECV_SGE_OFFSET + SGE_BYTES * wqe[RECV_SGE_COUNT_OFFSET];
	uint64_t address;

	memcpy(&address, wqe + RECV_SGE_OFFSET, sizeof(address));
	qp->rq_consumed_bytes += (wqe_bytes + UNIT_BYTES - 1) & -UNIT_BYTES;
	write_cqe(qp->recv_cq, qp->rq.id, body);
	return (void *)(uintptr_t)le64toh(address);
}
