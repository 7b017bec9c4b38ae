// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/control/device.h"

#include <linux/file.h>
#include <linux/miscdevice.h>
#include <linux/module.h>

#include "kmod/base/events.h"
#include "kmod/control/dump.h"
#include "kmod/lifecycle/table.h"
#include "kmod/maps/kernel_code.h"
#include "kmod/maps/mapped_file.h"

/* An open file's private_data is set once: to this for the watcher, or to a slot for its rings. */
static char watcher;

static struct slot *slot_of(const struct file *file)
{
	void *role = smp_load_acquire(&file->private_data);

	return role == &watcher ? NULL : role;
}

static bool is_watcher(const struct file *file)
{
	return READ_ONCE(file->private_data) == &watcher;
}

static int device_open(struct inode *inode, struct file *file)
{
	file->private_data = NULL;
	return capable(CAP_SYS_ADMIN) ? stream_open(inode, file) : -EPERM;
}

static int device_release(struct inode *inode, struct file *file)
{
	if (is_watcher(file))
		events_unwatch();
	else if (slot_of(file))
		slot_put(slot_of(file));
	return 0;
}

static int become_watcher(struct file *file)
{
	int err = events_watch();

	if (!err && cmpxchg(&file->private_data, NULL, &watcher)) {
		events_unwatch();
		return -EBUSY;
	}
	return err;
}

static int become_reader(struct file *file, u32 slot_id)
{
	struct slot *slot = slot_find(slot_id, false);

	if (!slot)
		return -ENOENT;
	if (cmpxchg(&file->private_data, NULL, slot)) {
		slot_put(slot);
		return -EBUSY;
	}
	return 0;
}

static struct file *open_file_of(struct mapped_object *mapped, unsigned int command)
{
	if (command == TC_IOC_OPEN_MODULE_FILE)
		return mapped_object_is_kernel_code(mapped) ? kernel_code_open_file(mapped) :
							      ERR_PTR(-EINVAL);
	return mapped_object_is_kernel_code(mapped) ? kernel_code_open_symbols(mapped) :
						      mapped_file_open(mapped);
}

/* Takes over the reference, or passes on the error. */
static int install(struct file *file)
{
	int fd;

	if (IS_ERR(file))
		return PTR_ERR(file);

	fd = get_unused_fd_flags(O_CLOEXEC);
	if (fd < 0)
		fput(file);
	else
		fd_install(fd, file);
	return fd;
}

static int open_mapped_object(u32 mapped_object_id, unsigned int command)
{
	struct mapped_object *mapped = mapped_object_find(mapped_object_id);
	struct file *file;

	if (!mapped)
		return -ENOENT;
	file = open_file_of(mapped, command);
	mapped_object_put(mapped);
	return install(file);
}

static long device_ioctl(struct file *file, unsigned int command, unsigned long argument)
{
	/* A descriptor may have been inherited by a process that has dropped its privileges. */
	if (!capable(CAP_SYS_ADMIN))
		return -EPERM;

	switch (command) {
	case TC_IOC_WATCH:
		return become_watcher(file);
	case TC_IOC_RINGS:
		return become_reader(file, argument);
	case TC_IOC_OPEN_MAPPED_OBJECT:
	case TC_IOC_OPEN_MODULE_FILE:
		return open_mapped_object(argument, command);
	case TC_IOC_DUMP:
		return install(dump_open((const void __user *)argument));
	default:
		return -ENOTTY;
	}
}

static void announce_all(void)
{
	mapped_objects_announce_all();
	slots_announce_all();
}

static ssize_t device_read(struct file *file, char __user *buffer, size_t size, loff_t *position)
{
	if (!is_watcher(file))
		return -EINVAL;
	return events_read(buffer, size, !(file->f_flags & O_NONBLOCK), announce_all);
}

static __poll_t device_poll(struct file *file, poll_table *table)
{
	if (is_watcher(file))
		return events_poll(file, table);
	return slot_of(file) ? rings_poll(&slot_of(file)->rings, file, table) : EPOLLERR;
}

static int device_mmap(struct file *file, struct vm_area_struct *vma)
{
	return slot_of(file) ? rings_mmap(&slot_of(file)->rings, vma) : -EINVAL;
}

static const struct file_operations device_operations = {
	.owner = THIS_MODULE,
	.open = device_open,
	.release = device_release,
	.unlocked_ioctl = device_ioctl,
	.read = device_read,
	.poll = device_poll,
	.mmap = device_mmap,
};

static struct miscdevice device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = TC_DEVICE_NAME,
	.fops = &device_operations,
	.mode = 0600,
};

int device_init(void)
{
	return misc_register(&device);
}

void device_exit(void)
{
	misc_deregister(&device);
}
