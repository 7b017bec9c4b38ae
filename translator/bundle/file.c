// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/bundle/file.h"

#include "base/sha256.h"
#include "base/wire.h"
#include "runtime/image/image.h"
#include "translator/companion/companion.h"

#define MAGIC "\211TCBNDL\n"

/* The same in every version. Both architectures are little-endian. */
struct header {
	char magic[sizeof(MAGIC) - 1];
	struct sha256 checksum; /* of all that follows it */
	u64 size;		/* of the file */
	u32 version;
	u32 reserved;
};

#define CHECKED_FROM offsetof(struct header, size)

static_assert(sizeof(struct header) == 56, "the header's layout is fixed");

void bundle_file_free(struct bundle_file *file)
{
	arena_release(&file->arena);
	free(file);
}

bool bundle_file_has_magic(const void *data, size_t size)
{
	return size >= strlen(MAGIC) && !memcmp(data, MAGIC, strlen(MAGIC));
}

/* Room for what a later release adds and an earlier one can do without. */
static void wire_additions(struct wire *wire)
{
	const void *data = NULL;
	size_t size = 0;

	wire_bytes(wire, &data, &size);
}

/* A build-id names a file on the host. */
static void wire_build_id(struct wire *wire, const char **id)
{
	wire_text(wire, id);
	wire->failed |=
		(*id)[strspn(*id, "0123456789abcdef")] || strlen(*id) > 2 * (size_t)BUILD_ID_MAX;
}

static void wire_tables(struct wire *wire, struct bundle_tables *tables)
{
	wire_text(wire, &tables->name);
	wire_build_id(wire, &tables->build_id);
	wire_bytes(wire, &tables->blob, &tables->size);
}

static void wire_entry(struct wire *wire, struct bundle_entry *entry)
{
	wire_text(wire, &entry->release);
	wire_text(wire, &entry->architecture);
	wire_build_id(wire, &entry->build_id);
	wire_bytes(wire, &entry->program, &entry->program_size);
	wire_u32(wire, &entry->exit_handler);
	wire_text(wire, &entry->companion_name);
	wire_bytes(wire, &entry->companion, &entry->companion_size);
	WIRE_VEC(wire, &entry->tables, wire_tables);
	wire_additions(wire);
}

static void wire_file(struct wire *wire, struct bundle_file *file)
{
	wire_text(wire, &file->made_by);
	wire_text(wire, &file->script_name);
	wire_text(wire, &file->script_hash);
	wire_bool(wire, &file->guru);
	wire_bool(wire, &file->suppress_handler_errors);
	WIRE_VEC(wire, &file->entries, wire_entry);
	wire_additions(wire);
}

void bundle_file_serialize(const struct bundle_file *file, struct buffer *to)
{
	struct header header = { .version = BUNDLE_FILE_VERSION };
	struct wire wire = wire_writer(to);

	buffer_extend(to, sizeof(header));
	wire_file(&wire, (struct bundle_file *)file);
	memcpy(header.magic, MAGIC, sizeof(header.magic));
	header.size = to->size;
	memcpy(to->data, &header, sizeof(header));
	header.checksum = sha256(to->data + CHECKED_FROM, to->size - CHECKED_FROM);
	memcpy(to->data, &header, sizeof(header));
}

static int check_entry(const struct bundle_file *file, const struct bundle_entry *entry,
		       struct error *error)
{
	struct bundle *bundle = NULL;
	struct tc_image image;
	struct error reason;
	char why[256] = "its image is damaged, or of a later version";

	if (entry->companion_size && (!file->guru || !is_companion_name(entry->companion_name)))
		return error_set(error, -EBADMSG, "its module for %s is no companion",
				 entry->release);
	if (bundle_parse(entry->program, entry->program_size, &bundle, &reason))
		return error_set(error, -EBADMSG,
				 "its program for %s, made by tracectl %s, cannot be read: %s",
				 entry->release, file->made_by, reason.message);

