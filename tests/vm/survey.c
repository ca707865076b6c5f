// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Sends uverbs commands, good and bad, straight to a device node and prints what comes back. The
 * output on Linux and under mana-sim must be the same, so it leaves out ids and addresses.
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <infiniband/verbs.h>
#include <rdma/ib_user_verbs.h>

#define PAGE 4096
#define UNTOUCHED 0xee
#define NO_HANDLE 999

/* What follows a command, and how much room follows its response. */
struct payload {
	union {
		uint64_t quads[16];
		uint32_t words[32];
	};
	size_t in_bytes;
	size_t out_bytes;
};

static int device;
static uint8_t *memory;
static uint32_t response[128];
static uint32_t pd, cq;

static int submit(const char *what, uint32_t code, const void *command, size_t command_bytes,
		  size_t response_bytes, const struct payload *payload)
{
	struct {
		struct ib_uverbs_cmd_hdr header;
		uint8_t body[512];
	} message;
	size_t length = sizeof(message.header) + command_bytes + payload->in_bytes;
	size_t room = response_bytes + payload->out_bytes;
	int error;

	message.header = (struct ib_uverbs_cmd_hdr){ code, length / 4, room / 4 };
	memcpy(message.body, command, command_bytes);
	memcpy(message.body + command_bytes, payload->quads, payload->in_bytes);
	if (response_bytes)
		memcpy(message.body, &(uint64_t){ (uintptr_t)response }, sizeof(uint64_t));
	memset(response, UNTOUCHED, sizeof(response));

	error = write(device, &message, length) < 0 ? errno : 0;
	printf("%s (%zu in, %zu out): %s", what, payload->in_bytes, payload->out_bytes,
	       error ? strerrorname_np(error) : "ok");
	for (size_t i = response_bytes / 4; !error && i < room / 4; i++)
		printf(" %s", response[i] == UNTOUCHED * 0x01010101U ? "untouched" : "written");
	putchar('\n');
	return error;
}

