// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The fabric's folder, which is all that its processes share. It holds a folder for each run of
 * mana-sim and a file for each process that has an adapter (a node). Each is locked by its owner
 * for as long as that lives, so anyone can tell what is left over.
 */
#ifndef SIM_HOST_WIRE_FABRIC_H
#define SIM_HOST_WIRE_FABRIC_H

#include <stdbool.h>

#define FABRIC_RUN_PREFIX "mana-run-"
#define FABRIC_NODE_PREFIX "mana-node-"
/* Holds the number of the latest node, so that a number is seldom reused. */
#define FABRIC_CURSOR "mana-cursor"
#define FABRIC_PARTITIONS "mana-partitions"

/*
 * Opens the folder and takes the lock that orders arrivals and sweeps. With
 * @create, makes the folder if need be. On failure returns -1, with errno and @why set.
 */
int fabric_lock(const char *path, bool create, const char **why);
void fabric_unlock(int folder);

/* Removes what the dead have left. Returns whether anyone is still alive. The caller is no node. */
bool fabric_sweep(int folder);

/* Once nobody is alive, removes the rest, and the folder too if fabric_lock() made it. */
void fabric_remove(int folder, const char *path);

/* Calls @visit with the folder of each living run, until a call returns true. Takes no lock. */
bool fabric_visit_runs(const char *path, bool (*visit)(int run_folder, void *context),
		       void *context);
bool fabric_run_is_alive(int folder, const char *run_name);

/* Marks the node's file as ours, and not a forked child's, until it is closed or we die. */
int fabric_claim_node(int fd);
bool fabric_node_is_alive(int fd);

#endif
