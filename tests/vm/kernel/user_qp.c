// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Where user QPs meet the kernel series, on mana_1. The kernel's half of these tests is
 * kernel/test/user.c, on mana_0, and the two exchange numbers through debugfs.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include <rdma/ib_user_verbs.h>

#include "kernel-headers/mana_abi.h"
#include "tests/support/support.h"

#define DEBUGFS "/sys/kernel/debug/mana_ib_test/"
#define KERNEL_BUFFER_BYTES 65536
#define PAGE_BYTES 4096

static uint64_t read_number(const char *path)
{
	char text[32] = "";
	int fd = open(path, O_RDONLY);

	require(fd >= 0 && read(fd, text, sizeof(text) - 1) > 0);
	close(fd);
	return strtoull(text, NULL, 0);
}

static bool write_text(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY);
	bool written = fd >= 0 && write(fd, text, strlen(text)) > 0;

	close(fd);
	return written;
}

static void introduce(const struct end *end)
{
	char text[16];

	snprintf(text, sizeof(text), "%" PRIu32, end->qp->qp_num);
	require(write_text(DEBUGFS "user_qpn", text));
	require(write_text(DEBUGFS "kernel_qpn", "0"));
}

/* Returns NULL if the case fails. */
static void *run_kernel_case(void *name)
{
	return write_text(DEBUGFS "run", name) ? name : NULL;
}

static void connect_to_kernel(struct end *end)
{
	WAIT_UNTIL(read_number(DEBUGFS "kernel_qpn"));
	end->peer = end;
	for (enum ibv_qp_state state = IBV_QPS_INIT; state <= IBV_QPS_RTS; state++) {
		struct ibv_qp_attr attr;
		int mask = transition_attr(end, state, &attr);

		attr.dest_qp_num = read_number(DEBUGFS "kernel_qpn");
		/* The other adapter is 192.0.2.1. */
		attr.ah_attr.grh.dgid.raw[15] = 1;
		assert_ok(ibv_modify_qp(end->qp, &attr, mask));
	}
}

static void use_kernel_key(struct end *end, enum ibv_wr_opcode opcode, uint64_t offset,
			   enum ibv_wc_status status)
{
	uint32_t rkey = read_number(DEBUGFS "rkey");
	struct send send;

	build_send(&send, end, opcode, opcode, 0, KERNEL_BUFFER_BYTES);
	send.wr.wr.rdma.remote_addr = read_number(DEBUGFS "address") + offset;
	send.wr.wr.rdma.rkey = rkey;
	if (opcode == IBV_WR_SEND_WITH_INV) {
		send.wr.invalidate_rkey = rkey;
		send.wr.num_sge = 0;
	}
	assert_ok(submit(end, &send.wr));
	expect_wc(end->send_cq, opcode, status);
}

TEST(send_with_invalidate_kills_a_kernel_key, 0)
{
	struct end *end = make_end(&(struct end_attr){ .buffer_bytes = KERNEL_BUFFER_BYTES });
	pthread_t kernel;
	void *passed;

	introduce(end);
	assert_ok(pthread_create(&kernel, NULL, run_kernel_case, "user_invalidates_a_kernel_key"));
	connect_to_kernel(end);

	/* The kernel checks that the first half of its buffer ends up in the second, and stays. */
	use_kernel_key(end, IBV_WR_RDMA_READ, 0, IBV_WC_SUCCESS);
	use_kernel_key(end, IBV_WR_RDMA_WRITE, KERNEL_BUFFER_BYTES, IBV_WC_SUCCESS);
	use_kernel_key(end, IBV_WR_SEND_WITH_INV, 0, IBV_WC_SUCCESS);
	memset(end->data, 0, KERNEL_BUFFER_BYTES);
	use_kernel_key(end, IBV_WR_RDMA_WRITE, KERNEL_BUFFER_BYTES, IBV_WC_REM_ACCESS_ERR);

	assert_ok(pthread_join(kernel, &passed));
	assert_non_null(passed);
}

TEST(trap04_the_kernel_modifies_a_user_qp, 0)
{
	introduce(make_end(NULL));
	assert_non_null(run_kernel_case("trap04_user_qp_is_modified_without_udata"));
}

