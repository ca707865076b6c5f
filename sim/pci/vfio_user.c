// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Takes vfio-user messages off a socket, applies them to the PCI function and answers them. */
#include "sim/pci/vfio_user.h"

#include <errno.h>
#include <linux/vfio.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "sim/pci/adapter.h"

/* RHEL 8's headers lack it. */
#ifndef VFIO_DMA_UNMAP_FLAG_ALL
#define VFIO_DMA_UNMAP_FLAG_ALL (1 << 1)
#endif

#define MAX_FDS 16

/* A request, which its handler turns into the reply in place. */
struct message {
	struct vfio_user_header header;
	union {
		struct {
			uint16_t major;
			uint16_t minor;
			char capabilities[256];
		} version;
		struct vfio_user_dma_map map;
		struct vfio_user_dma_unmap unmap;
		struct vfio_device_info device;
		struct vfio_region_info region;
		struct vfio_irq_info irq;
		struct {
			uint32_t size;
			uint32_t flags;
			uint32_t index;
			uint32_t start;
			uint32_t count;
		} set_irqs;
		struct vfio_user_access access;
	};
	size_t body_bytes;
	int fds[MAX_FDS];
	unsigned int fd_count;
};

#define ACCESS_BYTES offsetof(struct vfio_user_access, data)

static int negotiate(struct adapter *adapter, struct message *m)
{
	(void)adapter;
	if (m->version.major)
		return ENOTSUP;
	m->version.minor = 0;
	m->body_bytes = 4 + 1 +
			snprintf(m->version.capabilities, sizeof(m->version.capabilities),
				 "{\"capabilities\":{\"max_msg_fds\":%d,\"max_data_xfer_size\":%d,"
				 "\"max_dma_maps\":%d}}",
				 MAX_FDS, VFIO_USER_MAX_DATA, GUEST_MAX_MAPPINGS);
	return 0;
}

static int map(struct adapter *adapter, struct message *m)
{
	m->body_bytes = 0;
	/* ROM has no descriptor. No driver points a device at it, so it stays unreachable. */
	if (!m->fd_count)
		return 0;
	return guest_map(&adapter->guest, m->map.address, m->map.length, m->fds[0], m->map.offset,
			 m->map.flags & VFIO_DMA_MAP_FLAG_WRITE);
}

static int unmap(struct adapter *adapter, struct message *m)
{
	if (m->unmap.flags & ~VFIO_DMA_UNMAP_FLAG_ALL)
		return ENOTSUP;
	if (m->unmap.flags)
		guest_unmap(&adapter->guest, 0, UINT64_MAX);
	else
		guest_unmap(&adapter->guest, m->unmap.address, m->unmap.length);
	return 0;
}

static int describe_device(struct adapter *adapter, struct message *m)
{
	(void)adapter;
	m->device.argsz = m->body_bytes = 16;
	m->device.flags = VFIO_DEVICE_FLAGS_PCI | VFIO_DEVICE_FLAGS_RESET;
	m->device.num_regions = VFIO_PCI_NUM_REGIONS;
	m->device.num_irqs = VFIO_PCI_NUM_IRQS;
	return 0;
}

static int describe_region(struct adapter *adapter, struct message *m)
{
	uint32_t index = m->region.index;
	uint64_t size = function_region_bytes(index);

	(void)adapter;
	m->body_bytes = sizeof(m->region);
	m->region = (struct vfio_region_info){
		.argsz = sizeof(m->region),
		.flags = size ? VFIO_REGION_INFO_FLAG_READ | VFIO_REGION_INFO_FLAG_WRITE : 0,
		.index = index,
		.size = size,
	};
	return index < VFIO_PCI_NUM_REGIONS ? 0 : EINVAL;
}

static int describe_irq(struct adapter *adapter, struct message *m)
{
	(void)adapter;
	m->irq.argsz = m->body_bytes = sizeof(m->irq);
	m->irq.flags = VFIO_IRQ_INFO_EVENTFD;
	m->irq.count = m->irq.index == VFIO_PCI_MSIX_IRQ_INDEX ? GUEST_VECTORS : 0;
	return m->irq.index < VFIO_PCI_NUM_IRQS ? 0 : EINVAL;
}

static int set_irqs(struct adapter *adapter, struct message *m)
{
	uint32_t start = m->set_irqs.start, count = m->set_irqs.count;

	m->body_bytes = 0;
	if (m->set_irqs.index != VFIO_PCI_MSIX_IRQ_INDEX)
		return count ? EINVAL : 0;
	if (!(m->set_irqs.flags & VFIO_IRQ_SET_ACTION_TRIGGER))
		return ENOTSUP;
	if (!count) {
		start = 0;
		count = GUEST_VECTORS;
	} else if (!(m->set_irqs.flags & VFIO_IRQ_SET_DATA_EVENTFD)) {
		return ENOTSUP;
	}
	if (start >= GUEST_VECTORS || count > GUEST_VECTORS - start ||
	    (m->fd_count && m->fd_count != count))
		return EINVAL;

	for (uint32_t i = 0; i < count; i++)
		guest_set_vector(&adapter->guest, start + i, m->fd_count ? m->fds[i] : -1);
	m->fd_count = 0;
	return 0;
}

