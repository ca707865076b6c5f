// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Numbers of the kernel's ABI that older headers lack. Ubuntu 22.04 builds against Linux 5.15's and
 * RHEL 8 against 4.18's, whichever kernel runs.
 *
 * Distributions backport some of these, and #ifdef cannot tell whether an enumerator is declared.
 * So they are macros, which hide any that the headers below have.
 */
#ifndef KERNEL_HEADERS_NEWER_UAPI_H
#define KERNEL_HEADERS_NEWER_UAPI_H

#include <linux/version.h>
#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/ib_user_verbs.h>
#include <rdma/rdma_netlink.h>

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 1, 0)

#define UVERBS_METHOD_REG_DMABUF_MR 4
#define UVERBS_ATTR_REG_DMABUF_MR_HANDLE 0
#define UVERBS_ATTR_REG_DMABUF_MR_PD_HANDLE 1
#define UVERBS_ATTR_REG_DMABUF_MR_OFFSET 2
#define UVERBS_ATTR_REG_DMABUF_MR_LENGTH 3
#define UVERBS_ATTR_REG_DMABUF_MR_IOVA 4
#define UVERBS_ATTR_REG_DMABUF_MR_FD 5
#define UVERBS_ATTR_REG_DMABUF_MR_ACCESS_FLAGS 6
#define UVERBS_ATTR_REG_DMABUF_MR_RESP_LKEY 7
#define UVERBS_ATTR_REG_DMABUF_MR_RESP_RKEY 8

#define IB_UVERBS_DEVICE_RC_RNR_NAK_GEN (1 << 12)
#define IB_UVERBS_DEVICE_MEM_MGT_EXTENSIONS (1 << 21)
#define IB_UVERBS_RAW_PACKET_CAP_IP_CSUM (1 << 2)

#define RDMA_NLDEV_CMD_RES_CTX_GET 22
#define RDMA_NLDEV_CMD_RES_SRQ_GET 23
#define RDMA_NLDEV_ATTR_RES_CTX 86
#define RDMA_NLDEV_ATTR_RES_CTX_ENTRY 87
#define RDMA_NLDEV_ATTR_RES_SRQ 88
#define RDMA_NLDEV_ATTR_RES_SRQ_ENTRY 89
#define RDMA_NLDEV_SYS_ATTR_COPY_ON_FORK 93

#endif

#endif
