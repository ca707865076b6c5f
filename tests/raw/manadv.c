// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Our manadv: its symbols, old callers, and the mistakes that rdma-core's lets pass. */
#include "tests/raw/port.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

static uint32_t pd_number(struct ibv_pd *pd)
{
	struct manadv_pd dv = { UINT32_MAX };
	struct manadv_obj object = { .pd = { pd, &dv } };

	assert_ok(manadv_init_obj(&object, MANADV_OBJ_PD));
	return dv.pdn;
}

TEST(symbols_have_the_versions_of_rdma_core, 0)
{
	void *library = dlopen("libmana.so.1", RTLD_NOW | RTLD_NOLOAD);

	require(library);
	assert_ptr_equal(dlvsym(library, "manadv_set_context_attr", "MANA_1.0"),
			 manadv_set_context_attr);
	assert_ptr_equal(dlvsym(library, "manadv_init_obj", "MANA_1.0"), manadv_init_obj);
	assert_ptr_equal(dlvsym(library, "manadv_alloc_pd", "MANA_1.1"), manadv_alloc_pd);
	assert_ok(dlclose(library));
}

/* Before rdma-core 65 the structure ended before its pd. Here a page without access follows it. */
TEST(the_48_byte_object_of_old_programs_is_not_overrun, 0)
{
	size_t page = sysconf(_SC_PAGESIZE), old_bytes = offsetof(struct manadv_obj, pd);
	char *pages =
		mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct port *port = port_open();
	struct manadv_obj object;
	struct manadv_rwq rwq;
	struct manadv_qp qp;
	struct manadv_cq cq;

	require(pages != MAP_FAILED && !mprotect(pages + page, page, PROT_NONE));
	port_start(port);
	object = (struct manadv_obj){ .qp = { port->tx_qp, &qp },
				      .cq = { port->tx_done.cq, &cq },
				      .rwq = { port->rx[1].wq, &rwq } };
	assert_ok(manadv_init_obj(memcpy(pages + page - old_bytes, &object, old_bytes),
				  MANADV_OBJ_QP | MANADV_OBJ_CQ | MANADV_OBJ_RWQ));
	assert_ptr_equal(qp.sq_buf, port->tx.sq_buf);
	assert_ptr_equal(cq.buf, port->tx_done.dv.buf);
	assert_ptr_equal(rwq.buf, port->rx[1].dv.buf);
	port_stop(port);
	assert_ok(munmap(pages, 2 * page));
}

TEST(unknown_requests_are_refused, 0)
{
	struct manadv_ctx_allocators allocators = {};
	struct manadv_obj object = {};

	assert_int_equal(manadv_init_obj(&object, MANADV_OBJ_PD << 1), EINVAL);
	assert_int_equal(manadv_init_obj(&object, 1ULL << 63), EINVAL);
	assert_int_equal(manadv_set_context_attr(dut.context, 1, &allocators), EOPNOTSUPP);
	assert_null(manadv_alloc_pd(dut.context, MANADV_PD_FLAGS_SHORT_PDN << 1));
	assert_true(errno == EINVAL || errno == EOPNOTSUPP);
}

TEST(only_a_raw_qp_shows_its_ring, KERNEL_7_3)
{
	static const enum ibv_qp_type types[] = { IBV_QPT_RC, IBV_QPT_UC };

	FOR_EACH(type, types) {
		struct manadv_qp dv = {};
		struct manadv_obj object = {
			.qp = { make_end(&(struct end_attr){ .type = *type })->qp, &dv }
		};

		assert_int_equal(manadv_init_obj(&object, MANADV_OBJ_QP), EINVAL);
		assert_null(dv.sq_buf);
	}
}

TEST(the_kernel_judges_a_raw_qp_on_the_rdma_device, MODEL | KERNEL_7_3)
{
	struct ibv_parent_domain_init_attr parent = {
		.pd = dut.pd,
		.comp_mask = IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT,
		.pd_context = (void *)(uintptr_t)dut.port,
	};
	struct ibv_pd *pd = own(ibv_alloc_parent_domain(dut.context, &parent));
	struct ibv_cq *cq = make_cq(DESCRIPTORS, NULL);
	struct ibv_qp_init_attr init = { .send_cq = cq,
					 .recv_cq = cq,
					 .cap = { .max_send_wr = DESCRIPTORS, .max_send_sge = 1 },
					 .qp_type = IBV_QPT_RAW_PACKET };

	catch_notices();
	assert_refused(ibv_create_qp(pd, &init), EINVAL);
	assert_int_equal(notices_with("the adapter's other device"), 1);
	expect_usable(make_unequal_pair(&(struct end_attr){ .send_cq = cq }, NULL));
}

TEST(a_parent_domain_has_the_number_of_its_pd, KERNEL_7_3)
{
	struct ibv_pd *pd = own(manadv_alloc_pd(dut.context, 0));
	struct ibv_parent_domain_init_attr attr = { .pd = pd };

	assert_int_not_equal(pd_number(pd), pd_number(dut.pd));
	assert_int_not_equal(pd_number(pd), 0);
	assert_int_equal(pd_number(own(ibv_alloc_parent_domain(dut.context, &attr))),
			 pd_number(pd));
}

TEST(a_short_pd_needs_a_kernel_that_has_them, 0)
{
	if (have(KERNEL_7_3)) {
		struct ibv_pd *pd = own(manadv_alloc_pd(dut.context, MANADV_PD_FLAGS_SHORT_PDN));

		assert_in_range(pd_number(pd), 0, UINT16_MAX);
		expect_usable(make_pair(&(struct end_attr){ .pd = pd }));
	} else {
		assert_refused(manadv_alloc_pd(dut.context, MANADV_PD_FLAGS_SHORT_PDN), EOPNOTSUPP);
	}
}

TEST(a_ring_goes_back_to_the_allocator_that_made_it, 0)
{
	struct port *port = port_open();
	struct ibv_cq *earlier = own(ibv_create_cq(port->context, DESCRIPTORS, NULL, NULL, 0));
	struct allocator later = {};

	port_start(port);
	install_allocator(port->context, &later);
	destroy(earlier);
	port_stop(port);
}

/* On Linux 6.12 one device has both kinds of CQ, and a CQ's creator must say which it wants. */
TEST(rdma_works_on_a_context_that_has_allocators, 0)
{
	static struct allocator allocator;

	install_allocator(dut.context, &allocator);
	expect_usable(make_pair(NULL));
	destroy_all();
	assert_int_equal(allocator.live, 0);
}

int main(int argc, char **argv)
{
	return run_declared_tests(argc, argv);
}