static bool in_region(const struct vfio_user_access *access)
{
	uint64_t size = function_region_bytes(access->region);

	return access->count <= VFIO_USER_MAX_DATA && access->offset < size &&
	       access->count <= size - access->offset;
}

static int read_region(struct adapter *adapter, struct message *m)
{
	if (!in_region(&m->access))
		return EINVAL;
	function_read(adapter, m->access.region, m->access.offset, m->access.data, m->access.count);
	m->body_bytes = ACCESS_BYTES + m->access.count;
	return 0;
}

static int write_region(struct adapter *adapter, struct message *m)
{
	if (!in_region(&m->access) || m->body_bytes != ACCESS_BYTES + m->access.count)
		return EINVAL;
	function_write(adapter, m->access.region, m->access.offset, m->access.data,
		       m->access.count);
	m->body_bytes = ACCESS_BYTES;
	return 0;
}

static int reset(struct adapter *adapter, struct message *m)
{
	m->body_bytes = 0;
	adapter_stop(adapter);
	return 0;
}

static int dispatch(struct adapter *adapter, struct message *m)
{
	static const struct {
		int (*serve)(struct adapter *adapter, struct message *m);
		size_t min_bytes;
	} handlers[] = {
		[VFIO_USER_VERSION] = { negotiate, 4 },
		[VFIO_USER_DMA_MAP] = { map, sizeof(m->map) },
		[VFIO_USER_DMA_UNMAP] = { unmap, sizeof(m->unmap) },
		[VFIO_USER_GET_INFO] = { describe_device, 16 },
		[VFIO_USER_GET_REGION_INFO] = { describe_region, sizeof(m->region) },
		[VFIO_USER_GET_IRQ_INFO] = { describe_irq, sizeof(m->irq) },
		[VFIO_USER_SET_IRQS] = { set_irqs, sizeof(m->set_irqs) },
		[VFIO_USER_REGION_READ] = { read_region, ACCESS_BYTES },
		[VFIO_USER_REGION_WRITE] = { write_region, ACCESS_BYTES },
		[VFIO_USER_RESET] = { reset, 0 },
	};
	unsigned int command = m->header.command;

	if (command >= ARRAY_SIZE(handlers) || !handlers[command].serve)
		return ENOTSUP;
	if (m->body_bytes < handlers[command].min_bytes)
		return EINVAL;
	return handlers[command].serve(adapter, m);
}

static bool receive_rest(int socket, void *data, size_t length)
{
	return !length || recv(socket, data, length, MSG_WAITALL) == (ssize_t)length;
}

static int receive(int socket, struct message *m)
{
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(sizeof(m->fds))];
	} control;
	struct iovec iov = { &m->header, sizeof(m->header) };
	struct msghdr msg = {
		.msg_iov = &iov,
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = sizeof(control),
	};
	ssize_t got = recvmsg(socket, &msg, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);

	m->fd_count = 0;
	if (got <= 0)
		return got < 0 && errno == EAGAIN ? EAGAIN : EPIPE;
	if (msg.msg_controllen && control.header.cmsg_type == SCM_RIGHTS) {
		m->fd_count = (control.header.cmsg_len - CMSG_LEN(0)) / sizeof(int);
		memcpy(m->fds, CMSG_DATA(&control.header), m->fd_count * sizeof(int));
	}
	if ((msg.msg_flags & MSG_CTRUNC) ||
	    !receive_rest(socket, (char *)&m->header + got, sizeof(m->header) - got))
		return EPROTO;

	m->body_bytes = m->header.size - sizeof(m->header);
	if (m->body_bytes > sizeof(m->access) || !receive_rest(socket, &m->access, m->body_bytes))
		return EPROTO;
	return 0;
}

static int reply(int socket, struct message *m, int error)
{
	if (m->header.flags & VFIO_USER_NO_REPLY)
		return 0;
	m->header.size = sizeof(m->header) + (error ? 0 : m->body_bytes);
	m->header.flags = VFIO_USER_REPLY | (error ? VFIO_USER_ERROR : 0);
	m->header.error = error;
	return send(socket, m, m->header.size, MSG_NOSIGNAL) == m->header.size ? 0 : EPIPE;
}

int vfio_user_serve(struct adapter *adapter, int socket)
{
	struct message m;
	int error = receive(socket, &m);

	if (!error)
		error = reply(socket, &m, dispatch(adapter, &m));
	while (m.fd_count)
		close(m.fds[--m.fd_count]);
	return error;
}
