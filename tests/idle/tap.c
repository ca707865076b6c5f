// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Stands between a provider and the kernel: learns the rings and ids from the commands that pass,
 * and swaps the doorbell page for plain memory. A program's own symbols come before a preloaded
 * library's, so these see each call before the model does.
 */
#include "tests/idle/idle.h"

#include <dlfcn.h>
#include <err.h>
#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/ib_user_verbs.h>
#include <rdma/rdma_user_ioctl_cmds.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "kernel-headers/mana_abi.h"

#define CQE_BYTES 64
#define ROLLBACK_BYTES 16

volatile uint64_t *idle_doorbell_page;
bool idle_traps_doorbells;
size_t idle_cq_ring_bytes;
void (*idle_command_hook)(bool before);

static int command_fd = -1;
/* Newest first, since handles and ids are reused. */
static struct idle_cq *cqs;
static struct idle_qp *qps;

static const struct ib_uverbs_attr *attribute(const struct ib_uverbs_ioctl_hdr *command,
					      uint16_t id)
{
	for (unsigned int i = 0; i < command->num_attrs; i++)
		if (command->attrs[i].attr_id == id)
			return &command->attrs[i];
	errx(1, "a command lacks attribute %#x", id);
}

/* Copies what an attribute points to, after its first @skip bytes. A missing tail reads as zero. */
static void copy_payload(void *to, size_t size, const struct ib_uverbs_attr *attr, size_t skip)
{
	size_t length = attr->len - skip;

	memset(to, 0, size);
	memcpy(to, (const char *)(uintptr_t)attr->data + skip, length < size ? length : size);
}

static void *new_record(size_t size)
{
	void *record = aligned_alloc(64, size);

	if (!record)
		err(1, "aligned_alloc");
	return memset(record, 0, size);
}

static size_t whole_pages(size_t bytes)
{
	size_t page = sysconf(_SC_PAGESIZE);

	return (bytes + page - 1) / page * page;
}

static void note_cq(const struct ib_uverbs_ioctl_hdr *command, uint32_t handle, uint32_t entries)
{
	struct idle_cq *cq = new_record(sizeof(*cq));
	struct mana_abi_cq_resp resp;
	struct mana_abi_cq_req req;

	copy_payload(&req, sizeof(req), attribute(command, UVERBS_ATTR_UHW_IN), 0);
	copy_payload(&resp, sizeof(resp), attribute(command, UVERBS_ATTR_UHW_OUT), 0);
	cq->ring = (uint8_t *)(uintptr_t)req.ring;
	cq->entries = entries;
	cq->produced = entries;
	cq->id = resp.id;
	cq->handle = handle;
	cq->older = cqs;
	cqs = cq;
	idle_cq_ring_bytes += whole_pages(entries * CQE_BYTES);
}

static struct idle_cq *cq_of_handle(uint32_t handle)
{
	for (struct idle_cq *cq = cqs; cq; cq = cq->older)
		if (cq->handle == handle)
			return cq;
	errx(1, "CQ %u was not seen being made", handle);
}

static struct idle_ring note_ring(struct idle_qp *qp, uint64_t base, uint32_t size, uint32_t id)
{
	qp->pinned_bytes += whole_pages(size);
	return (struct idle_ring){ (uint8_t *)(uintptr_t)base, size, id };
}

static void note_rc_rings(struct idle_qp *qp, const struct ib_uverbs_ioctl_hdr *command)
{
	struct idle_ring ring[MANA_ABI_RC_QUEUES];
	struct mana_abi_rc_resp resp;
	struct mana_abi_rc_req req;

	copy_payload(&req, sizeof(req), attribute(command, UVERBS_ATTR_UHW_IN), 0);
	copy_payload(&resp, sizeof(resp), attribute(command, UVERBS_ATTR_UHW_OUT), 0);
	for (int i = 0; i < MANA_ABI_RC_QUEUES; i++)
		ring[i] = note_ring(qp, req.ring[i], req.size_bytes[i], resp.id[i]);
	qp->sq = ring[MANA_ABI_RC_REQUESTER_SQ];
	qp->rq = ring[MANA_ABI_RC_RESPONDER_RQ];
	qp->read_rq = ring[MANA_ABI_RC_REQUESTER_RQ];
	qp->mmq = note_ring(qp, req.mmq_ring, req.mmq_size_bytes, resp.mmq_id);
	qp->extended = req.mask & MANA_IB_RC_QP_FIXED_WQE;
	if (qp->sq.size_bytes & ROLLBACK_BYTES) {
		qp->sq.size_bytes -= ROLLBACK_BYTES;
		qp->rollback = (const uint32_t *)(qp->sq.base + qp->sq.size_bytes);
	}
}

