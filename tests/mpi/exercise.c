// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * An ordinary MPI program, for two ranks or more, that checks every byte it receives: point to
 * point from 0 bytes to 64 MiB, a flood of small messages, collectives and one-sided operations.
 *
 *	--small          sends no message above 256 KiB, for hosts with little lockable memory
 *	--no-rput        leaves out MPI_Rput and the other operations that need UCX's weak fence
 *	--no-atomics     leaves out the last MPI_Fetch_and_op, on which ofi_rxd hangs, over UDP too
 *	--no-any-source  avoids MPI_ANY_SOURCE, on which MPICH 5 over UCX hangs on any network
 */
#include <mpi.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
	MAX_BYTES = 64 << 20,
	BLOCK_BYTES = 256 << 10, /* one rank's share of a collective or a window */
	MAX_RANKS = MAX_BYTES / BLOCK_BYTES,
	FLOOD_MESSAGES = 600, /* to each peer: more than its receive queue holds */
	FLOOD_BYTES = 100,
	ONE_SIDED_ROUNDS = 16,
	GUARD = 0xa5,
};

static int rank, ranks, left, right;
static int largest_bytes = MAX_BYTES;
static bool use_fences = true, use_atomics = true, use_any_source = true;
static uint8_t *out, *in;
static const char *stage = "start";

static void require(int holds, const char *what, long detail)
{
	if (holds)
		return;
	fprintf(stderr, "rank %d, %s: %s (%ld)\n", rank, stage, what, detail);
	MPI_Abort(MPI_COMM_WORLD, 1);
}

/* The pattern has no short period, so a piece that lands at the wrong offset shows. */
static uint8_t pattern(uint32_t offset, int sender, int salt)
{
	return (offset + sender * 7919U + salt * 104729U) * 2654435761U >> 24;
}

static void fill(uint8_t *data, int bytes, int sender, int salt)
{
	for (int i = 0; i < bytes; i++)
		data[i] = pattern(i, sender, salt);
}

static void check(const uint8_t *data, int bytes, int sender, int salt)
{
	for (int i = 0; i < bytes; i++)
		if (data[i] != pattern(i, sender, salt))
			require(0, "wrong byte at offset", i);
}

static void pass_around_ring(int bytes)
{
	MPI_Status status;
	int received;

	fill(out, bytes, rank, bytes);
	in[bytes] = GUARD;
	MPI_Sendrecv(out, bytes, MPI_BYTE, right, 0, in, largest_bytes, MPI_BYTE, left, 0,
		     MPI_COMM_WORLD, &status);
	MPI_Get_count(&status, MPI_BYTE, &received);
	require(received == bytes, "wrong length", received);
	require(in[bytes] == GUARD, "overran a message of length", bytes);
	check(in, bytes, left, bytes);
}

static void point_to_point(void)
{
	for (int bytes = 1; bytes <= 1 << 20 && bytes <= largest_bytes; bytes *= 2) {
		pass_around_ring(bytes - 1);
		pass_around_ring(bytes);
	}
	if (largest_bytes < MAX_BYTES)
		return;
	/* Just past the adapter's largest message, and then four of those. */
	pass_around_ring((16 << 20) + 1);
	pass_around_ring(MAX_BYTES);
}

/* Every rank sends to rank 0 at once, which must see each one's messages in order. */
static void flood(void)
{
	int next[MAX_RANKS] = { 0 };
	MPI_Status status;

	for (int i = 0; rank && i < FLOOD_MESSAGES; i++) {
		fill(out, FLOOD_BYTES, rank, i);
		MPI_Send(out, FLOOD_BYTES, MPI_BYTE, 0, 1, MPI_COMM_WORLD);
	}
	for (int i = 0; !rank && i < FLOOD_MESSAGES * (ranks - 1); i++) {
		int source = use_any_source ? MPI_ANY_SOURCE : 1 + i % (ranks - 1);

		MPI_Recv(in, FLOOD_BYTES, MPI_BYTE, source, 1, MPI_COMM_WORLD, &status);
		check(in, FLOOD_BYTES, status.MPI_SOURCE, next[status.MPI_SOURCE]++);
	}
}