TEST(trap05_a_uc_qp_still_connects, 0)
{
	expect_usable(make_pair(&(struct end_attr){ .type = IBV_QPT_UC }));
}

/* Asks the kernel for an RC QP that the provider would not, and returns an errno. */
static int create_rc_qp(struct ibv_pd *pd, struct ib_uverbs_ex_create_qp core, uint32_t mask)
{
	struct ib_uverbs_ex_create_qp_resp response;
	struct {
		struct ib_uverbs_cmd_hdr header;
		struct ib_uverbs_ex_cmd_hdr extension;
		struct ib_uverbs_ex_create_qp core;
		struct mana_abi_rc_req driver;
	} request = {
		.header.command = IB_USER_VERBS_CMD_FLAG_EXTENDED | IB_USER_VERBS_EX_CMD_CREATE_QP,
		.header.in_words = sizeof(core) / 8,
		.header.out_words = sizeof(response) / 8,
		.extension.response = (uintptr_t)&response,
		.extension.provider_in_words = sizeof(request.driver) / 8,
		.core = core,
		.driver.mask = mask,
	};

	request.core.pd_handle = pd->handle;
	request.core.qp_type = IBV_QPT_RC;
	for (int i = 0; i < MANA_ABI_RC_QUEUES; i++) {
		request.driver.ring[i] = (uintptr_t)make_memory(PAGE_BYTES, 0);
		request.driver.size_bytes[i] = PAGE_BYTES;
	}
	return write(pd->context->cmd_fd, &request, sizeof(request)) < 0 ? errno : 0;
}

/* The firmware's refusal would be EPROTO, so EINVAL shows that the driver caught it. */
TEST(trap21_too_many_sges_are_refused, 0)
{
	/* The last two make the size of a WQE wrap to a small one. */
	static const uint32_t counts[] = { MAX_SEND_SGE + 1, 1 << 28, UINT32_MAX };
	/* The kernel knows of a CQ only once a QP has used it. */
	uint32_t cq = make_end(NULL)->send_cq->handle;
	struct ib_uverbs_ex_create_qp core = {
		.send_cq_handle = cq, .recv_cq_handle = cq, .max_send_wr = 1, .max_recv_wr = 1
	};

	assert_int_equal(create_rc_qp(dut.pd, core, MANA_IB_RC_MMQ_CREATE << 1), EOPNOTSUPP);
	FOR_EACH(count, counts) {
		core.max_send_sge = *count;
		assert_int_equal(create_rc_qp(dut.pd, core, MANA_IB_RC_QP_FIXED_WQE), EINVAL);
	}
}

static struct ibv_context *open_raw_device(void)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);
	struct ibv_context *context = NULL;

	require(devices);
	for (struct ibv_device **device = devices; *device; device++)
		if (!strcmp(ibv_get_device_name(*device), "manae_1"))
			context = ibv_open_device(*device);
	ibv_free_device_list(devices);
	return own(context);
}

/* The core asks for no CQs if a QP names an indirection table, whatever its type. */
TEST(trap21_a_qp_without_cqs_is_refused, 0)
{
	struct ibv_context *context = open_raw_device();
	struct ibv_pd *pd = own(ibv_alloc_pd(context));
	struct ibv_cq *cq = own(ibv_create_cq(context, 64, NULL, NULL, 0));
	struct ibv_wq_init_attr wq_attr = { .max_wr = 1, .max_sge = 1, .pd = pd, .cq = cq };
	struct ibv_wq *wq = ibv_create_wq(context, &wq_attr);
	struct ib_uverbs_ex_create_qp core = { .comp_mask = IB_UVERBS_CREATE_QP_MASK_IND_TABLE };
	struct ibv_rwq_ind_table *table;

	require(wq);
	table = ibv_create_rwq_ind_table(context,
					 &(struct ibv_rwq_ind_table_init_attr){ .ind_tbl = &wq });
	require(table);
	core.rwq_ind_tbl_handle = table->ind_tbl_handle;
	assert_int_equal(create_rc_qp(pd, core, 0), EINVAL);
	assert_ok(ibv_destroy_rwq_ind_table(table));
	assert_ok(ibv_destroy_wq(wq));
}

int main(int argc, char **argv)
{
	return run_declared_tests(argc, argv);
}
