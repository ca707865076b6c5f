// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A status page and a port's sysfs, made by hand in this process. No provider is involved. */
#ifndef TESTS_TOP_FORGED_H
#define TESTS_TOP_FORGED_H

#include "providers/mana/status_page.h"
#include "tests/top/shell.h"

#define MOST_QPS 10000

/* It starts as the sound page of a context that has no QP. */
extern struct forged_page {
	int fd;
	struct status_header header;
	struct status_qp qps[MOST_QPS];
} page;

/* An idle RC QP in RTS, on port 1. */
struct status_qp *add_qp(uint32_t qp_num);
struct status_qp *add_stuck_qp(uint32_t qp_num, uint32_t waiting_ms);
void publish(void);

/* The folder of port 1. */
const char *port_folder(void);

/* Forks a child that calls @prepare, unless that is NULL, and then waits to be ended. */
pid_t start_child(void (*prepare)(void));
void end_child(pid_t child);
/* For a child: makes the page its own. */
void adopt_page(void);

/* Each suite's tests, for cmocka to run between these two. */
int forge_page(void **state);
int remove_page(void **state);
#define FORGED(test) cmocka_unit_test_setup_teardown(test, forge_page, remove_page)

#endif
