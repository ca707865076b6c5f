// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The parts of mana-env. Any of them may end the program with a message. */
#ifndef MANA_ENV_H
#define MANA_ENV_H

#include <stdbool.h>
#include <stdio.h>

/* As env(1) has it. */
#define MANA_ENV_FAILURE 125

#define OPEN_MPI_PREFIX "OMPI_MCA_"

bool have_mana_rdma_device(void);

/*
 * Puts in the environment each setting for which the user has no other value, and writes it as a
 * shell command to @script, if that is not null. Without @shared_memory, the ranks of one host
 * reach each other through the adapter.
 */
void mpi_settings_supply(bool shared_memory, FILE *script);

/* The value that the user's files give to a variable of UCX or Open MPI, or NULL. Free it. */
char *user_file_value(const char *variable);

/* The arguments of the -x lines in the user's files for Open MPI, as a list. Free it. */
char *user_file_exports(void);

/* Adds @item to a list from malloc(), which may be null, unless it is there already. */
void list_add(char **list, const char *item, char separator);

#endif
