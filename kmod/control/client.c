// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/control/client.h"

#include <linux/mm.h>
#include <linux/slab.h>

#include "uapi/tracectl.h"

#define MAX_UPLOADS 8

struct upload {
	struct blob blob;
	u32 filled;
};

/* By port. */
static DEFINE_XARRAY(clients);
static DEFINE_MUTEX(clients_lock);

static struct client *client_create(u32 port)
{
	struct client *client = kzalloc(sizeof(*client), GFP_KERNEL);

	if (!client)
		return NULL;
	kref_init(&client->kref);
	client->port = port;
	mutex_init(&client->lock);
	xa_init(&client->uploads);
	if (xa_insert(&clients, port, client, GFP_KERNEL)) {
		kfree(client);
		return NULL;
	}
	return client;
}

static void client_free(struct kref *kref)
{
	struct client *client = container_of(kref, struct client, kref);
	struct upload *upload;
	unsigned long id;

	xa_for_each(&client->uploads, id, upload) {
		kvfree(upload->blob.data);
		kfree(upload);
	}
	xa_destroy(&client->uploads);
	kfree(client);
}

struct client *client_enter(u32 port)
{
	struct client *client;

	mutex_lock(&clients_lock);
	client = xa_load(&clients, port) ?: client_create(port);
	if (client)
		kref_get(&client->kref);
	mutex_unlock(&clients_lock);

	if (client)
		mutex_lock(&client->lock);
	return client;
}

void client_leave(struct client *client)
{
	mutex_unlock(&client->lock);
	kref_put(&client->kref, client_free);
}

bool client_closed(u32 port)
{
	struct client *client;

	mutex_lock(&clients_lock);
	client = xa_erase(&clients, port);
	mutex_unlock(&clients_lock);

	if (client)
		kref_put(&client->kref, client_free);
	return client != NULL;
}

void clients_exit(void)
{
	struct client *client;
	unsigned long port;

	xa_for_each(&clients, port, client)
		client_closed(port);
}

static u32 count_uploads(struct client *client)
{
	struct upload *upload;
	unsigned long id;
	u32 count = 0;

	xa_for_each(&client->uploads, id, upload)
		count++;
	return count;
}

int upload_begin(struct client *client, u32 size, u32 *ret_id)
{
	struct upload *upload;

	lockdep_assert_held(&client->lock);
	if (size > TC_MAX_UPLOAD)
		return refuse(&client->why, -E2BIG, "an upload holds at most %u MiB",
			      TC_MAX_UPLOAD >> 20);
	if (count_uploads(client) >= MAX_UPLOADS)
		return refuse(&client->why, -EMFILE, "a socket has at most %u open uploads",
			      MAX_UPLOADS);

	upload = kzalloc(sizeof(*upload), GFP_KERNEL);
	if (!upload)
		return -ENOMEM;
	upload->blob = (struct blob){ kvmalloc(max(size, 1U), GFP_KERNEL | __GFP_NOWARN), size };
	if (!upload->blob.data ||
	    xa_insert(&client->uploads, ++client->last_upload, upload, GFP_KERNEL)) {
		kvfree(upload->blob.data);
		kfree(upload);
		return -ENOMEM;
	}
	*ret_id = client->last_upload;
	return 0;
}

int upload_add(struct client *client, u32 id, u32 offset, const void *data, u32 size)
{
	struct upload *upload = xa_load(&client->uploads, id);

	lockdep_assert_held(&client->lock);
	if (!upload)
		return refuse(&client->why, -ENOENT, "there is no upload %u", id);
	if (offset != upload->filled || size > upload->blob.size - offset)
		return refuse(&client->why, -EINVAL,
			      "%u bytes at %u do not continue an upload that has %u of %u", size,
			      offset, upload->filled, upload->blob.size);
	memcpy(upload->blob.data + offset, data, size);
	upload->filled += size;
	return 0;
}

int upload_take(struct client *client, u32 id, struct blob *ret)
{
	struct upload *upload = xa_erase(&client->uploads, id);
	int err = 0;

	lockdep_assert_held(&client->lock);
	if (!upload)
		return refuse(&client->why, -ENOENT, "there is no upload %u", id);
	if (upload->filled == upload->blob.size) {
		*ret = upload->blob;
	} else {
		err = refuse(&client->why, -EINVAL, "the upload has only %u of its %u bytes",
			     upload->filled, upload->blob.size);
		kvfree(upload->blob.data);
	}
	kfree(upload);
	return err;
}
