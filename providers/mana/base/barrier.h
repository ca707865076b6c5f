// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Ordering between the CPU and the device. C11 atomics order threads; they say nothing of DMA, or
 * of a write-combining mapping such as the doorbell page.
 *
 * dma_read_barrier():   loads of DMA memory before it, then those after it.
 * dma_write_barrier():  stores to DMA memory before it, then those after it.
 * mmio_start_barrier(): stores to DMA memory before it, then the doorbell after it. On x86 that is
 *                       true of processors, but promised only by a locked instruction.
 * mmio_full_barrier():  that instruction, which goes before the start barrier.
 * mmio_flush_barrier(): pushes the doorbell before it out of the write-combining buffer, so that it
 *                       neither lingers nor is overtaken by the next lock holder's.
 */
#ifndef MANA_BARRIER_H
#define MANA_BARRIER_H

#define compiler_barrier() __asm__ volatile("" ::: "memory")

#if defined(__x86_64__)

#define dma_read_barrier() compiler_barrier()
#define dma_write_barrier() compiler_barrier()
/*
 * No instruction: a core takes stores from its store buffer in program order, so the WQEs are in
 * its cache, where DMA finds them, before the doorbell enters a write-combining buffer. rdma-core's
 * provider relies on that for receives, and so do we. Like it, we do not for an SQ.
 */
#define mmio_start_barrier() compiler_barrier()
#define mmio_full_barrier() __asm__ volatile("lock orl $0, (%%rsp)" ::: "memory", "cc")
#define mmio_flush_barrier() __asm__ volatile("sfence" ::: "memory")
#define cpu_relax() __asm__ volatile("pause")
/* Without -mprfchw, the builtin fetches for reading. */
#define prefetch_for_write(address) __asm__("prefetchw %0" ::"m"(*(const char *)(address)))

#elif defined(__aarch64__)

#define dma_read_barrier() __asm__ volatile("dmb oshld" ::: "memory")
#define dma_write_barrier() __asm__ volatile("dmb oshst" ::: "memory")
#define mmio_start_barrier() __asm__ volatile("dmb oshst" ::: "memory")
#define mmio_full_barrier() compiler_barrier()
#define mmio_flush_barrier() __asm__ volatile("dsb st" ::: "memory")
#define cpu_relax() __asm__ volatile("yield")
#define prefetch_for_write(address) __builtin_prefetch(address, 1)

#else
#error "MANA exists on x86-64 and arm64 only; this architecture has no barriers yet"
#endif

#endif