/* The arguments after the payload initialise the command. */
#define ASK(what, CODE, name, payload, ...)                                                        \
	submit(what, IB_USER_VERBS_CMD_##CODE, &(struct ib_uverbs_##name){ __VA_ARGS__ },          \
	       sizeof(struct ib_uverbs_##name), sizeof(struct ib_uverbs_##name##_resp), payload)
#define TELL(what, CODE, name, ...)                                                                \
	submit(what, IB_USER_VERBS_CMD_##CODE, &(struct ib_uverbs_##name){ __VA_ARGS__ },          \
	       sizeof(struct ib_uverbs_##name), 0, &none)
#define PAYLOAD(in, out, ...) (&(struct payload){ { { __VA_ARGS__ } }, in, out })

static const struct payload none;

static uint64_t fresh_ring(void)
{
	static size_t used;

	used += 2 * PAGE;
	return (uintptr_t)memory + used;
}

static void try_map(const char *what, size_t length, int flags, off_t offset)
{
	void *page = mmap(NULL, length, PROT_WRITE, flags, device, offset);

	printf("%s: %s\n", what, page == MAP_FAILED ? strerrorname_np(errno) : "ok");
}

static void survey_context(void)
{
	ASK("PD before a context", ALLOC_PD, alloc_pd, &none, 0);
	try_map("doorbells before a context", PAGE, MAP_SHARED, 0);
	ASK("context with data", GET_CONTEXT, get_context, PAYLOAD(8, 0, 1), 0);
	ASK("context", GET_CONTEXT, get_context, PAYLOAD(8, 16, 0), 0);
	printf("features %#x\n", response[2]);
	ASK("second context", GET_CONTEXT, get_context, &none, 0);
	try_map("doorbells", PAGE, MAP_SHARED, 0);
	try_map("two pages of doorbells", 2 * PAGE, MAP_SHARED, 0);
	try_map("doorbells at an offset", PAGE, MAP_SHARED, PAGE);
	try_map("private doorbells", PAGE, MAP_PRIVATE, 0);
	ASK("port 0", QUERY_PORT, query_port, &none, .port_num = 0);
	ASK("port 2", QUERY_PORT, query_port, &none, .port_num = 2);
	submit("unknown command", 0x7e, response, 0, 0, &none);
}

static void survey_pds(void)
{
	ASK("short PD request", ALLOC_PD, alloc_pd, PAYLOAD(4, 0, 0), 0);
	ASK("short PD number", ALLOC_PD, alloc_pd, PAYLOAD(8, 16, 1), 0);
	ASK("unknown PD flag", ALLOC_PD, alloc_pd, PAYLOAD(8, 8, 2), 0);
	ASK("PD with a zero tail", ALLOC_PD, alloc_pd, PAYLOAD(16, 4, 0), 0);
	ASK("PD with a tail", ALLOC_PD, alloc_pd, PAYLOAD(16, 8, 0, 1), 0);
	ASK("PD", ALLOC_PD, alloc_pd, &none, 0);
	pd = response[0];
	TELL("free no PD", DEALLOC_PD, dealloc_pd, NO_HANDLE);
}

static int try_mr(const char *what, const void *start, uint64_t length, uint64_t iova,
		  uint32_t access)
{
	return ASK(what, REG_MR, reg_mr, &none, .start = (uintptr_t)start, .length = length,
		   .hca_va = iova, .pd_handle = pd, .access_flags = access);
}

static void survey_mrs(void)
{
	void *read_only = mmap(NULL, 2 * PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char what[64];

	for (unsigned int bit = 0; bit < 32; bit++) {
		snprintf(what, sizeof(what), "MR with local write and access bit %u", bit);
		try_mr(what, memory, PAGE, 0, IBV_ACCESS_LOCAL_WRITE | 1U << bit);
	}
	try_mr("remote write alone", memory, PAGE, 0, IBV_ACCESS_REMOTE_WRITE);
	try_mr("empty MR", memory, 0, 0, 0);
	try_mr("empty MR inside a page", memory + 8, 0, 8, 0);
	try_mr("iova at another offset", memory, PAGE, 8, 0);
	try_mr("iova that wraps", memory, 2 * PAGE, -PAGE, 0);
	try_mr("length that wraps", memory, -PAGE, 0, 0);
	try_mr("null MR", NULL, PAGE, 0, 0);
	try_mr("read-only memory", read_only, PAGE, 0, IBV_ACCESS_REMOTE_READ);
	try_mr("read-only memory, to write", read_only, PAGE, 0, IBV_ACCESS_LOCAL_WRITE);
	munmap((char *)read_only + PAGE, PAGE);
	try_mr("half-mapped memory", read_only, 2 * PAGE, 0, 0);
	TELL("free a PD in use", DEALLOC_PD, dealloc_pd, pd);
	TELL("free a PD as an MR", DEREG_MR, dereg_mr, pd);
	for (unsigned int type = 0; type <= 3; type++)
		ASK("window", ALLOC_MW, alloc_mw, &none, .pd_handle = pd, .mw_type = type);
}

static void try_cq(const char *what, uint32_t entries, uint32_t vector,
		   const struct payload *payload)
{
	if (!ASK(what, CREATE_CQ, create_cq, payload, .cqe = entries, .comp_vector = vector,
		 .comp_channel = -1)) {
		cq = response[0];
		printf("cqe %u\n", response[1]);
	}
}

static void survey_cqs(void)
{
	try_cq("CQ with no ring", 64, 0, &none);
	try_cq("CQ with no entries", 0, 0, PAYLOAD(16, 8, fresh_ring(), 1));
	try_cq("huge CQ", 1 << 26, 0, PAYLOAD(16, 8, fresh_ring(), 1));
	try_cq("CQ on no vector", 64, 1000, PAYLOAD(16, 8, fresh_ring(), 1));
	try_cq("CQ with an unknown flag", 64, 0, PAYLOAD(16, 8, fresh_ring(), 3));
	try_cq("CQ with a tail", 64, 0, PAYLOAD(24, 8, fresh_ring(), 1, 1));
	try_cq("unaligned CQ", 64, 0, PAYLOAD(16, 8, fresh_ring() + 64, 1));
	try_cq("unmapped CQ", 64, 0, PAYLOAD(16, 8, 0, 1));
	try_cq("CQ of 100", 100, 0, PAYLOAD(16, 8, fresh_ring(), 1));
	try_cq("old CQ request", 64, 0, PAYLOAD(8, 0, fresh_ring()));
	try_cq("CQ", 64, 0, PAYLOAD(16, 16, fresh_ring(), 1));
	ASK("resize", RESIZE_CQ, resize_cq, &none, .cq_handle = cq, .cqe = 128);
	ASK("poll", POLL_CQ, poll_cq, &none, .cq_handle = cq);
	TELL("arm", REQ_NOTIFY_CQ, req_notify_cq, .cq_handle = cq);
}

static int try_qp(const char *what, uint8_t type, uint32_t sges, const struct payload *payload)
{
	return ASK(what, CREATE_QP, create_qp, payload, .pd_handle = pd, .send_cq_handle = cq,
		   .recv_cq_handle = cq, .max_send_wr = 4, .max_recv_wr = 4, .max_send_sge = sges,
		   .max_recv_sge = 1, .max_inline_data = 64, .qp_type = type);
}

static struct payload *rc_rings(size_t in_bytes, uint64_t sq_bytes, uint64_t mask)
{
	static struct payload payload;
	const uint64_t page = PAGE;

	payload = *PAYLOAD(in_bytes, 24, fresh_ring(), fresh_ring(), fresh_ring(), fresh_ring(),
			   page << 32 | sq_bytes, page << 32 | page, 0, mask << 32);
	return &payload;
}

static void survey_modify(uint32_t qp)
{
	const uint32_t init = IBV_QP_STATE | IBV_QP_PORT | IBV_QP_PKEY_INDEX | IBV_QP_ACCESS_FLAGS;
	const uint32_t path = IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
			      IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;

#define MODIFY(what, mask, state, ...)                                                             \
	TELL(what, MODIFY_QP, modify_qp, .qp_handle = qp, .attr_mask = (mask),                     \
	     .qp_state = (state), .path_mtu = IBV_MTU_1024, __VA_ARGS__)
	MODIFY("RESET to RTS", IBV_QP_STATE, IBV_QPS_RTS, .port_num = 1);
	MODIFY("no such state", IBV_QP_STATE, 9, .port_num = 1);
	MODIFY("INIT on port 2", init, IBV_QPS_INIT, .port_num = 2);
	MODIFY("unknown mask bit", init | 1 << 22, IBV_QPS_INIT, .port_num = 1);
	MODIFY("INIT", init, IBV_QPS_INIT, .port_num = 1);
	MODIFY("RTR without a GRH", path, IBV_QPS_RTR, .dest.port_num = 1);
	MODIFY("RTR on port 2", path, IBV_QPS_RTR, .dest = { .is_global = 1, .port_num = 2 });
	MODIFY("RTR from an empty GID", path, IBV_QPS_RTR,
	       .dest = { .is_global = 1, .port_num = 1, .sgid_index = 9 });
	MODIFY("RTR from no GID", path, IBV_QPS_RTR,
	       .dest = { .is_global = 1, .port_num = 1, .sgid_index = 99 });
	MODIFY("RTR to the zero GID", path, IBV_QPS_RTR,
	       .dest = { .is_global = 1, .port_num = 1, .sgid_index = 1 });
	MODIFY("ERR", IBV_QP_STATE, IBV_QPS_ERR, .port_num = 1);
	MODIFY("RESET", IBV_QP_STATE, IBV_QPS_RESET, .port_num = 1);
}

static void survey_qps(void)
{
	uint32_t qp;

	try_qp("short RC request", IBV_QPT_RC, 1, rc_rings(40, PAGE + 16, 0));
	try_qp("RC with a later kernel's mask", IBV_QPT_RC, 1, rc_rings(64, PAGE + 16, 1));
	try_qp("RC with a zero tail", IBV_QPT_RC, 1, rc_rings(64, PAGE + 16, 0));
	try_qp("RC with no rollback area", IBV_QPT_RC, 1, rc_rings(48, PAGE, 0));
	try_qp("RC with an empty ring", IBV_QPT_RC, 1, rc_rings(48, 0, 0));
	try_qp("RC with 99 SGEs", IBV_QPT_RC, 99, rc_rings(48, PAGE + 16, 0));
	try_qp("short UC request", IBV_QPT_UC, 1, rc_rings(32, PAGE, 0));
	try_qp("UD", IBV_QPT_UD, 1, &none);
	try_qp("XRC", IBV_QPT_XRC_SEND, 1, &none);
	try_qp("GSI", 1, 1, &none);
	if (try_qp("RC", IBV_QPT_RC, 1, rc_rings(48, PAGE + 16, 0)))
		return;
	qp = response[0];
	printf("limits %u %u %u %u %u\n", response[2], response[3], response[4], response[5],
	       response[6]);
	survey_modify(qp);
	ASK("query", QUERY_QP, query_qp, &none, .qp_handle = qp);
	ASK("destroy a CQ in use", DESTROY_CQ, destroy_cq, &none, .cq_handle = cq);
	ASK("destroy", DESTROY_QP, destroy_qp, PAYLOAD(0, 8, 0), .qp_handle = qp);
	ASK("destroy again", DESTROY_QP, destroy_qp, &none, .qp_handle = qp);
}

int main(int argc, char **argv)
{
	if (argc != 2)
		errx(2, "usage: uverbs-survey /dev/infiniband/uverbsN");
	device = open(argv[1], O_RDWR);
	memory = mmap(NULL, 1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (device < 0 || memory == MAP_FAILED)
		err(1, "%s", argv[1]);

	survey_context();
	survey_pds();
	survey_mrs();
	survey_cqs();
	survey_qps();
	ASK("SRQ", CREATE_SRQ, create_srq, &none, .pd_handle = pd, .max_wr = 4, .max_sge = 1);
	ASK("address handle", CREATE_AH, create_ah, &none, .pd_handle = pd,
	    .attr = { .is_global = 1, .port_num = 1 });
	return 0;
}
