// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Makes a status page and a port's sysfs by hand. */
#include "tests/top/forged.h"

#include <arpa/inet.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

struct forged_page page;
static char device[64], port[128];

const char *port_folder(void)
{
	return port;
}

struct status_qp *add_qp(uint32_t qp_num)
{
	struct status_qp *qp = &page.qps[page.header.qp_count++];

	*qp = (struct status_qp){
		.qp_num = qp_num,
		.type = IBV_QPT_RC,
		.state = IBV_QPS_RTS,
		.port = 1,
		.peer_qp_num = 260,
		.send_depth = 16,
	};
	inet_pton(AF_INET6, "::ffff:10.0.0.5", qp->peer_gid);
	return qp;
}

struct status_qp *add_stuck_qp(uint32_t qp_num, uint32_t waiting_ms)
{
	struct status_qp *qp = add_qp(qp_num);

	qp->sends_outstanding = 3;
	qp->flags = STATUS_QP_SIGNALLED;
	qp->waiting_ms = waiting_ms;
	return qp;
}

void publish(void)
{
	ssize_t bytes = status_qp_offset(page.header.qp_count);

	assert_int_equal(pwrite(page.fd, &page.header, bytes, 0), bytes);
	assert_ok(ftruncate(page.fd, bytes));
}

int forge_page(void **state)
{
	snprintf(device, sizeof(device), "/tmp/mana-top-XXXXXX");
	require(mkdtemp(device));
	snprintf(port, sizeof(port), "%s/ports/1", device);
	assert_ok(shell("mkdir -p %s/hw_counters && echo '4: ACTIVE' >%s/state", port, port));

	page.fd = memfd_create(STATUS_MEMFD_NAME, MFD_CLOEXEC);
	page.header = (struct status_header){
		.magic = STATUS_MAGIC,
		.version = STATUS_VERSION,
		.pid = getpid(),
		/* In the future, so that it is not stale however slow the test is. */
		.refreshed_ms = status_now_ms() + 3600 * 1000,
		.memlock_bytes = STATUS_UNLIMITED,
		.device = "forged_0",
	};
	memcpy(page.header.sysfs_path, device, sizeof(device));
	publish();
	return 0;
}

int remove_page(void **state)
{
	close(page.fd);
	return shell("rm -r %s", device);
}

pid_t start_child(void (*prepare)(void))
{
	pid_t child;
	int ready[2];
	char byte;

	assert_ok(pipe(ready));
	child = fork();
	require(child >= 0);
	if (!child) {
		if (prepare)
			prepare();
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		assert_int_equal(write(ready[1], "", 1), 1);
		for (;;)
			pause();
	}
	close(ready[1]);
	assert_int_equal(read(ready[0], &byte, 1), 1);
	close(ready[0]);
	return child;
}

void end_child(pid_t child)
{
	kill(child, SIGKILL);
	waitpid(child, NULL, 0);
}

void adopt_page(void)
{
	page.header.pid = getpid();
	publish();
}
