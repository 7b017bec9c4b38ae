// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/bundle/options.h"

#include "base/cleanup.h"
#include "runtime/image/image.h"

void bundle_set_target(struct bundle *bundle, u32 pid)
{
	VEC_FOR_EACH(site, &bundle->sites) {
		if (pid &&
		    (site->kind == TC_SITE_USER_ADDRESS || site->kind == TC_SITE_USER_RETURN)) {
			site->pid = pid;
			site->count = true;
		}
	}
}

void bundle_set_timeout(struct bundle *bundle, u32 exit_handler, u64 timeout_ms)
{
	struct bundle_site site = {
		.kind = TC_SITE_TIMER,
		.handler = exit_handler,
		.entry_handler = TC_NO_HANDLER,
		.target = BUNDLE_NO_TARGET,
		.symbol = "",
		.period_ns = timeout_ms * (NSEC_PER_SEC / 1000),
	};
	const char *point = arena_printf(&bundle->arena, "timer.ms(%llu)", timeout_ms);

	for (int i = 0; i < TC_SITE_TEXT_COUNT; i++)
		site.texts[i] = i == TC_TEXT_POINT || i == TC_TEXT_NAME ? point : "";
	if (timeout_ms)
		VEC_PUSH_IN(&bundle->arena, &bundle->sites, site);
}

/* Moves a section to the image's end and adds entries to it. Returns the index of the first. */
static u32 append(struct buffer *image, enum tc_section_kind kind, const void *entries, u32 count)
{
	struct tc_image_header header = *(const struct tc_image_header *)image->data;
	size_t entry_size = tc_section_entry_size(kind), offset = ALIGN(image->size, 8);
	u32 first = header.sections[kind].count;

	buffer_extend(image, offset - image->size + first * entry_size);
	memcpy(image->data + offset, image->data + header.sections[kind].offset,
	       first * entry_size);
	buffer_add(image, entries, count * entry_size);
	header.sections[kind].offset = offset;
	header.sections[kind].count += count;
	memcpy(image->data, &header, sizeof(header));
	return first;
}

static int add_constant(struct buffer *image, char type, const char *value, u32 *ret)
{
	char *end;

	if (type == 's') {
		u32 text = append(image, TC_SECTION_TEXT, value, strlen(value) + 1);

		*ret = TC_OPERAND(TC_STRING_CONST, append(image, TC_SECTION_STRINGS, &text, 1));
		return 0;
	}
	errno = 0;

	s64 number = (s64)strtoull(value, &end, 0);
	if (!*value || *end || errno)
		return -EINVAL;
	*ret = TC_OPERAND(TC_LONG_CONST, append(image, TC_SECTION_LONGS, &number, 1));
	return 0;
}

/* On success the bytes may have moved, and the image has to be opened again. */
static int set_initial(struct buffer *bytes, const struct tc_image *image, u32 index,
		       const char *value, struct error *error)
{
	const struct tc_global *global = &image->globals[index];
	const char *name = image->text + global->name;
	size_t initial = (const char *)&global->initial - bytes->data;
	u32 constant;

	if (image->text[global->keys] || (global->type != 'l' && global->type != 's'))
		return error_set(error, -EINVAL, "-G cannot set '%s', which is no number or string",
				 name);
	if (add_constant(bytes, (char)global->type, value, &constant))
		return error_set(error, -EINVAL, "-G %s needs a number, not '%s'", name, value);
	memcpy(bytes->data + initial, &constant, sizeof(constant));
	return 0;
}

/* Private globals may share a name. As in a translation, each of them gets the value. */
static int set_global(struct buffer *bytes, const char *name, const char *value,
		      struct error *error)
{
	bool is_found = false;

	for (u32 index = 0;; index++) {
		struct tc_image image;

		if (tc_image_open(bytes->data, bytes->size, &image))
			return error_set(error, -E2BIG, "-G makes the program too large");
		if (index == image.counts[TC_SECTION_GLOBALS])
			break;
		if (strcmp(image.text + image.globals[index].name, name) != 0)
			continue;

		int err = set_initial(bytes, &image, index, value, error);
		if (err)
			return err;
		is_found = true;
	}
	if (!is_found && strcmp(name, NAMESPACES_GLOBAL) != 0)
		return error_set(error, -ENOENT, "-G names '%s', but it uses no such global", name);
	return 0;
}

int bundle_set_globals(struct bundle *bundle, const string_list *assignments, struct error *error)
{
	AUTO(buffer_release) struct buffer image = {};

	if (!assignments->count)
		return 0;
	buffer_add(&image, bundle->image, bundle->image_size);
	VEC_FOR_EACH(assignment, assignments) {
		char *value = arena_strdup(&bundle->arena, *assignment);
		const char *name = strsep(&value, "=");
		int err = value ? set_global(&image, name, value, error) :
				  error_set(error, -EINVAL, "-G takes NAME=VALUE, not '%s'", name);

		if (err)
			return err;
	}
	bundle->image = arena_memdup(&bundle->arena, image.data, image.size);
	bundle->image_size = image.size;
	return 0;
}
