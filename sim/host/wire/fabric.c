// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Guards and tidies the fabric's folder, for mana-sim and for each process under it. */
#include "fabric.h"

#include <dirent.h>
#include <string.h>
#include <sys/file.h>

#include "sim/host/os/libc.h"

/* Says that the folder is of our making, and so ours to remove. */
#define MARKER "mana-fabric"
#define FOLDER_FLAGS (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

typedef bool entry_visitor(int folder, const char *name, void *context);

/* Calls @visit for each entry, and returns whether any call returned true. It does not allocate. */
static bool for_each_entry(int folder, entry_visitor *visit, void *context)
{
	_Alignas(struct dirent64) char entries[1024];
	bool any = false;
	ssize_t bytes;

	lseek(folder, 0, SEEK_SET);
	while ((bytes = getdents64(folder, entries, sizeof(entries))) > 0) {
		for (char *at = entries; at < entries + bytes;) {
			const struct dirent64 *entry = (const void *)at;

			if (strcmp(entry->d_name, ".") && strcmp(entry->d_name, ".."))
				any |= visit(folder, entry->d_name, context);
			at += entry->d_reclen;
		}
	}
	return any;
}

static bool exists(int folder, const char *name, void *unused)
{
	return true;
}

static bool remove_tree(int parent, const char *name, void *unused)
{
	int folder = libc()->openat(parent, name, FOLDER_FLAGS);

	if (folder >= 0) {
		for_each_entry(folder, remove_tree, NULL);
		libc()->close(folder);
	}
	return !unlinkat(parent, name, folder >= 0 ? AT_REMOVEDIR : 0);
}

/* Returns why the folder will not do. One fresh from mkdir(1) is made private instead. */
static const char *check_private(int folder, const struct stat *status)
{
	if (status->st_uid != geteuid())
		return "it belongs to another user";
	if ((status->st_mode & ACCESSPERMS) == S_IRWXU)
		return NULL;
	if (status->st_mode & (S_IWGRP | S_IWOTH) || for_each_entry(folder, exists, NULL) ||
	    fchmod(folder, S_IRWXU))
		return "its mode must be 0700";
	return NULL;
}

static int refuse(int folder, const char *reason, const char **why)
{
	int error = reason ? EACCES : errno;

	*why = reason ? reason : strerror(error);
	if (folder >= 0)
		libc()->close(folder);
	errno = error;
	return -1;
}

int fabric_lock(const char *path, bool create, const char **why)
{
	for (;;) {
		bool made = create && !mkdir(path, S_IRWXU);
		struct stat status;
		const char *reason;
		int folder;

		if (create && !made && errno != EEXIST)
			return refuse(-1, NULL, why);
		if (!libc()->fstatat(AT_FDCWD, path, &status, AT_SYMLINK_NOFOLLOW) &&
		    S_ISLNK(status.st_mode))
			return refuse(-1, "it is a symbolic link", why);
		folder = libc()->open(path, FOLDER_FLAGS);
		if (folder < 0 && errno == ENOENT && create)
			continue;
		if (folder < 0 || libc()->fstat(folder, &status))
			return refuse(folder, NULL, why);
		reason = check_private(folder, &status);
		if (reason)
			return refuse(folder, reason, why);
		if (TEMP_FAILURE_RETRY(flock(folder, LOCK_EX)) || libc()->fstat(folder, &status))
			return refuse(folder, NULL, why);
		if (made)
			mknodat(folder, MARKER, S_IFREG | S_IRUSR, 0);
		if (status.st_nlink)
			return folder;
		/* The last run to leave removed it while we waited. */
		libc()->close(folder);
	}
}

/* Closing alone would not do, if another thread has forked meanwhile. */
void fabric_unlock(int folder)
{
	flock(folder, LOCK_UN);
	libc()->close(folder);
}

int fabric_claim_node(int fd)
{
	struct flock lock = { .l_type = F_WRLCK };

	return libc()->fcntl(fd, F_SETLK, &lock);
}

bool fabric_node_is_alive(int fd)
{
	struct flock lock = { .l_type = F_WRLCK };

	return !libc()->fcntl(fd, F_GETLK, &lock) && lock.l_type != F_UNLCK;
}

static bool has_prefix(const char *name, const char *prefix)
{
	return !strncmp(name, prefix, strlen(prefix));
}

/* Returns the run's folder, or -1 if the run is over. */
static int open_living_run(int folder, const char *name)
{
	int run = libc()->openat(folder, name, FOLDER_FLAGS);

	if (run < 0 || flock(run, LOCK_SH | LOCK_NB))
		return run;
	fabric_unlock(run);
	return -1;
}

bool fabric_run_is_alive(int folder, const char *run_name)
{
	int run = open_living_run(folder, run_name);

	if (run >= 0)
		libc()->close(run);
	return run >= 0;
}

struct run_search {
	bool (*visit)(int run_folder, void *context);
	void *context;
	bool found;
};

static bool visit_run(int folder, const char *name, void *context)
{
	struct run_search *search = context;
	int run;

	if (search->found || !has_prefix(name, FABRIC_RUN_PREFIX))
		return false;
	run = open_living_run(folder, name);
	if (run < 0)
		return false;
	search->found = search->visit(run, search->context);
	libc()->close(run);
	return search->found;
}

bool fabric_visit_runs(const char *path, bool (*visit)(int run_folder, void *context),
		       void *context)
{
	struct run_search search = { .visit = visit, .context = context };
	int folder = libc()->open(path, FOLDER_FLAGS);

	if (folder < 0)
		return false;
	for_each_entry(folder, visit_run, &search);
	libc()->close(folder);
	return search.found;
}

static bool keep_if_alive(int folder, const char *name, void *unused)
{
	bool is_run = has_prefix(name, FABRIC_RUN_PREFIX), alive;
	int fd;

	if (!is_run && !has_prefix(name, FABRIC_NODE_PREFIX))
		return false;
	fd = libc()->openat(folder, name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
	if (fd < 0)
		return false;
	alive = is_run ? flock(fd, LOCK_EX | LOCK_NB) : fabric_node_is_alive(fd);
	libc()->close(fd);
	if (!alive)
		remove_tree(folder, name, NULL);
	return alive;
}

bool fabric_sweep(int folder)
{
	return for_each_entry(folder, keep_if_alive, NULL);
}

void fabric_remove(int folder, const char *path)
{
	unlinkat(folder, FABRIC_CURSOR, 0);
	unlinkat(folder, FABRIC_PARTITIONS, 0);
	if (!unlinkat(folder, MARKER, 0))
		rmdir(path);
}
