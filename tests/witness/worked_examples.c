// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Holds a provider's output to known WQEs and doorbells. The legacy ones are what rdma-core 65
 * writes. The extended ones follow the kernel's RC QPs, to which extended_wqes.c holds many more.
 */
#include <arpa/inet.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

#include "tests/idle/idle.h"

#define LOCAL 0x7f0012345000
#define LKEY 0x1234
#define REMOTE 0x1122334455667788
#define RKEY 0xbeef01
#define FIRST_PSN 0x100

static const char *provider_folder;
static struct ibv_context *context;
static struct ibv_pd *pd;
static struct ibv_cq *cq;
static struct ibv_qp *qp;
static struct idle_qp *adapter;

/* @value has all but the queue's id, which is the kernel's choice. */
#define expect_doorbell(which, value, id) assert_int_equal(idle_doorbell(which), (value) | (id))

static void expect_bytes(const struct idle_ring *ring, uint32_t position_bytes, const char *hex)
{
	uint8_t bytes[64];
	size_t count = 0;

	for (char *end; *hex; hex = end)
		bytes[count++] = strtoul(hex, &end, 16);
	assert_memory_equal(idle_ring_at(ring, position_bytes), bytes, count);
}

static int open_qp(void **state)
{
	struct ibv_qp_init_attr attr = { .cap = { 16, 16, 2, 2, 0 }, .qp_type = IBV_QPT_RC };

	setenv("MANA_WQE_FORMAT", *state, 1);
	context = idle_open(provider_folder);
	pd = ibv_alloc_pd(context);
	attr.send_cq = attr.recv_cq = cq = ibv_create_cq(context, 64, NULL, NULL, 0);
	qp = pd && cq ? ibv_create_qp(pd, &attr) : NULL;
	if (!qp)
		return -1;
	adapter = idle_qp_of(qp);
	idle_connect(qp, IBV_MTU_1024, FIRST_PSN);
	expect_doorbell(IDLE_DB_ARM_PSN, 0x0000010001000000, adapter->read_rq.id);
	return 0;
}

static int close_qp(void **state)
{
	return ibv_destroy_qp(qp) || ibv_destroy_cq(cq) || ibv_dealloc_pd(pd) ||
	       ibv_close_device(context);
}

/* @word is the immediate, or the key to invalidate. The opcode serves as the WR's id. */
static void post(enum ibv_wr_opcode opcode, uint32_t bytes, uint32_t word)
{
	struct ibv_sge sge = { LOCAL, bytes, LKEY };
	struct ibv_send_wr *bad, wr = {
		.wr_id = opcode,
		.sg_list = &sge,
		.num_sge = bytes > 0,
		.opcode = opcode,
		.send_flags = IBV_SEND_SIGNALED,
		.invalidate_rkey = word,
		.wr.rdma = { REMOTE, RKEY },
	};

	assert_int_equal(ibv_post_send(qp, &wr, &bad), 0);
}

static void legacy_send_write_and_read(void **state)
{
	post(IBV_WR_SEND, 100, 0);
	expect_doorbell(IDLE_DB_SEND, 0x0000004000000000, adapter->sq.id);
	expect_bytes(&adapter->sq, 0x00,
		     " 01 00 00 00  02 06 00 44  42 00 01 00  01 00 00 00"
		     " 00 00 00 00  00 00 00 00  00 00 00 00  00 00 00 00"
		     " 00 50 34 12  00 7f 00 00  34 12 00 00  64 00 00 00"
		     " 00 00 00 00  00 00 00 00  00 00 00 00  00 00 00 00");

	post(IBV_WR_RDMA_WRITE_WITH_IMM, 3000, htonl(0xa1b2c3d4));
	expect_doorbell(IDLE_DB_SEND, 0x0000008000000000, adapter->sq.id);
	expect_bytes(&adapter->sq, 0x40,
		     " 00 00 00 00  01 07 00 44  46 01 01 00  02 00 00 00"
		     " 44 33 22 11  88 77 66 55  01 ef be 00  b8 0b 00 00"
		     " d4 c3 b2 a1  00 00 00 00  00 00 00 00  00 00 00 00"
		     " 00 50 34 12  00 7f 00 00  34 12 00 00  b8 0b 00 00");

	post(IBV_WR_RDMA_READ, 2048, 0);
	expect_doorbell(IDLE_DB_RECV, 0x0000002001000000, adapter->read_rq.id);
	expect_bytes(&adapter->read_rq, 0x00,
		     " 00 00 00 00  01 02 00 40  04 01 00 00  00 00 00 00"
		     " 00 50 34 12  00 7f 00 00  34 12 00 00  00 08 00 00");
	expect_doorbell(IDLE_DB_SEND, 0x000000c000000000, adapter->sq.id);
	expect_bytes(&adapter->sq, 0x80,
		     " 01 00 00 00  02 06 00 04  47 04 01 00  03 00 00 00"
		     " 44 33 22 11  88 77 66 55  01 ef be 00  00 08 00 00"
		     " 01 00 00 00  00 00 00 00  00 00 00 00  00 00 00 00"
		     " 00 00 00 00  00 00 00 00  00 00 00 00  00 00 00 00");
	assert_memory_equal(adapter->rollback, ((uint32_t[]){ 0x4b424c52, 16, 0, 4 }), 16);
}

