// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Creating a UD QP, its states, and what its end leaves behind. */
#include "tests/ud/fixture.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/folder.h"

static struct ibv_qp *try_create(uint64_t send_ops)
{
	struct ibv_cq *cq = make_cq(2, NULL);
	struct ibv_qp_init_attr_ex attr = {
		.send_cq = cq,
		.recv_cq = cq,
		.qp_type = IBV_QPT_UD,
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.pd = dut.pd,
		.send_ops_flags = send_ops,
	};

	return ibv_create_qp_ex(dut.context, &attr);
}

TEST(a_query_returns_what_was_set, 0)
{
	struct end *a = make_ud(&(struct end_attr){ .send_sge = 6, .inline_bytes = 64 });
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	assert_ok(ibv_query_qp(a->qp, &attr, IBV_QP_STATE | IBV_QP_QKEY | IBV_QP_CAP, &init));
	assert_int_equal(attr.qp_state, IBV_QPS_RTS);
	assert_int_equal(attr.qkey, QKEY);
	assert_int_equal(attr.port_num, dut.port);
	assert_int_equal(init.qp_type, IBV_QPT_UD);
	assert_memory_equal(&init.cap, &a->cap, sizeof(a->cap));
}

TEST(a_wrong_transition_or_mask_changes_nothing, 0)
{
	const int to_init = IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY;
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_INIT, .port_num = dut.port };
	struct end *a = make_idle_ud(NULL);

	assert_int_equal(ibv_modify_qp(a->qp, &attr, to_init & ~IBV_QP_QKEY), EINVAL);
	assert_int_equal(ibv_modify_qp(a->qp, &attr, to_init | IBV_QP_ACCESS_FLAGS), EINVAL);
	attr.port_num = 99;
	assert_int_equal(ibv_modify_qp(a->qp, &attr, to_init), EINVAL);
	attr.qp_state = IBV_QPS_RTS;
	assert_int_equal(ibv_modify_qp(a->qp, &attr, IBV_QP_STATE | IBV_QP_SQ_PSN), EINVAL);
	assert_int_equal(state_of(a), IBV_QPS_RESET);
}

TEST(receives_need_init_arrivals_rtr_and_sends_rts, 0)
{
	struct end *a = make_ud(NULL), *b = make_idle_ud(NULL);
	struct ibv_ah *ah = make_ah();
	struct send send;

	a->peer = b;
	b->peer = a;
	assert_int_equal(try_post_recv(b, 1, 0, 200), EINVAL);
	send_datagram(a, ah, 50);
	move_ud(b, IBV_QPS_INIT);
	post_recv(b, 1, 0, 200);
	send_datagram(a, ah, 60);
	move_ud(b, IBV_QPS_RTR);
	send_datagram(a, ah, 70);
	expect_datagram(b, 1, 70);
	assert_int_equal(submit(b, build_datagram(&send, b, ah, 2, 0, 100)), EINVAL);
}

TEST(a_reset_forgets_receives_completions_and_unread_datagrams, 0)
{
	struct end *a = make_ud_pair(NULL, NULL), *b = a->peer;
	struct ibv_ah *ah = make_ah();
	uint32_t number = b->qp->qp_num;
	struct send send;

	post_many_recvs(b, 10, 3);
	assert_ok(submit(b, build_datagram(&send, b, ah, 1, 0, 100)));
	send_datagram(a, ah, 0);
	move_ud(b, IBV_QPS_RESET);
	expect_empty(b->send_cq);
	expect_empty(b->recv_cq);

	bring_ud_up(b);
	assert_int_equal(b->qp->qp_num, number);
	post_recv(b, 0, 0, 200);
	expect_all_dropped(b);
}

TEST(destroying_a_qp_takes_its_completions_off_a_shared_cq, 0)
{
	struct ibv_cq *cq = make_cq(64, NULL);
	struct end_attr attr = { .send_cq = cq, .recv_cq = cq };
	struct end *a = make_ud(&attr), *b = make_ud(&attr);

	post_many_recvs(a, 1, 3);
	post_many_recvs(b, 4, 3);
	move_ud(a, IBV_QPS_ERR);
	move_ud(b, IBV_QPS_ERR);
	assert_int_equal(ibv_destroy_cq(cq), EBUSY);
	destroy(a->qp);
	expect_flushes(cq, 4, 3);
	expect_empty(cq);
}

TEST(numbers_are_not_the_adapters_and_do_not_soon_return, 0)
{
	struct ibv_qp_init_attr attr = { .qp_type = IBV_QPT_UD };
	uint32_t numbers[600];

	attr.send_cq = attr.recv_cq = make_ud(NULL)->send_cq;
	for (size_t i = 0; i < COUNT_OF(numbers); i++) {
		struct ibv_qp *qp = own(ibv_create_qp(dut.pd, &attr));

		numbers[i] = qp->qp_num;
		destroy(qp);
		assert_int_equal(numbers[i] % 4, 2);
		assert_in_range(numbers[i], 2, 0xfffffe);
		for (size_t older = 0; older < i; older++)
			assert_int_not_equal(numbers[older], numbers[i]);
	}
}

