// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Finds the processes that have status pages, as far as /proc lets this user. Any may exit. */
#include <dirent.h>
#include <errno.h>
#include <error.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "tools/mana-top/top.h"

struct task {
	char state;
	pid_t own_pid; /* As the process knows itself, which differs in a container. */
	uint64_t pinned_bytes;
};

static bool read_task(int folder, pid_t pid, struct task *task)
{
	int fd = openat(folder, "status", O_RDONLY);
	FILE *file = fd < 0 ? NULL : must(fdopen(fd, "r"));
	char *line = NULL;
	size_t room;

	if (!file)
		return false;
	*task = (struct task){ .own_pid = pid };
	while (getline(&line, &room, file) > 0) {
		const char *last = strrchr(line, '\t');

		if (!last)
			continue;
		if (!strncmp(line, "State:", 6))
			task->state = last[1];
		else if (!strncmp(line, "NStgid:", 7))
			task->own_pid = strtol(last, NULL, 10);
		else if (!strncmp(line, "VmPin:", 6))
			task->pinned_bytes = strtoull(last, NULL, 10) * 1024;
	}
	free(line);
	fclose(file);
	return task->state;
}

static DIR *list_folder(int parent, const char *name)
{
	int fd = openat(parent, name, O_RDONLY | O_DIRECTORY);

	return fd < 0 ? NULL : must(fdopendir(fd));
}

/* Opens the folder of a thread that lives. If main() has ended, the process's own shows nothing. */
static int open_task(int process, pid_t pid, struct task *task)
{
	DIR *tasks = list_folder(process, "task");
	struct dirent *entry;
	int folder = -1;

	if (!tasks)
		return -1;
	while (folder < 0 && (entry = readdir(tasks))) {
		folder = *entry->d_name == '.' ? -1 : openat(dirfd(tasks), entry->d_name, O_PATH);
		if (folder >= 0 && (!read_task(folder, pid, task) || task->state == 'Z')) {
			close(folder);
			folder = -1;
		}
	}
	closedir(tasks);
	errno = ESRCH;
	return folder;
}

static int read_pages(struct process *process, int folder, pid_t own_pid)
{
	DIR *fds = list_folder(folder, "fd");
	struct dirent *entry;
	struct page page;

	if (!fds)
		return errno;
	while ((entry = readdir(fds)))
		if (page_read(&page, dirfd(fds), entry->d_name, own_pid))
			*APPEND(process->pages) = page;
	closedir(fds);
	if (process->pages.count)
		return 0;
	/* A process may let us list its descriptors, and yet not follow them. */
	return faccessat(folder, "exe", F_OK, 0) && errno == EACCES ? EACCES : ENODATA;
}

static void add_up_pages(struct process *process, uint64_t kernel_pinned_bytes)
{
	uint64_t now_ms = status_now_ms();

	FOR_EACH(page, process->pages) {
		const struct status_header *header = &page->header;

		if (page->condition != PAGE_GOOD)
			continue;
		process->qp_count += header->qp_count;
		process->pinned_bytes += header->pinned_bytes;
		process->memlock_bytes = header->memlock_bytes;
		process->failed_wakeups += header->failed_wakeups;
		process->age_ms = MAX(process->age_ms, now_ms - MIN(header->refreshed_ms, now_ms));
	}
	/* What it has pinned for other devices counts against the same limit. */
	process->pinned_bytes = MAX(process->pinned_bytes, kernel_pinned_bytes);
}

static int read_process(struct process *process, int folder)
{
	struct task task = { 0 };
	int task_folder = open_task(folder, process->pid, &task), err;

	if (task_folder < 0)
		return errno;
	err = read_pages(process, task_folder, task.own_pid);
	close(task_folder);
	if (err)
		return err;
	process->state = task.state;
	read_text(folder, "comm", process->name, sizeof(process->name));
	make_printable(process->name);
	add_up_pages(process, task.pinned_bytes);
	return 0;
}

int process_add(struct snapshot *snapshot, pid_t pid)
{
	struct process process = { .pid = pid, .memlock_bytes = STATUS_UNLIMITED };
	char path[32];
	int folder, err;

	snprintf(path, sizeof(path), "/proc/%d", pid);
	folder = open(path, O_PATH);
	if (folder < 0)
		return ESRCH;
	err = read_process(&process, folder);
	close(folder);
	if (process.pages.count)
		*APPEND(snapshot->processes) = process;
	return err;
}

void processes_add_all(struct snapshot *snapshot)
{
	DIR *all = list_folder(AT_FDCWD, "/proc");
	struct dirent *entry;

	if (!all) {
		error(EXIT_FAILURE, errno, "/proc");
		return;
	}
	while ((entry = readdir(all))) {
		pid_t pid = strtol(entry->d_name, NULL, 10);

		if (pid)
			process_add(snapshot, pid);
	}
	closedir(all);
}
