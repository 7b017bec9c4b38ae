// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/objects/object_store.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/recent_uapi.h"
#include "daemon/host/folders.h"
#include "daemon/loop/log.h"
#include "daemon/worker/worker.h"

#define MAX_IDLE 256
#define MAX_BYTES_PER_OWNER (1ULL << 30)
#define SALT_SIZE 8

static char *to_hex(const u8 *bytes, size_t size)
{
	static const char digits[] = "0123456789abcdef";
	char *text = xzalloc(2 * size + 1);

	for (size_t i = 0; i < size; i++) {
		text[2 * i] = digits[bytes[i] >> 4];
		text[2 * i + 1] = digits[bytes[i] & 15];
	}
	return text;
}

static void object_free(void *arg)
{
	struct object *object = arg;

	if (object->blob.iov_base)
		munmap(object->blob.iov_base, object->blob.iov_len);
	free(object->name);
	free(object->id);
	free(object);
}

DEFINE_CLEANUP(struct object *, object_free)

void object_store_init(struct object_store *store, struct module *module, int folder)
{
	*store = (struct object_store){ .module = module,
					.folder = folder,
					.max_bytes_per_owner = MAX_BYTES_PER_OWNER };
	TAILQ_INIT(&store->idle);
}

void object_store_release(struct object_store *store)
{
	table_release(&store->bytes_by_owner, free);
	table_release(&store->untrusted_by_claimed_key, NULL);
	table_release(&store->by_name, object_free);
}

static bool is_known(void *store, const char *name)
{
	return table_get_name(&((struct object_store *)store)->by_name, name);
}

void object_store_sweep(struct object_store *store)
{
	folder_sweep(store->folder, is_known, store);
}

static struct object *object_get(struct object_store *store, struct object *object)
{
	if (!object->references++) {
		TAILQ_REMOVE(&store->idle, object, idle_link);
		store->idle_count--;
		/* The module may have evicted it meanwhile. */
		object->uploaded = 0;
	}
	return object;
}

static u64 bytes_of(const struct object_store *store, uid_t owner)
{
	const u64 *bytes = table_get(&store->bytes_by_owner, &owner, sizeof(owner));

	return bytes ? *bytes : 0;
}

static void charge(struct object_store *store, uid_t owner, s64 change)
{
	u64 bytes = bytes_of(store, owner) + change;

	free(table_remove(&store->bytes_by_owner, &owner, sizeof(owner)));
	if (bytes)
		table_put(&store->bytes_by_owner, &owner, sizeof(owner),
			  xmemdup(&bytes, sizeof(bytes)));
}

static void forget_idle(struct object_store *store, struct object *object)
{
	const struct object_key *claim = &object->view.key;

	TAILQ_REMOVE(&store->idle, object, idle_link);
	store->idle_count--;
	if (table_get(&store->untrusted_by_claimed_key, claim, sizeof(*claim)) == object)
		table_remove(&store->untrusted_by_claimed_key, claim, sizeof(*claim));
	if (object_is_untrusted(object))
		charge(store, object->owner, -(s64)object->blob.iov_len);
	table_remove(&store->by_name, object->name, strlen(object->name));
	unlinkat(store->folder, object->name, 0);
	object_free(object);
}

void object_put(struct object_store *store, struct object *object)
{
	if (!object || --object->references)
		return;
	TAILQ_INSERT_TAIL(&store->idle, object, idle_link);
	if (++store->idle_count > MAX_IDLE)
		forget_idle(store, TAILQ_FIRST(&store->idle));
}

bool object_store_trim_owner(struct object_store *store, uid_t owner)
{
	struct object *next = TAILQ_FIRST(&store->idle);

	while (bytes_of(store, owner) > store->max_bytes_per_owner) {
		struct object *object = next;

		if (!object)
			return false;
		next = TAILQ_NEXT(object, idle_link);
		if (object_counts_towards(object, owner))
			forget_idle(store, object);
	}
	return true;
}

/* Pages come back from the file when a stack is named. Most workers have no use for them. */
static void release_pages(const struct object *object)
{
	madvise(object->blob.iov_base, object->blob.iov_len, MADV_DONTNEED);
	madvise(object->blob.iov_base, object->blob.iov_len, MADV_DONTFORK);
}

static void advise(void *value, void *advice)
{
	const struct object *object = value;

	madvise(object->blob.iov_base, object->blob.iov_len, *(int *)advice);
}

void object_store_lend_to_workers(struct object_store *store, bool lends)
{
	table_for_each(&store->by_name, advise, &(int){ lends ? MADV_DOFORK : MADV_DONTFORK });
}

static int check_blob(struct object *object, struct error *error)
{
	struct object_view *view = &object->view;
	int err = object_view_init(view, object->blob.iov_base, object->blob.iov_len, error);

	if (err)
		return err;
	object->parts = PART_SYMBOLS | (view->flags & OBJECT_WITH_UNWIND ? PART_UNWIND : 0) |
			(view->flags & OBJECT_WITH_LINES ? PART_LINES : 0);
	object->id = view->build_id.size ? to_hex(view->build_id.bytes, view->build_id.size) :
					   to_hex(view->key.bytes, sizeof(view->key.bytes));
	return 0;
}

