// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The server's side of the vfio-user protocol, as QEMU's docs/interop/vfio-user.rst defines it. */
#ifndef SIM_PCI_VFIO_USER_H
#define SIM_PCI_VFIO_USER_H

#include <stdint.h>

enum vfio_user_command {
	VFIO_USER_VERSION = 1,
	VFIO_USER_DMA_MAP = 2,
	VFIO_USER_DMA_UNMAP = 3,
	VFIO_USER_GET_INFO = 4,
	VFIO_USER_GET_REGION_INFO = 5,
	VFIO_USER_GET_IRQ_INFO = 7,
	VFIO_USER_SET_IRQS = 8,
	VFIO_USER_REGION_READ = 9,
	VFIO_USER_REGION_WRITE = 10,
	VFIO_USER_RESET = 13,
};

enum {
	VFIO_USER_REPLY = 1 << 0,
	VFIO_USER_NO_REPLY = 1 << 4,
	VFIO_USER_ERROR = 1 << 5,
	VFIO_USER_MAX_DATA = 4096,
};

struct vfio_user_header {
	uint16_t id;
	uint16_t command;
	uint32_t size;
	uint32_t flags;
	uint32_t error;
};

struct vfio_user_dma_map {
	uint32_t size;
	uint32_t flags;
	uint64_t offset;
	uint64_t address;
	uint64_t length;
};

struct vfio_user_dma_unmap {
	uint32_t size;
	uint32_t flags;
	uint64_t address;
	uint64_t length;
};

struct vfio_user_access {
	uint64_t offset;
	uint32_t region;
	uint32_t count;
	uint8_t data[VFIO_USER_MAX_DATA];
};

struct adapter;

/*
 * Serves one message. Returns 0 if it did, EAGAIN if none is waiting, EPIPE if the client has
 * gone, and EPROTO if the stream can no longer be followed.
 */
int vfio_user_serve(struct adapter *adapter, int socket);

#endif