TEST(there_is_a_socket_only_while_there_is_a_ud_qp, 0)
{
	struct ibv_qp_init_attr attr = { .qp_type = IBV_QPT_UD };
	unsigned int files;
	struct ibv_qp *qp;

	attr.send_cq = attr.recv_cq = make_pair(NULL)->send_cq;
	make_ah();
	files = count_entries("/proc/self/fd");
	qp = own(ibv_create_qp(dut.pd, &attr));
	assert_true(count_entries("/proc/self/fd") > files);
	destroy(qp);
	assert_int_equal(count_entries("/proc/self/fd"), files);
}

TEST(sending_takes_no_descriptor, 0)
{
	struct end *a = make_ud_pair(NULL, NULL);
	struct ibv_ah *ah = make_ah();
	unsigned int files = count_entries("/proc/self/fd");

	for (uint32_t i = 0; i < 100; i++) {
		post_recv(a->peer, i, 0, 200);
		send_datagram(a, ah, i);
		expect_datagram(a->peer, i, i);
	}
	assert_int_equal(count_entries("/proc/self/fd"), files);
}

static bool udp_port_is_free(uint16_t port)
{
	struct sockaddr_in address = { .sin_family = AF_INET, .sin_port = htons(port) };
	int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	bool bound;

	require(fd >= 0);
	memcpy(&address.sin_addr, dut.gid.raw + 12, sizeof(address.sin_addr));
	bound = !bind(fd, (struct sockaddr *)&address, sizeof(address));
	close(fd);
	return bound;
}

TEST(a_forked_child_neither_deafens_its_parent_nor_keeps_the_port, 0)
{
	struct end *a = make_ud_pair(NULL, NULL), *b = a->peer;
	uint16_t port = udp_port_of(b);
	int pair[2];
	char byte = 0;
	pid_t child;

	assert_ok(socketpair(AF_UNIX, SOCK_STREAM, 0, pair));
	child = fork();
	require(child >= 0);
	if (!child) {
		close(pair[0]);
		ibv_destroy_qp(b->qp);
		_exit(write(pair[1], &byte, 1) != 1 || read(pair[1], &byte, 1));
	}
	close(pair[1]);
	assert_int_equal(read(pair[0], &byte, 1), 1);

	post_recv(b, 1, 0, 200);
	send_datagram(a, make_ah(), 100);
	expect_datagram(b, 1, 100);
	assert_false(udp_port_is_free(port));
	destroy(b->qp);
	WAIT_UNTIL(udp_port_is_free(port));
	close(pair[0]);
	assert_int_equal(waitpid(child, NULL, 0), child);
}

/* Makes a QP on the end's CQs, in a thread to which the kernel seems to have no IPv6. */
static void *create_without_ipv6(void *argument)
{
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_socket, 0, 3),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, AF_INET6, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EAFNOSUPPORT),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog program = { COUNT_OF(filter), filter };
	struct end *end = argument;
	struct ibv_qp_init_attr attr = {
		.send_cq = end->send_cq,
		.recv_cq = end->recv_cq,
		.qp_type = IBV_QPT_UD,
	};

	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
	    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program))
		return NULL;
	return ibv_create_qp(dut.pd, &attr);
}

TEST(a_host_without_ipv6_still_has_ud, CLASSIC_API)
{
	struct end *a = make_ud_pair(NULL, NULL), *b = a->peer;
	struct ibv_ah *ah = make_ah();
	pthread_t thread;
	void *qp;

	assert_ok(pthread_create(&thread, NULL, create_without_ipv6, a));
	assert_ok(pthread_join(thread, &qp));
	a->qp = own((struct ibv_qp *)qp);
	bring_ud_up(a);
	post_recv(b, 1, 0, 200);
	send_datagram(a, ah, 100);
	expect_datagram(b, 1, 100);

	fill_pattern(b->data, 100, b->seed);
	post_recv(a, 2, 0, 200);
	send_datagram(b, ah, 100);
	expect_datagram(a, 2, 100);
}

TEST(multicast_and_rdma_are_not_supported, 0)
{
	const union ibv_gid group = { .raw = { 0xff, 0x0e, [15] = 1 } };

	assert_int_equal(ibv_attach_mcast(make_ud(NULL)->qp, &group, 0), EOPNOTSUPP);
	assert_refused(try_create(IBV_QP_EX_WITH_RDMA_WRITE), EOPNOTSUPP);
}

TEST(mana_ud_turns_it_off, 0)
{
	const char *const offs[] = { "off", "OFF", "0", " no ", "false" };
	const char *const ons[] = { "on", "1", "Yes", "" };

	FOR_EACH(value, offs) {
		set_variable("MANA_UD", *value);
		reopen_device();
		assert_refused(try_create(IBV_QP_EX_WITH_SEND), EOPNOTSUPP);
	}
	FOR_EACH(value, ons) {
		set_variable("MANA_UD", *value);
		reopen_device();
		own(try_create(IBV_QP_EX_WITH_SEND));
	}
	set_variable("MANA_UD", "maybe");
	assert_refused(open_context(), EINVAL);
}
