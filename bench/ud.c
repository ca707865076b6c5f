// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * One thread plays both ends. Loopback delivers a datagram within the call that sends it, so the
 * time of a message is the work of both ends and of the kernel, with no scheduler in it.
 */
#include <arpa/inet.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>
#include <valgrind/callgrind.h>

#include "bench/measure.h"
#include "tests/idle/setup.h"

#define MAX_BURST 32
#define PAYLOAD_WORDS 8
#define QKEY 0x11111111
#define IPV4_GID_INDEX 1
#define SLICES 101
#define SLICE_MESSAGES 128
#define PATIENCE_NS (60000ULL * NS_PER_MS)
#define QUIET_NS (100ULL * NS_PER_MS)
#define QUIET_POLLS 1000

struct message {
	struct ibv_grh grh;
	uint64_t payload[PAYLOAD_WORDS];
};

struct end {
	struct ibv_qp *qp;
	int socket;
	struct sockaddr_in address;
};

struct link {
	struct message out, in;
	struct ibv_mr *mr;
	struct ibv_ah *ah;
	struct end ends[2];
	unsigned int burst;
};

typedef void transport(struct link *link, const struct end *from, const struct end *to);

static void post_receive(struct link *link, const struct end *end)
{
	struct ibv_sge sge = { (uintptr_t)&link->in, sizeof(link->in), link->mr->lkey };
	struct ibv_recv_wr wr = { .sg_list = &sge, .num_sge = 1 }, *bad;

	must(ibv_post_recv(end->qp, &wr, &bad));
}

static void open_qp(struct link *link, struct end *end)
{
	struct ibv_qp_init_attr init = { .cap = { MAX_BURST, MAX_BURST, 1, 1 },
					 .qp_type = IBV_QPT_UD };
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_INIT,
				    .port_num = SETUP_PORT,
				    .qkey = QKEY };

	/* With one CQ, polling for a send would also read the socket in vain, as UDP does not. */
	init.send_cq = need(ibv_create_cq(link->mr->context, MAX_BURST, NULL, NULL, 0), "a CQ");
	init.recv_cq = need(ibv_create_cq(link->mr->context, MAX_BURST, NULL, NULL, 0), "a CQ");
	end->qp = need(ibv_create_qp(link->mr->pd, &init), "a UD QP");
	must(ibv_modify_qp(end->qp, &attr,
			   IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY));
	attr.qp_state = IBV_QPS_RTR;
	must(ibv_modify_qp(end->qp, &attr, IBV_QP_STATE));
	attr.qp_state = IBV_QPS_RTS;
	must(ibv_modify_qp(end->qp, &attr, IBV_QP_STATE | IBV_QP_SQ_PSN));
	for (int i = 0; i < MAX_BURST; i++)
		post_receive(link, end);
}

static void open_socket(struct end *end)
{
	struct sockaddr *address = (struct sockaddr *)&end->address;
	socklen_t length = sizeof(end->address);

	end->address.sin_family = AF_INET;
	end->address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	end->socket = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (end->socket < 0 || bind(end->socket, address, length) ||
	    getsockname(end->socket, address, &length))
		err(1, "cannot make a UDP socket");
}

static void link_open(struct link *link, struct ibv_pd *pd, unsigned int burst)
{
	struct ibv_ah_attr route = {
		.grh = { .sgid_index = IPV4_GID_INDEX, .hop_limit = 1 },
		.is_global = 1,
		.port_num = SETUP_PORT,
	};

	*link = (struct link){ .burst = burst };
	if (ibv_query_gid(pd->context, SETUP_PORT, IPV4_GID_INDEX, &route.grh.dgid))
		err(1, "ibv_query_gid");
	link->ah = need(ibv_create_ah(pd, &route), "an address handle");
	link->mr = need(ibv_reg_mr(pd, link, sizeof(*link), IBV_ACCESS_LOCAL_WRITE), "an MR");
	for (int i = 0; i < 2; i++) {
		open_qp(link, &link->ends[i]);
		open_socket(&link->ends[i]);
	}
}

static void link_close(struct link *link)
{
	for (int i = 0; i < 2; i++) {
		struct ibv_qp *qp = link->ends[i].qp;
		struct ibv_cq *send_cq = qp->send_cq, *recv_cq = qp->recv_cq;

		must(ibv_destroy_qp(qp));
		must(ibv_destroy_cq(send_cq));
		must(ibv_destroy_cq(recv_cq));
		close(link->ends[i].socket);
	}
	must(ibv_dereg_mr(link->mr));
	must(ibv_destroy_ah(link->ah));
}

static void await_completions(struct ibv_cq *cq, int count)
{
	struct ibv_wc wcs[MAX_BURST];
	uint64_t deadline = 0;

	while (count) {
		int taken = ibv_poll_cq(cq, count, wcs);

		if (!taken && !deadline)
			deadline = now_ns() + PATIENCE_NS;
		if (taken < 0 || (!taken && now_ns() > deadline))
			errx(1, "%d UD completions are missing", count);
		for (int i = 0; i < taken; i++, count--)
			if (wcs[i].status != IBV_WC_SUCCESS)
				errx(1, "a UD WR failed: %s", ibv_wc_status_str(wcs[i].status));
	}
}

