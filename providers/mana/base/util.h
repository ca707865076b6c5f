// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Small tools that know nothing of MANA. */
#ifndef MANA_UTIL_H
#define MANA_UTIL_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/param.h>

#define CACHE_LINE_BYTES 64

#define likely(x) __builtin_expect(!!(x), 1)
#define unlikely(x) __builtin_expect(!!(x), 0)
#define inline_always inline __attribute__((always_inline))
#define inline_never __attribute__((noinline))
#define own_cache_line _Alignas(CACHE_LINE_BYTES)
#define exported __attribute__((visibility("default")))

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define container_of(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

#define load_relaxed(pointer) atomic_load_explicit(pointer, memory_order_relaxed)
#define load_acquire(pointer) atomic_load_explicit(pointer, memory_order_acquire)
#define store_relaxed(pointer, value) atomic_store_explicit(pointer, value, memory_order_relaxed)
#define store_release(pointer, value) atomic_store_explicit(pointer, value, memory_order_release)

#define BIT(n) (UINT64_C(1) << (n))
#define GENMASK(high, low) ((UINT64_MAX >> (63 - (high))) & (UINT64_MAX << (low)))

static inline uint64_t field_get(uint64_t mask, uint64_t word)
{
	return (word & mask) >> __builtin_ctzll(mask);
}

/* @value must fit. */
static inline uint64_t field_put(uint64_t mask, uint64_t value)
{
	return value << __builtin_ctzll(mask);
}

static inline uint64_t roundup_pow2(uint64_t value)
{
	return value <= 1 ? 1 : BIT(64 - __builtin_clzll(value - 1));
}

/* Compares free-running counters. */
static inline bool is_before(uint32_t a, uint32_t b)
{
	return (int32_t)(a - b) < 0;
}

/* The verbs carry addresses as integers. */
static inline void *address_to_pointer(uint64_t address)
{
	return (void *)(uintptr_t)address;
}

#endif