static void note_uc_rings(struct idle_qp *qp, const struct ib_uverbs_ioctl_hdr *command)
{
	struct idle_ring *ring[MANA_ABI_UC_QUEUES] = { &qp->sq, &qp->rq, &qp->mmq };
	struct mana_abi_uc_resp resp;
	struct mana_abi_uc_req req;

	copy_payload(&req, sizeof(req), attribute(command, UVERBS_ATTR_UHW_IN), 0);
	copy_payload(&resp, sizeof(resp), attribute(command, UVERBS_ATTR_UHW_OUT), 0);
	for (int i = 0; i < MANA_ABI_UC_QUEUES; i++)
		*ring[i] = note_ring(qp, req.ring[i], req.size_bytes[i], resp.id[i]);
}

static void note_qp(const struct ib_uverbs_ioctl_hdr *command, uint32_t type, uint32_t send_cq,
		    uint32_t recv_cq)
{
	struct idle_qp *qp = new_record(sizeof(*qp));

	if (type == IBV_QPT_RC)
		note_rc_rings(qp, command);
	else if (type == IBV_QPT_UC)
		note_uc_rings(qp, command);
	else
		errx(1, "the idle adapter has only RC and UC QPs");
	qp->send_cq = cq_of_handle(send_cq);
	qp->recv_cq = cq_of_handle(recv_cq);
	qp->older = qps;
	qps = qp;
}

/* A plain command begins with the address of its response, and then matches the extended one. */
static void note_write(const struct ib_uverbs_ioctl_hdr *command)
{
	uint64_t code = attribute(command, UVERBS_ATTR_WRITE_CMD)->data;
	size_t skip = code & IB_USER_VERBS_CMD_FLAG_EXTENDED ? 0 : sizeof(uint64_t);

	code &= IB_USER_VERBS_CMD_COMMAND_MASK;
	if (code == IB_USER_VERBS_CMD_CREATE_CQ) {
		struct ib_uverbs_create_cq_resp resp;
		struct ib_uverbs_ex_create_cq req;

		copy_payload(&req, sizeof(req), attribute(command, UVERBS_ATTR_CORE_IN), skip);
		copy_payload(&resp, sizeof(resp), attribute(command, UVERBS_ATTR_CORE_OUT), 0);
		note_cq(command, resp.cq_handle, req.cqe);
	} else if (code == IB_USER_VERBS_CMD_CREATE_QP) {
		struct ib_uverbs_ex_create_qp req;

		copy_payload(&req, sizeof(req), attribute(command, UVERBS_ATTR_CORE_IN), skip);
		note_qp(command, req.qp_type, req.send_cq_handle, req.recv_cq_handle);
	}
}

static void note_command(const struct ib_uverbs_ioctl_hdr *command)
{
	uint16_t object = command->object_id, method = command->method_id;

	if (object == UVERBS_OBJECT_DEVICE && method == UVERBS_METHOD_INVOKE_WRITE)
		note_write(command);
	else if (object == UVERBS_OBJECT_CQ && method == UVERBS_METHOD_CQ_CREATE)
		note_cq(command, attribute(command, UVERBS_ATTR_CREATE_CQ_HANDLE)->data,
			attribute(command, UVERBS_ATTR_CREATE_CQ_CQE)->data);
	else if (object == UVERBS_OBJECT_QP && method == UVERBS_METHOD_QP_CREATE)
		note_qp(command, attribute(command, UVERBS_ATTR_CREATE_QP_TYPE)->data,
			attribute(command, UVERBS_ATTR_CREATE_QP_SEND_CQ_HANDLE)->data,
			attribute(command, UVERBS_ATTR_CREATE_QP_RECV_CQ_HANDLE)->data);
}

struct idle_qp *idle_qp_of(const struct ibv_qp *verbs_qp)
{
	for (struct idle_qp *qp = qps; qp; qp = qp->older)
		if (qp->rq.id == verbs_qp->qp_num)
			return qp;
	errx(1, "QP %u was not seen being made", verbs_qp->qp_num);
}

int ioctl(int fd, unsigned long request, ...)
{
	int (*next)(int, unsigned long, ...) = dlsym(RTLD_NEXT, "ioctl");
	va_list args;
	void *command;
	int result;

	va_start(args, request);
	command = va_arg(args, void *);
	va_end(args);
	if (request != RDMA_VERBS_IOCTL)
		return next(fd, request, command);

	command_fd = fd;
	if (idle_command_hook)
		idle_command_hook(true);
	result = next(fd, request, command);
	if (!result)
		note_command(command);
	if (idle_command_hook)
		idle_command_hook(false);
	return result;
}

void *mmap(void *address, size_t length, int protection, int flags, int fd, off_t offset)
{
	void *(*next)(void *, size_t, int, int, int, off_t) = dlsym(RTLD_NEXT, "mmap");
	void *page;

	if (fd < 0 || fd != command_fd)
		return next(address, length, protection, flags, fd, offset);
	page = next(address, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	idle_doorbell_page = page;
	return idle_traps_doorbells ? next(address, length, protection, flags, fd, offset) : page;
}

void *mmap64(void *address, size_t length, int protection, int flags, int fd, off64_t offset)
{
	return mmap(address, length, protection, flags, fd, offset);
}