static void collectives_of(int bytes)
{
	int64_t *terms = (int64_t *)out, *sums = (int64_t *)in;
	int count = bytes / sizeof(*terms);

	fill(in, bytes, rank, 1);
	MPI_Bcast(in, bytes, MPI_BYTE, ranks - 1, MPI_COMM_WORLD);
	check(in, bytes, ranks - 1, 1);

	fill(out, bytes, rank, 2);
	MPI_Allgather(out, bytes, MPI_BYTE, in, bytes, MPI_BYTE, MPI_COMM_WORLD);
	for (int peer = 0; peer < ranks; peer++)
		check(in + peer * bytes, bytes, peer, 2);

	for (int peer = 0; peer < ranks; peer++)
		fill(out + peer * bytes, bytes, rank, 3 + peer);
	MPI_Alltoall(out, bytes, MPI_BYTE, in, bytes, MPI_BYTE, MPI_COMM_WORLD);
	for (int peer = 0; peer < ranks; peer++)
		check(in + peer * bytes, bytes, peer, 3 + rank);

	for (int i = 0; i < count; i++)
		terms[i] = i + rank;
	MPI_Allreduce(terms, sums, count, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);
	for (int i = 0; i < count; i++)
		require(sums[i] == i * ranks + ranks * (ranks - 1) / 2, "wrong sum at index", i);
}

static void collectives(void)
{
	collectives_of(8);
	collectives_of(4096);
	collectives_of(BLOCK_BYTES);
}

static void put_and_get(void)
{
	uint8_t *window;
	MPI_Win win;

	MPI_Win_allocate(BLOCK_BYTES, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window, &win);
	for (int round = 0; round < ONE_SIDED_ROUNDS; round++) {
		int bytes = round < 3 ? 1 << 6 * round : BLOCK_BYTES;

		fill(out, bytes, rank, round);
		MPI_Win_fence(0, win);
		MPI_Put(out, bytes, MPI_BYTE, right, 0, bytes, MPI_BYTE, win);
		MPI_Win_fence(0, win);
		check(window, bytes, left, round);
		MPI_Get(in, bytes, MPI_BYTE, right, 0, bytes, MPI_BYTE, win);
		MPI_Win_fence(0, win);
		check(in, bytes, rank, round);
	}
	MPI_Win_free(&win);
}

/* For when every rank has put to its right, under a lock. */
static void check_own_window(MPI_Win win, const uint8_t *window, int bytes, int salt)
{
	MPI_Barrier(MPI_COMM_WORLD);
	MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, win);
	check(window, bytes, left, salt);
	MPI_Win_unlock(rank, win);
	MPI_Barrier(MPI_COMM_WORLD);
}

/* UCX completes the request by a fence, and its strong fence works only on mlx5 adapters. */
static void put_with_request(void)
{
	MPI_Request request;
	uint8_t *window;
	MPI_Win win;

	MPI_Win_allocate(BLOCK_BYTES, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window, &win);
	for (int bytes = 1; bytes <= BLOCK_BYTES; bytes *= 64) {
		fill(out, bytes, rank, bytes);
		MPI_Win_lock(MPI_LOCK_SHARED, right, 0, win);
		MPI_Rput(out, bytes, MPI_BYTE, right, 0, bytes, MPI_BYTE, win, &request);
		MPI_Wait(&request, MPI_STATUS_IGNORE);
		/* The buffer is ours again, though the data need not have arrived. */
		memset(out, GUARD, bytes);
		MPI_Win_unlock(right, win);
		check_own_window(win, window, bytes, bytes);
	}
	MPI_Win_free(&win);
}