static void legacy_receive(void **state)
{
	struct ibv_sge sge[] = { { LOCAL, 100, LKEY }, { LOCAL + 0x1000, 100, LKEY } };
	struct ibv_recv_wr *bad, wr = { .sg_list = sge, .num_sge = 2 };

	assert_int_equal(ibv_post_recv(qp, &wr, &bad), 0);
	expect_doorbell(IDLE_DB_RECV, 0x0000004001000000, adapter->rq.id);
	expect_bytes(&adapter->rq, 0x00,
		     " 00 00 00 00  02 02 00 00  00 00 00 00  00 00 00 00"
		     " 00 50 34 12  00 7f 00 00  34 12 00 00  64 00 00 00"
		     " 00 60 34 12  00 7f 00 00  34 12 00 00  64 00 00 00"
		     " 00 00 00 00  00 00 00 00  00 00 00 00  00 00 00 00");
}

static void legacy_armed_cqe_completes_two_of_three(void **state)
{
	uint64_t next_index = adapter->send_cq->entries + 1;
	struct idle_ring cqes = { adapter->send_cq->ring, 64, 0 };
	struct ibv_wc wc[3];

	legacy_send_write_and_read(state);
	idle_acknowledge(adapter, 0x103, 2);
	expect_bytes(&cqes, 0, " 07 00 00 00  02 00 00 1f  03 01 00 00  00 00 00 00");

	assert_int_equal(ibv_poll_cq(cq, 3, wc), 2);
	assert_true(wc[0].status == IBV_WC_SUCCESS && wc[0].wr_id == IBV_WR_SEND);
	assert_true(wc[1].status == IBV_WC_SUCCESS && wc[1].wr_id == IBV_WR_RDMA_WRITE_WITH_IMM);
	assert_int_equal(adapter->rollback[2], 4);
	expect_doorbell(IDLE_DB_ARM_PSN, 0x0000010501000000, adapter->read_rq.id);

	assert_int_equal(ibv_req_notify_cq(cq, 0), 0);
	expect_doorbell(IDLE_DB_CQ, 1ULL << 63 | next_index << 32, adapter->send_cq->id);
}

/* With two SGEs a WQE takes 128 bytes. The second half of these is padding, which is not read. */
static void extended_send_read_and_invalidate(void **state)
{
	post(IBV_WR_SEND, 100, 0);
	expect_doorbell(IDLE_DB_SEND, 0x0000008000000000, adapter->sq.id);
	expect_bytes(&adapter->sq, 0x00,
		     " 24 00 00 00  05 07 00 44  42 00 01 00  01 00 00 00"
		     " 00 00 00 00  00 00 00 00  00 00 00 00  00 00 00 00"
		     " 00 00 00 00  00 00 00 00  00 00 00 00  00 00 00 00"
		     " 00 50 34 12  00 7f 00 00  34 12 00 00  64 00 00 00");

	post(IBV_WR_RDMA_READ, 2048, 0);
	expect_doorbell(IDLE_DB_RECV, 0x0000002000000000, adapter->read_rq.id);
	expect_bytes(&adapter->read_rq, 0x00,
		     " 00 00 00 00  01 02 00 40  01 01 00 00  02 00 00 00"
		     " 00 50 34 12  00 7f 00 00  34 12 00 00  00 08 00 00");
	expect_doorbell(IDLE_DB_SEND, 0x0000010000000000, adapter->sq.id);
	expect_bytes(&adapter->sq, 0x80,
		     " 24 00 00 00  05 17 00 04  47 01 01 00  02 00 00 00"
		     " 44 33 22 11  88 77 66 55  01 ef be 00  00 08 00 00"
		     " 01 00 00 00  00 00 00 00  00 00 00 00  00 00 00 00"
		     " 01 00 00 00  00 00 00 00  00 00 00 00  00 00 00 00");

	post(IBV_WR_LOCAL_INV, 0, 0xabcd01);
	expect_doorbell(IDLE_DB_SEND, 0x0000004000000000, adapter->mmq.id);
	expect_bytes(&adapter->mmq, 0x00,
		     " 20 00 00 00  01 07 00 00  4c 01 00 00  03 00 00 00"
		     " 01 cd ab 00  00 00 00 00  00 00 00 00  00 00 00 00"
		     " 00 00 00 00  03 01 00 00  00 00 00 00  00 00 00 00"
		     " 01 00 00 00  00 00 00 00  00 00 00 00  00 00 00 00");

	/* The next SEND waits for the MMQ. */
	post(IBV_WR_SEND, 100, 0);
	expect_doorbell(IDLE_DB_SEND, 0x0000018000000000, adapter->sq.id);
	expect_bytes(&adapter->sq, 0x100,
		     " 24 00 00 00  05 27 00 44  62 03 01 00  03 00 00 00"
		     " 00 00 00 00  00 00 00 00  00 00 00 00  00 00 00 00"
		     " 00 00 00 00  02 00 00 00  00 00 00 00  00 00 00 00"
		     " 00 50 34 12  00 7f 00 00  34 12 00 00  64 00 00 00");
}

#define EXAMPLE(test, format)                                                                      \
	cmocka_unit_test_prestate_setup_teardown(test, open_qp, close_qp, format)

/* Usage: worked-examples PROVIDER-FOLDER [PATTERN] */
int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		EXAMPLE(legacy_send_write_and_read, "legacy"),
		EXAMPLE(legacy_receive, "legacy"),
		EXAMPLE(legacy_armed_cqe_completes_two_of_three, "legacy"),
		EXAMPLE(extended_send_read_and_invalidate, "extended"),
	};

	provider_folder = argc > 1 ? argv[1] : "/";
	if (argc > 2)
		cmocka_set_test_filter(argv[2]);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
