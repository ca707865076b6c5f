// SPDX-License-Identifier: GPL-2.0
/*
 * Tests of mana_ib's kernel verbs, between two adapters that are wired together. In debugfs,
 * mana_ib_test/run lists the cases when read, and runs the one whose name is written to it. The
 * write fails if the case does, and the kernel's log says why.
 *
 * KUnit would do this job, but Debian's kernel is built without it.
 */
#include <linux/debugfs.h>
#include <linux/module.h>
#include <linux/seq_file.h>
#include <linux/umh.h>

#include "test.h"

static char *netdevs[2] = { "eth0", "eth1" };
module_param_array(netdevs, charp, NULL, 0444);
MODULE_PARM_DESC(netdevs, "The interfaces of the two adapters, each with an IPv4 address");

static char *fault_command = "";
module_param(fault_command, charp, 0444);
MODULE_PARM_DESC(fault_command, "A program that sets faults, given an adapter and a SPEC");

static const struct test_case *const suites[] = { traffic_cases, polling_cases,	 error_cases,
						  drain_cases,	 overflow_cases, user_cases };

enum polling current_polling;
struct ib_device *adapters[2];
static struct dentry *test_dir;

/* One case runs at a time, and the rest belongs to it. */
static DEFINE_MUTEX(run_mutex);
static DECLARE_COMPLETION(case_ended);
static bool case_failed;
static unsigned long faulty_adapters;
static struct {
	void (*action)(void *data);
	void *data;
} deferred[128];
static unsigned int deferred_count;

void test_fail(const char *file, int line, const char *format, ...)
{
	va_list args;
	struct va_format message = { format, &args };

	va_start(args, format);
	pr_err("mana_ib_test: %s:%d: %pV\n", kbasename(file), line, &message);
	va_end(args);

	case_failed = true;
	kthread_complete_and_exit(&case_ended, 0);
}

void test_defer(void (*action)(void *), void *data)
{
	CHECK(deferred_count < ARRAY_SIZE(deferred));
	deferred[deferred_count].action = action;
	deferred[deferred_count++].data = data;
}

static void free_memory(void *memory)
{
	kvfree(memory);
}

void *test_alloc(size_t size)
{
	void *memory = kvzalloc(size, GFP_KERNEL);

	CHECK(memory);
	test_defer(free_memory, memory);
	return memory;
}

static int set_faults(int adapter, const char *spec)
{
	char *argv[] = { fault_command, adapter ? "1" : "0", (char *)spec, NULL };
	char *envp[] = { "PATH=/usr/sbin:/usr/bin", NULL };

	/* An empty path would be taken for success. */
	return *fault_command ? call_usermodehelper(argv[0], argv, envp, UMH_WAIT_PROC) : -ENOENT;
}

void test_fault(int adapter, const char *spec)
{
	__assign_bit(adapter, &faulty_adapters, strcmp(spec, "none"));
	CHECK_EQ(set_faults(adapter, spec), 0);
}

static void put_device_ref(void *device)
{
	ib_device_put(device);
}

static int case_thread(void *data)
{
	const struct test_case *test = data;

	for (int i = 0; i < ARRAY_SIZE(adapters); i++) {
		struct net_device *netdev = dev_get_by_name(&init_net, netdevs[i]);

		CHECK(netdev);
		adapters[i] = ib_device_get_by_netdev(netdev, RDMA_DRIVER_MANA);
		dev_put(netdev);
		CHECK(adapters[i]);
		test_defer(put_device_ref, adapters[i]);
	}
	test->run();
	kthread_complete_and_exit(&case_ended, 0);
}

static int run_once(const struct test_case *test)
{
	struct task_struct *thread;

	case_failed = false;
	thread = kthread_run(case_thread, (void *)test, "mana_ib_test");
	if (IS_ERR(thread))
		return PTR_ERR(thread);
	wait_for_completion(&case_ended);

	for (int i = 0; i < ARRAY_SIZE(adapters); i++)
		if (__test_and_clear_bit(i, &faulty_adapters) && set_faults(i, "none"))
			case_failed = true;
	while (deferred_count) {
		deferred_count--;
		deferred[deferred_count].action(deferred[deferred_count].data);
	}
	return case_failed ? -EIO : 0;
}

static int run_case(const struct test_case *test)
{
	static const char *const names[] = { "direct", "soft-IRQ", "workqueue", "manual" };
	unsigned long ways = test->polling;
	int way, err;

	guard(mutex)(&run_mutex);
	for_each_set_bit(way, &ways, ARRAY_SIZE(names))
	{
		current_polling = BIT(way);
		err = run_once(test);
		if (err) {
			pr_err("mana_ib_test: %s failed on %s CQs\n", test->name, names[way]);
			return err;
		}
	}
	return 0;
}

static ssize_t run_write(struct file *file, const char __user *text, size_t size, loff_t *pos)
{
	char name[80] = "";

	if (size >= sizeof(name))
		return -ENOENT;
	if (copy_from_user(name, text, size))
		return -EFAULT;

	for (int i = 0; i < ARRAY_SIZE(suites); i++)
		for (const struct test_case *test = suites[i]; test->name; test++)
			if (sysfs_streq(name, test->name))
				return run_case(test) ?: size;
	return -ENOENT;
}

static int run_show(struct seq_file *list, void *unused)
{
	for (int i = 0; i < ARRAY_SIZE(suites); i++)
		for (const struct test_case *test = suites[i]; test->name; test++)
			if (!test->assisted)
				seq_printf(list, "%s\n", test->name);
	return 0;
}
DEFINE_SHOW_STORE_ATTRIBUTE(run);

static int __init test_init(void)
{
	test_dir = debugfs_create_dir(KBUILD_MODNAME, NULL);
	debugfs_create_file("run", 0600, test_dir, NULL, &run_fops);
	user_init(test_dir);
	return PTR_ERR_OR_ZERO(test_dir);
}
module_init(test_init);

static void __exit test_exit(void)
{
	debugfs_remove(test_dir);
}
module_exit(test_exit);

MODULE_DESCRIPTION("Tests of the kernel verbs of mana_ib");
MODULE_LICENSE("GPL");
MODULE_IMPORT_NS("NET_MANA");
