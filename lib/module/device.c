// SPDX-License-Identifier: GPL-2.0-or-later
/* The requests that go through /dev/tracectl. */
#include <fcntl.h>
#include <sys/ioctl.h>

#include "lib/module/module.h"

#define DEVICE_PATH "/dev/" TC_DEVICE_NAME

int module_open_device(unsigned long role, u32 argument)
{
	AUTO(closep) int fd = open(DEVICE_PATH, O_RDWR | O_CLOEXEC | O_NONBLOCK);

	if (fd < 0 || ioctl(fd, role, (unsigned long)argument) < 0)
		return -errno;
	return MOVE_FD(fd);
}

static int open_by_ioctl(unsigned long command, unsigned long argument)
{
	AUTO(closep) int device = open(DEVICE_PATH, O_RDWR | O_CLOEXEC);
	int fd = device < 0 ? -1 : ioctl(device, command, argument);

	return fd < 0 ? -errno : fd;
}

int module_open_mapped_object(u32 mapped_object_id)
{
	return open_by_ioctl(TC_IOC_OPEN_MAPPED_OBJECT, mapped_object_id);
}

int module_open_module_file(u32 mapped_object_id)
{
	return open_by_ioctl(TC_IOC_OPEN_MODULE_FILE, mapped_object_id);
}

int module_open_dump(const struct tc_dump_request *request)
{
	return open_by_ioctl(TC_IOC_DUMP, (unsigned long)request);
}