/* Each rank draws a ticket from rank 0. The adapter has no atomics, so UCX emulates them. */
static void fetch_and_add(void)
{
	int64_t *counter, one = 1, ticket, tickets[MAX_RANKS];
	int drawn[MAX_RANKS] = { 0 };
	MPI_Win win;

	MPI_Win_allocate(sizeof(*counter), 1, MPI_INFO_NULL, MPI_COMM_WORLD, &counter, &win);
	*counter = 0;
	MPI_Win_fence(0, win);
	MPI_Fetch_and_op(&one, &ticket, MPI_INT64_T, 0, 0, MPI_SUM, win);
	MPI_Win_fence(0, win);
	MPI_Allgather(&ticket, 1, MPI_INT64_T, tickets, 1, MPI_INT64_T, MPI_COMM_WORLD);
	for (int peer = 0; peer < ranks; peer++)
		require(tickets[peer] >= 0 && tickets[peer] < ranks && !drawn[tickets[peer]]++,
			"wrong ticket", tickets[peer]);
	MPI_Win_free(&win);
}

/* A message and then its flag. UCX puts a fence between the two, as it does for MPI_Rput. */
static void put_then_signal(void)
{
	int64_t *flag, one = 1, before;
	uint8_t *window;
	MPI_Win win;

	MPI_Win_allocate(BLOCK_BYTES + sizeof(*flag), 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window,
			 &win);
	flag = (int64_t *)(window + BLOCK_BYTES);
	*flag = 0;
	MPI_Barrier(MPI_COMM_WORLD);
	for (int round = 0; round < ONE_SIDED_ROUNDS; round++) {
		fill(out, BLOCK_BYTES, rank, round);
		MPI_Win_lock(MPI_LOCK_SHARED, right, 0, win);
		MPI_Put(out, BLOCK_BYTES, MPI_BYTE, right, 0, BLOCK_BYTES, MPI_BYTE, win);
		MPI_Fetch_and_op(&one, &before, MPI_INT64_T, right, BLOCK_BYTES, MPI_SUM, win);
		MPI_Win_unlock(right, win);
		require(before == round, "wrong flag", before);
		check_own_window(win, window, BLOCK_BYTES, round);
	}
	MPI_Win_free(&win);
}

static void run(const char *name, void (*step)(void))
{
	stage = name;
	step();
	MPI_Barrier(MPI_COMM_WORLD);
	if (rank == 0) {
		printf("%s: ok\n", name);
		fflush(stdout);
	}
}

static void read_options(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		if (!strcmp(argv[i], "--small"))
			largest_bytes = BLOCK_BYTES;
		else if (!strcmp(argv[i], "--no-rput"))
			use_fences = false;
		else if (!strcmp(argv[i], "--no-atomics"))
			use_atomics = false;
		else if (!strcmp(argv[i], "--no-any-source"))
			use_any_source = false;
		else
			require(0, "unknown option in argument", i);
	}
}

int main(int argc, char **argv)
{
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	require(ranks >= 2 && ranks <= MAX_RANKS, "needs 2 to 256 ranks", ranks);
	read_options(argc, argv);
	left = (rank + ranks - 1) % ranks;
	right = (rank + 1) % ranks;
	out = malloc(MAX_BYTES);
	in = malloc(MAX_BYTES + 1);
	require(out && in, "out of memory", MAX_BYTES);

	run("point to point", point_to_point);
	run("flood of small messages", flood);
	run("broadcast, allgather, alltoall, allreduce", collectives);
	run("one-sided put and get", put_and_get);
	if (use_fences) {
		run("one-sided put with a request", put_with_request);
		run("one-sided put, then a flag", put_then_signal);
	}
	if (use_atomics)
		run("one-sided fetch and add", fetch_and_add);

	free(in);
	free(out);
	MPI_Finalize();
	if (rank == 0)
		printf("%d ranks: all passed\n", ranks);
	return 0;
}