static struct object *enter(struct object_store *store, struct object *object, uid_t owner)
{
	object->owner = owner;
	object->references = 1;
	table_put_name(&store->by_name, object->name, object);
	if (object_is_untrusted(object)) {
		charge(store, owner, (s64)object->blob.iov_len);
		table_put(&store->untrusted_by_claimed_key, &object->view.key,
			  sizeof(object->view.key), object);
	}
	release_pages(object);
	return object;
}

/* Maps the file over the worker's copy, so that the view stays valid. Failing that, it stays. */
static void move_to_file(struct object_store *store, const struct object *object)
{
	const struct iovec *blob = &object->blob;
	int err = folder_write(store->folder, object->name, blob->iov_base, blob->iov_len);
	AUTO(closep)
	int fd = err ? -1 : openat(store->folder, object->name, O_RDONLY | O_CLOEXEC);

	if (err && !store->cannot_write)
		log_warning("Cannot keep an object's tables on disk: %s", strerror(-err));
	store->cannot_write = err;
	if (fd >= 0 && mmap(blob->iov_base, blob->iov_len, PROT_READ, MAP_PRIVATE | MAP_FIXED, fd,
			    0) == MAP_FAILED)
		must_succeed(-errno);
}

static bool bytes_equal(const void *a, size_t a_size, const void *b, size_t b_size)
{
	return a_size == b_size && (!a_size || !memcmp(a, b, a_size));
}

static bool tables_equal(const struct object *first, const struct object *second)
{
	const struct object_view *a = &first->view, *b = &second->view;

	for (int kind = 0; kind < TC_TABLE_KIND_COUNT; kind++)
		if (!bytes_equal(a->tables[kind].data, a->tables[kind].size, b->tables[kind].data,
				 b->tables[kind].size))
			return false;
	return first->parts == second->parts && !strcmp(first->id, second->id) &&
	       bytes_equal(a->segments, a->segment_count * sizeof(*a->segments), b->segments,
			   b->segment_count * sizeof(*b->segments)) &&
	       !strcmp(a->texts[OBJECT_TEXT_WARNINGS], b->texts[OBJECT_TEXT_WARNINGS]);
}

static void give_key(struct object *object, bool is_untrusted)
{
	struct module_key *key = &object->key;

	key->size = sizeof(object->view.key);
	memcpy(key->bytes, &object->view.key, key->size);
	if (is_untrusted) {
		must_succeed(getrandom(key->bytes + key->size, SALT_SIZE, GRND_INSECURE) < 0 ?
				     -errno :
				     0);
		key->size += SALT_SIZE;
	}
	object->name = to_hex(key->bytes, key->size);
}

/* A newer blob of the same key replaces the old one, unless that would lose something. */
static void upgrade(struct object_store *store, struct object *known, struct object *fresh)
{
	if (known->parts & ~fresh->parts || tables_equal(known, fresh))
		return;

	struct iovec old = known->blob;
	move_to_file(store, fresh);
	known->blob = fresh->blob;
	known->view = fresh->view;
	known->parts = fresh->parts;
	fresh->blob = old;
}

int object_from_result(struct object_store *store, int fd, bool is_untrusted, uid_t owner,
		       struct object **ret, struct error *error)
{
	AUTO(object_freep) struct object *fresh = NEW(struct object);
	int err = job_map_result(fd, &fresh->blob);

	if (err)
		return error_set(error, err, "cannot map the worker's result: %s", strerror(-err));
	err = check_blob(fresh, error);
	if (err)
		return err;
	give_key(fresh, is_untrusted);

	struct object *known = is_untrusted ? table_get(&store->untrusted_by_claimed_key,
							&fresh->view.key, sizeof(fresh->view.key)) :
					      table_get_name(&store->by_name, fresh->name);
	if (!known || (is_untrusted && !tables_equal(known, fresh))) {
		move_to_file(store, fresh);
		*ret = enter(store, MOVE(fresh), owner);
		return 0;
	}
	if (!is_untrusted)
		upgrade(store, known, fresh);
	release_pages(known);
	*ret = object_get(store, known);
	return 0;
}

struct object *object_find(struct object_store *store, const struct module_key *key, uid_t owner)
{
	AUTO(object_freep) struct object *object = NEW(struct object);
	struct stat status;

	object->key = *key;
	object->name = to_hex(key->bytes, key->size);

	struct object *known = table_get_name(&store->by_name, object->name);
	if (known)
		return object_get(store, known);

	AUTO(closep) int fd = openat(store->folder, object->name, O_RDONLY | O_CLOEXEC);
	if (fd < 0 || fstat(fd, &status) < 0)
		return NULL;

	void *data = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
	if (data == MAP_FAILED)
		return NULL;
	object->blob = (struct iovec){ data, status.st_size };
	return check_blob(object, NULL) ? NULL : enter(store, MOVE(object), owner);
}

int object_upload(struct object_store *store, struct object *object, u32 parts)
{
	struct tc_object_info present = { 0 };
	int err = 0;

	parts &= object->parts & ~object->uploaded;
	if (!parts)
		return 0;

	module_object_get(store->module, &object->key, &present);
	for (int kind = 0; kind < TC_TABLE_KIND_COUNT && !err; kind++) {
		const struct object_table *table = &object->view.tables[kind];

		if (!(parts & 1U << kind))
			continue;
		if (table->data && present.table_size[kind] != table->size)
			err = module_object_set_table(store->module, &object->key, kind,
						      table->data, table->size);
		if (!err)
			object->uploaded |= 1U << kind;
	}
	release_pages(object);
	return err;
}
