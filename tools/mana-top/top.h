// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A snapshot of the host's ports, processes and QPs, and the steps that fill it in and show it. */
#ifndef MANA_TOP_H
#define MANA_TOP_H

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

#include <infiniband/verbs.h>

#include "providers/mana/status_page.h"

#define LIST_OF(type)                                                                              \
	struct {                                                                                   \
		type *each;                                                                        \
		size_t count;                                                                      \
	}
#define FOR_EACH(item, list)                                                                       \
	for (__typeof__ (&*(list).each)(item) = (list).each;                                       \
	     (item) && (item) < (list).each + (list).count; (item)++)
/* Returns a new, zeroed item. Those before it may move. */
#define APPEND(list)                                                                               \
	((list).each = list_grow((list).each, (list).count, sizeof(*(list).each)),                 \
	 &(list).each[(list).count++])

#define SORT(list, compare)                                                                        \
	((list).count ? qsort((list).each, (list).count, sizeof(*(list).each), compare) : (void)0)

/* What looks wrong, in words. */
typedef LIST_OF(char *) findings_t;

struct options {
	bool json;
	unsigned int interval_ms;
	LIST_OF(pid_t) pids; /* If there are none, every process. */
};

struct counter {
	char name[64];
	uint64_t total;
	uint64_t per_second; /* Rounded up, so that it is 0 only if the counter stood still. */
	uint64_t rose_ms;    /* When it was last seen to have risen, or 0. */
};

struct port {
	char *sysfs_path; /* Its device's. */
	char device[64];
	unsigned int number;
	char label[96]; /* Unique, although runs of the model give their devices one name. */
	char state[16];
	uint64_t read_ms;
	bool has_rates;
	LIST_OF(struct counter) counters;
	findings_t findings;
};

struct page {
	enum {
		PAGE_GOOD,
		PAGE_EMPTY,
		PAGE_OF_ANOTHER_VERSION,
		PAGE_DAMAGED,
	} condition;
	struct status_header header;
	struct status_qp *qps;
};

struct process {
	pid_t pid;
	char name[64];
	char state; /* The letter that ps shows. */
	LIST_OF(struct page) pages;

	/* Over its good pages. */
	size_t qp_count;
	uint64_t pinned_bytes;
	uint64_t memlock_bytes;
	uint64_t failed_wakeups;
	uint64_t age_ms;
	findings_t findings;
};

struct qp {
	const struct status_qp *status;
	const struct process *process;
	const struct page *page;
	const struct port *port; /* NULL if it has none yet, or that cannot be read. */
	bool stuck;
	findings_t findings;
};

/* Processes and QPs are in the order in which they deserve attention. */
struct snapshot {
	LIST_OF(struct port) ports;
	LIST_OF(struct process) processes;
	LIST_OF(struct qp) qps;
};

/* snapshot.c: replaces @snapshot, which starts zeroed, and takes rates from the old one. */
void snapshot_refresh(struct snapshot *snapshot, const struct options *options);
void snapshot_free(struct snapshot *snapshot);

/* process.c: adds the processes that have a page, or that one. Gives 0, or why it is not added. */
void processes_add_all(struct snapshot *snapshot);
int process_add(struct snapshot *snapshot, pid_t pid);

/* page.c: returns false if descriptor @name in the /proc folder @fds is no page of @pid's own. */
bool page_read(struct page *page, int fds, const char *name, pid_t pid);

/* port.c: adds the ports of the snapshot's processes, and the host's. */
void ports_add(struct snapshot *snapshot, const struct snapshot *earlier);
const struct port *port_find(const struct snapshot *snapshot, const char *sysfs_path,
			     unsigned int number);
/* A counter that the port lacks is all zeros. */
struct counter port_counter(const struct port *port, const char *name);
bool counter_is_error(const struct counter *counter);

/* findings.c */
void judge_port(struct port *port);
void judge_process(struct process *process);
void judge_qp(struct qp *qp);

/* table.c, json.c and terminal.c. A table with INT_MAX rows and columns leaves nothing out. */
void print_table(FILE *file, const struct snapshot *snapshot, int rows, int columns);
void print_json(FILE *file, const struct snapshot *snapshot);
void show_in_terminal(struct snapshot *snapshot, const struct options *options);

/* text.c. A struct word lasts until the end of the expression that made it. */
struct word {
	char text[64];
};

struct word say_amount(uint64_t amount, unsigned int kilo);
struct word say_bytes(uint64_t bytes);
struct word say_time(uint64_t ms);
struct word say_address(const uint8_t gid[16]);
/* These give NULL for a value that no provider writes. */
const char *qp_type_name(unsigned int type);
const char *qp_state_name(unsigned int state);
bool qp_has_peer(const struct status_qp *qp);

extern const struct drop_cause {
	const char *name;
	const char *words;
} drop_causes[STATUS_DROP_CAUSES];

/* Replaces all that is not printable UTF-8 with '?'. */
void make_printable(char *text);

/* system.c. The first two end the program if memory runs out. */
void *must(void *allocated);
void *list_grow(void *items, size_t count, size_t item_bytes);
/* Reads the start of an ordinary file as a string, without its last newline. */
bool read_text(int folder, const char *name, char *text, size_t bytes);

#endif
