// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Writes pcap records. Each is one appending write, so those of several processes do not mix. */
#include "capture.h"

#include <string.h>
#include <sys/uio.h>
#include <time.h>

#include "node.h"
#include "sim/host/os/config.h"
#include "sim/host/os/libc.h"
#include "sim/host/os/log.h"

static int fd = -1;

int capture_open(void)
{
	const char *path = host_config()->pcap;

	if (fd >= 0 || !*path)
		return 0;
	fd = libc()->open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
	return fd < 0 ? log_failure(errno, path) : 0;
}

void capture_close(void)
{
	if (fd >= 0)
		libc()->close(fd);
	fd = -1;
}

void capture_frame(const void *frame, size_t bytes)
{
	struct {
		uint32_t seconds, nanoseconds, saved_bytes, frame_bytes;
	} header = { .saved_bytes = bytes, .frame_bytes = bytes };
	struct iovec parts[] = { { &header, sizeof(header) }, { (void *)frame, bytes } };
	struct timespec now;

	if (fd < 0)
		return;
	libc()->clock_gettime(CLOCK_REALTIME, &now);
	header.seconds = now.tv_sec;
	header.nanoseconds = now.tv_nsec;
	errno = ENOSPC; /* For a short write. */
	if (libc()->writev(fd, parts, 2) != (ssize_t)(sizeof(header) + bytes)) {
		log_failure(errno, host_config()->pcap);
		capture_close();
	}
}

void capture_packet(const struct nic_route *route, const void *packet, size_t bytes)
{
	static unsigned char frame[NIC_ROCE_FRAME_MAX];
	const struct host_network *host;
	const struct host_port *port;

	if (fd < 0)
		return;
	host = &node_own_file()->header.host;
	port = host_port_with(host, route->src_ip) ?: host->ports;
	capture_frame(frame, nic_frame_build(frame, port->mac, route, packet, bytes));
}