	int err = tc_image_open(bundle->image, bundle->image_size, &image) ?:
			  tc_image_verify(&image, why, sizeof(why));
	bundle_free(bundle);
	if (err)
		return error_set(error, -EBADMSG,
				 "its program for %s, made by tracectl %s, is refused: %s",
				 entry->release, file->made_by, why);
	return 0;
}

int bundle_file_parse_body(const void *data, size_t size, struct bundle_file **ret,
			   struct error *error)
{
	AUTO(bundle_file_freep) struct bundle_file *file = NEW(struct bundle_file);
	struct wire wire = wire_reader(&file->arena, data, size);

	wire_file(&wire, file);
	if (!wire_finish(&wire) || !file->entries.count)
		return error_set(error, -EBADMSG, "it is malformed near byte %zu",
				 sizeof(struct header) + size - wire.left);
	VEC_FOR_EACH(entry, &file->entries) {
		int err = check_entry(file, entry, error);

		if (err)
			return err;
	}
	*ret = MOVE(file);
	return 0;
}

int bundle_file_parse(const void *data, size_t size, struct bundle_file **ret, struct error *error)
{
	const u8 *bytes = data;
	struct header header;

	if (!bundle_file_has_magic(data, size))
		return error_set(error, -ENOEXEC, "it is no bundle; 'tracectl build' makes one");
	if (size < sizeof(header))
		return error_set(error, -EBADMSG, "it is damaged: it ends within its header");
	memcpy(&header, data, sizeof(header));
	if (header.size != size)
		return error_set(error, -EBADMSG, "it is damaged: it has %zu bytes instead of %llu",
				 size, header.size);

	struct sha256 checksum = sha256(bytes + CHECKED_FROM, size - CHECKED_FROM);
	if (memcmp(&checksum, &header.checksum, sizeof(checksum)) != 0)
		return error_set(error, -EBADMSG, "it is damaged: its checksum is %s instead of %s",
				 sha256_format(&checksum).text,
				 sha256_format(&header.checksum).text);
	if (header.version != BUNDLE_FILE_VERSION)
		return error_set(error, -EPROTO,
				 "it is of version %u, and this tracectl reads up to version %d",
				 header.version, BUNDLE_FILE_VERSION);
	return bundle_file_parse_body(bytes + sizeof(header), size - sizeof(header), ret, error);
}

int bundle_file_read(int fd, struct bundle_file **ret, struct error *error)
{
	AUTO(buffer_release) struct buffer bytes = {};
	int err = fd < 0 ? fd : buffer_read_fd(&bytes, fd, BUNDLE_FILE_MAX_SIZE);

	if (err == -EFBIG)
		return error_set(error, err, "it has more than %u MiB", BUNDLE_FILE_MAX_SIZE >> 20);
	if (err)
		return error_set(error, err, "%s", strerror(-err));
	return bundle_file_parse(buffer_text(&bytes), bytes.size, ret, error);
}

int bundle_file_select(const struct bundle_file *file, const struct kernel_id *kernel,
		       const char *architecture, const struct bundle_entry **ret,
		       struct error *error)
{
	struct build_id_text id = build_id_format(&kernel->build_id);
	AUTO(buffer_release) struct buffer others = {};

	VEC_FOR_EACH(entry, &file->entries) {
		if (!strcmp(entry->architecture, architecture) &&
		    (*entry->build_id && kernel->build_id.size ?
			     !strcmp(entry->build_id, id.text) :
			     !strcmp(entry->release, kernel->release))) {
			*ret = entry;
			return 0;
		}
		buffer_printf(&others, "%s%s (%s, build-id %s)", others.size ? " and " : "",
			      entry->release, entry->architecture,
			      *entry->build_id ? entry->build_id : "unknown");
	}
	return error_set(error, -ESTALE,
			 "this host runs kernel %s (%s, build-id %s), but it is for %s",
			 kernel->release, architecture, id.text, buffer_text(&others));
}
