// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * x86's memory. A store waits in its core's buffer, where only that core sees it, and reaches memory
 * at any later time, in order. A locked instruction waits for the buffer to empty.
 *
 * The includer defines CORES and WORDS.
 */

#ifndef UNFENCED
#define UNFENCED CORES
#endif

#define BUFFERED_STORES 4

byte memory[WORDS];
chan buffer[CORES] = [BUFFERED_STORES] of { byte, byte };
/* For each core and word: how many stores are waiting, and the newest one's value. */
byte waiting[CORES * WORDS], newest[CORES * WORDS];

#define at(core, word) ((core) * WORDS + (word))
#define load(core, word) (waiting[at(core, word)] -> newest[at(core, word)] : memory[word])
#define is_drained(core) (len(buffer[core]) == 0)

/* The caller makes each of these two part of an atomic step. */
inline store(core, word, value)
{
	assert(len(buffer[core]) < BUFFERED_STORES);
	buffer[core] ! word, value;
	waiting[at(core, word)]++;
	newest[at(core, word)] = value
}

/* The core has drained. Without its barrier, the instruction's store waits like any other. */
inline locked_store(core, word, value)
{
	if
	:: core == UNFENCED -> store(core, word, value)
	:: else -> memory[word] = value
	fi
}

hidden byte drained_word, drained_value;

inline drain_one(core)
{
	d_step {
		buffer[core] ? drained_word, drained_value;
		memory[drained_word] = drained_value;
		waiting[at(core, drained_word)]--;
		if
		:: !waiting[at(core, drained_word)] -> newest[at(core, drained_word)] = 0
		:: else
		fi
	}
}

proctype drain()
{
end:	do
	:: drain_one(0)
	:: drain_one(1)
	:: drain_one(2)
	od
}