/* Each send has a call of its own, and the last is signalled. */
static void send_burst(struct link *link, const struct end *from, const struct end *to)
{
	struct ibv_sge sge = { (uintptr_t)link->out.payload, sizeof(link->out.payload),
			       link->mr->lkey };
	struct ibv_send_wr *bad, wr = {
		.sg_list = &sge,
		.num_sge = 1,
		.opcode = IBV_WR_SEND,
		.wr.ud = { link->ah, to->qp->qp_num, QKEY },
	};

	for (unsigned int left = link->burst; left--;) {
		wr.send_flags = left ? 0 : IBV_SEND_SIGNALED;
		must(ibv_post_send(from->qp, &wr, &bad));
	}
	await_completions(from->qp->send_cq, 1);
}

static void by_ud(struct link *link, const struct end *from, const struct end *to)
{
	send_burst(link, from, to);
	await_completions(to->qp->recv_cq, (int)link->burst);
	for (unsigned int i = 0; i < link->burst; i++)
		post_receive(link, to);
}

static void by_udp(struct link *link, const struct end *from, const struct end *to)
{
	const ssize_t bytes = sizeof(link->out.payload);

	for (unsigned int i = 0; i < link->burst; i++)
		if (sendto(from->socket, link->out.payload, bytes, 0,
			   (const struct sockaddr *)&to->address, sizeof(to->address)) != bytes)
			err(1, "sendto");
	for (unsigned int i = 0; i < link->burst; i++)
		if (recv(to->socket, link->in.payload, bytes, 0) != bytes)
			err(1, "recv");
}

static double ns_per_message(struct link *link, transport *carry)
{
	unsigned int bursts = SLICE_MESSAGES / link->burst;
	uint64_t start = now_ns();

	for (unsigned int i = 0; i < bursts; i++) {
		link->out.payload[0] = ++link->out.payload[PAYLOAD_WORDS - 1];
		carry(link, &link->ends[i % 2], &link->ends[!(i % 2)]);
		if (memcmp(link->in.payload, link->out.payload, sizeof(link->in.payload)))
			errx(1, "a datagram's payload is wrong");
	}
	return (double)(now_ns() - start) / (bursts * link->burst);
}

static unsigned int burst_of(const char *row)
{
	unsigned long burst = strncmp(row, "ud.", 3) ? 0 : strtoul(row + 3, NULL, 10);

	if (!burst || burst > MAX_BURST)
		errx(2, "'%s' is not between ud.1 and ud.%d", row, MAX_BURST);
	return burst;
}

static int compare_samples(const void *a, const void *b)
{
	double left = *(const double *)a, right = *(const double *)b;

	return (left > right) - (left < right);
}

static void print_median(const char *row, double samples[SLICES])
{
	qsort(samples, SLICES, sizeof(*samples), compare_samples);
	print_figure("datagram_ns", row, samples[SLICES / 2]);
}

/* The slices are short and alternate, so that both meet the machine in the same mood. */
void time_datagrams(struct ibv_pd *pd, const char *row)
{
	double udp_ns[SLICES], ud_ns[SLICES];
	char udp_row[NAME_MAX];
	struct link link;

	link_open(&link, pd, burst_of(row));
	for (int slice = 0; slice < SLICES; slice++) {
		udp_ns[slice] = ns_per_message(&link, by_udp);
		ud_ns[slice] = ns_per_message(&link, by_ud);
	}
	snprintf(udp_row, sizeof(udp_row), "udp.%u", link.burst);
	print_median(udp_row, udp_ns);
	print_median(row, ud_ns);
	link_close(&link);
}

static void poll_in_vain(const struct end *end)
{
	struct ibv_wc wc;

	if (ibv_poll_cq(end->qp->recv_cq, 1, &wc))
		errx(1, "the CQ of a quiet UD QP is not empty");
}

/* The row "ud.idle" has empty polls of a QP that has gone quiet, and any other has sends. */
void profile_datagrams(struct ibv_pd *pd, const char *row)
{
	struct link link;

	link_open(&link, pd, 1);
	by_ud(&link, &link.ends[1], &link.ends[0]);
	/* Both by the clock and by the count of polls, the QP has then been quiet for long. */
	for (uint64_t polls = 0, end = now_ns() + QUIET_NS; polls < QUIET_POLLS || now_ns() < end;
	     polls++)
		poll_in_vain(&link.ends[0]);

	start_profile();
	CALLGRIND_TOGGLE_COLLECT;
	for (int i = 0; i < MAX_BURST; i++)
		if (!strcmp(row, "ud.idle"))
			poll_in_vain(&link.ends[0]);
		else
			send_burst(&link, &link.ends[0], &link.ends[1]);
	CALLGRIND_TOGGLE_COLLECT;
	dump_profile(row, MAX_BURST);
	link_close(&link);
}
