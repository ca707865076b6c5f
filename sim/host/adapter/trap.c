// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Decodes the stores that compilers emit for a volatile word. The kernel has already worked out the
 * address, so only the value and the instruction's length are wanted.
 */
#include "trap.h"

#include <string.h>

#if defined(__x86_64__)

#define REX_W 8
#define REX_R 4
#define MOV_FROM_REGISTER 0x89
#define MOV_FROM_IMMEDIATE 0xc7

static const uint8_t *skip_operand(const uint8_t *at)
{
	unsigned int mode = *at >> 6, base = *at & 7;

	at++;
	if (base == 4)
		base = *at++ & 7; /* A scale-index-base byte. */
	if (mode == 1)
		return at + 1;
	return mode == 2 || base == 5 ? at + 4 : at;
}

bool trap_take_store(ucontext_t *context, struct trap_store *store)
{
	static const int by_encoding[] = { REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP,
					   REG_RSI, REG_RDI, REG_R8,  REG_R9,  REG_R10, REG_R11,
					   REG_R12, REG_R13, REG_R14, REG_R15 };
	greg_t *registers = context->uc_mcontext.gregs;
	const uint8_t *at = (const uint8_t *)registers[REG_RIP];
	unsigned int rex = (*at & 0xf0) == 0x40 ? *at++ : 0;
	unsigned int opcode = *at++;
	int32_t immediate;

	if (opcode == MOV_FROM_REGISTER) {
		store->value = registers[by_encoding[(*at >> 3 & 7) | (rex & REX_R ? 8 : 0)]];
		at = skip_operand(at);
	} else if (opcode == MOV_FROM_IMMEDIATE) {
		at = skip_operand(at);
		memcpy(&immediate, at, sizeof(immediate));
		store->value = immediate;
		at += sizeof(immediate);
	} else {
		return false;
	}
	store->bytes = rex & REX_W ? 8 : 4;
	if (store->bytes == 4)
		store->value = (uint32_t)store->value;
	registers[REG_RIP] = (greg_t)at;
	return true;
}

#elif defined(__aarch64__)

#define ZERO_REGISTER 31

bool trap_take_store(ucontext_t *context, struct trap_store *store)
{
	mcontext_t *machine = &context->uc_mcontext;
	uint32_t code = *(const uint32_t *)machine->pc;
	unsigned int source = code & 31;

	/* STR with an immediate offset, STUR, and STR with a register offset. */
	if ((code & 0xbfc00000) != 0xb9000000 && (code & 0xbfe00c00) != 0xb8000000 &&
	    (code & 0xbfe00c00) != 0xb8200800)
		return false;
	store->bytes = code & 1U << 30 ? 8 : 4;
	store->value = source == ZERO_REGISTER ? 0 : machine->regs[source];
	if (store->bytes == 4)
		store->value = (uint32_t)store->value;
	machine->pc += sizeof(code);
	return true;
}

#else
#error "Doorbell stores cannot be decoded on this architecture"
#endif
