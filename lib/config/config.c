// SPDX-License-Identifier: GPL-2.0-or-later
#include "lib/config/config.h"

#include <string.h>

#include "base/cleanup.h"
#include "lib/config/value.h"
#include "runtime/abi/ring.h"

#define EXTENSION_PREFIX "X-"
#define MAX_LINES_WITH_KEYS 1000

enum section { SECTION_MATCH, SECTION_TRACE, SECTION_NONE, SECTION_SKIPPED };

static const char *const section_names[] = { "Match", "Trace" };

struct reader {
	struct trace_config *config;
	struct arena *arena;
	struct problems *problems;
	enum section section;
	struct config_location location;
	unsigned int key_count;
	struct error error;
};

/* The value is not empty. Failure leaves its reason in reader->error. */
typedef int key_parser(struct reader *reader, const char *value, void *field);

static int parse_hosts(struct reader *reader, const char *value, void *field)
{
	return value_split_patterns(value, reader->arena, field, &reader->error);
}

static int parse_architectures(struct reader *reader, const char *value, void *field)
{
	return match_add_architectures(value, reader->arena, field, &reader->error);
}

static int parse_versions(struct reader *reader, const char *value, void *field)
{
	return match_add_versions(value, reader->arena, field, &reader->error);
}

static int parse_os_releases(struct reader *reader, const char *value, void *field)
{
	return match_add_os_releases(value, reader->arena, field, &reader->error);
}

static const char *absolute_path(struct reader *reader, const char *path)
{
	const char *file = reader->location.path;
	int folder_length = *path == '/' ? 0 : (int)(basename(file) - file);

	return arena_printf(reader->arena, "%.*s%s", folder_length, file, path);
}

/* A single value is taken as it stands, but for quotes around the whole of it. */
static const char *unquoted(struct reader *reader, const char *value)
{
	size_t length = strlen(value);

	if (length > 1 && strchr("\"'", *value) && strchr(value + 1, *value) == value + length - 1)
		return arena_strndup(reader->arena, value + 1, length - 2);
	return value;
}

static int parse_script(struct reader *reader, const char *value, void *field)
{
	*(struct config_value *)field =
		(struct config_value){ absolute_path(reader, unquoted(reader, value)),
				       reader->location };
	return 0;
}

static int parse_arguments(struct reader *reader, const char *value, void *field)
{
	*(string_list *)field = (string_list){ 0 };
	return value_split_words(value, reader->arena, field, &reader->error);
}

static bool have_same_name(const char *a, const char *b)
{
	size_t length = strcspn(a, "=");

	return strcspn(b, "=") == length && !strncmp(a, b, length);
}

/* A later word replaces an earlier one of the same name. */
static int add_named_words(struct reader *reader, const char *value, string_list *list,
			   bool needs_value)
{
	string_list words = { 0 };
	int err = value_split_words(value, reader->arena, &words, &reader->error);

	if (err)
		return err;
	VEC_FOR_EACH(word, &words) {
		size_t at = 0;

		if (!strcspn(*word, "=") || (needs_value && !strchr(*word, '=')))
			return error_set(&reader->error, -EINVAL,
					 "'%s' is not NAME=VALUE; quote a value with spaces",
					 *word);
		while (at < list->count && !have_same_name(list->items[at], *word))
			at++;
		if (at == MAX_LINES_WITH_KEYS)
			return error_set(&reader->error, -E2BIG, "there are too many names");
		if (at == list->count)
			VEC_PUSH_IN(reader->arena, list, NULL);
		list->items[at] = *word;
	}
	return 0;
}

static int parse_globals(struct reader *reader, const char *value, void *field)
{
	return add_named_words(reader, value, field, true);
}

static int parse_defines(struct reader *reader, const char *value, void *field)
{
	return add_named_words(reader, value, field, false);
}

static int parse_includes(struct reader *reader, const char *value, void *field)
{
	string_list words = { 0 };
	int err = value_split_words(value, reader->arena, &words, &reader->error);

	VEC_FOR_EACH(word, &words)
		VEC_PUSH_IN(reader->arena, (string_list *)field, absolute_path(reader, *word));
	reader->config->include_location = reader->location;
	return err;
}

static int parse_text(struct reader *reader, const char *value, void *field)
{
	*(const char **)field = arena_strdup(reader->arena, unquoted(reader, value));
	return 0;
}

static int parse_unwinder(struct reader *reader, const char *value, void *field)
{
	value = unquoted(reader, value);
	if (!kernel_unwinder_from_name(value, &(u32){ 0 }))
		return error_set(&reader->error, -EINVAL, "'%s' is not auto, dwarf or native",
				 value);
	return parse_text(reader, value, field);
}

static int parse_buffer_size(struct reader *reader, const char *value, void *field)
{
	u64 size;

	if (!value_parse_size(unquoted(reader, value), &size) || size < TC_RING_MIN_SIZE ||
	    size > TC_RING_MAX_SIZE)
		return error_set(&reader->error, -EINVAL, "'%s' is not a size from %uK to %uM",
				 value, TC_RING_MIN_SIZE >> 10, TC_RING_MAX_SIZE >> 20);
	*(u64 *)field = size;
	return 0;
}

static int parse_flag(struct reader *reader, const char *value, void *field)
{
	if (!value_parse_boolean(unquoted(reader, value), field))
		return error_set(&reader->error, -EINVAL, "'%s' is not yes or no", value);
	return 0;
}

#define FIELD(name) offsetof(struct trace_config, name), sizeof(((struct trace_config *)NULL)->name)

/* [Trace] also takes the keys of settings.c. */
static const struct key {
	enum section section;
	const char *name;
	key_parser *parse; /* NULL for free text that nothing reads */
	size_t offset, size;
} keys[] = {
	{ SECTION_MATCH, "Host", parse_hosts, FIELD(match.hosts) },
	{ SECTION_MATCH, "Architecture", parse_architectures, FIELD(match.architectures) },
	{ SECTION_MATCH, "KernelVersion", parse_versions, FIELD(match.kernel_versions) },
	{ SECTION_MATCH, "OSRelease", parse_os_releases, FIELD(match.os_releases) },
	{ SECTION_TRACE, "Description", NULL, 0, 0 },
	{ SECTION_TRACE, "Script", parse_script, FIELD(script) },
	{ SECTION_TRACE, "Arguments", parse_arguments, FIELD(arguments) },
	{ SECTION_TRACE, "Global", parse_globals, FIELD(globals) },
	{ SECTION_TRACE, "Define", parse_defines, FIELD(defines) },
	{ SECTION_TRACE, "Include", parse_includes, FIELD(include_folders) },
	{ SECTION_TRACE, "Compatible", parse_text, FIELD(compatible) },
	{ SECTION_TRACE, "KernelUnwinder", parse_unwinder, FIELD(options.kernel_unwinder) },
	{ SECTION_TRACE, "BufferSize", parse_buffer_size, FIELD(options.ring_size) },
	{ SECTION_TRACE, "Guru", parse_flag, FIELD(guru) },
	{ SECTION_TRACE, "SkipBadVariables", parse_flag, FIELD(skip_bad_variables) },
};

static bool is_extension(const char *name)
{
	return !strncmp(name, EXTENSION_PREFIX, strlen(EXTENSION_PREFIX));
}

static void refuse_name(struct reader *reader, const char *kind, const struct nearest *nearest)
{
	if (nearest->best)
		problems_add(reader->problems, reader->location,
			     "unknown %s '%s'; did you mean '%s'?", kind, nearest->wanted,
			     nearest->best);
	else
		problems_add(reader->problems, reader->location,
			     "unknown %s '%.80s'; see tracectl.conf(5)", kind, nearest->wanted);
}

static void on_section(void *arg, struct config_location location, const char *name)
{
	struct nearest nearest = { .wanted = name };
	struct reader *reader = arg;

	reader->location = location;
	for (reader->section = 0; reader->section < SECTION_NONE; reader->section++) {
		if (!strcmp(section_names[reader->section], name))
			return;
		nearest_offer(&nearest, section_names[reader->section]);
	}
	reader->section = SECTION_SKIPPED;
	if (!is_extension(name))
		refuse_name(reader, "section", &nearest);
}

static void refuse_key(struct reader *reader, const char *name)
{
	struct nearest nearest = { .wanted = name };

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		nearest_offer(&nearest, keys[i].name);
	trace_settings_offer_keys(&nearest);
	refuse_name(reader, "key", &nearest);
}

static void apply_key(struct reader *reader, const struct key *key, const char *value)
{
	void *field = (char *)reader->config + key->offset;

	if (!*value)
		memset(field, 0, key->size);
	else if (key->parse && key->parse(reader, value, field))
		problems_add(reader->problems, reader->location, "%s: %s", key->name,
			     reader->error.message);
}

static void apply_setting(struct reader *reader, const char *name, const char *value)
{
	value = unquoted(reader, value);
	if (!strcmp(name, "Bundle") && *value) {
		value = absolute_path(reader, value);
		reader->config->bundle_location = reader->location;
	}
	if (!strcmp(name, "Unit") || !strcmp(name, "ControlGroup"))
		reader->config->scope_location = reader->location;
	if (trace_settings_set(&reader->config->settings, reader->arena, name, value,
			       &reader->error))
		problems_add(reader->problems, reader->location, "%s", reader->error.message);
}

/* systemd would take it for part of the value, which is never what the writer meant. */
static bool has_comment(const char *value)
{
	char quote = '\0';

	for (const char *at = value; *at; at++) {
		if (*at == '\\' && at[1])
			at++;
		else if (quote ? *at == quote : *at == '"' || *at == '\'')
			quote = quote ? '\0' : *at;
		else if (!quote && strchr("#;", *at) && at > value && strchr(" \t", at[-1]))
			return true;
	}
	return false;
}

static void on_assignment(void *arg, struct config_location location, const char *name,
			  const char *value)
{
	struct reader *reader = arg;
	const struct key *key = NULL;

	reader->location = location;
	if (reader->section == SECTION_SKIPPED || is_extension(name))
		return;
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		if (!strcmp(keys[i].name, name))
			key = &keys[i];

	enum section home = key ? key->section : SECTION_TRACE;
	if (++reader->key_count > MAX_LINES_WITH_KEYS)
		problems_add(reader->problems, location, "a file may set at most %d keys",
			     MAX_LINES_WITH_KEYS);
	else if (!key && !trace_settings_has_key(name))
		refuse_key(reader, name);
	else if (home != reader->section)
		problems_add(reader->problems, location, "%s belongs under [%s]", name,
			     section_names[home]);
	else if ((!key || key->parse) && has_comment(value))
		problems_add(reader->problems, location,
			     "%s: a comment needs a line of its own; quote a # or ; that is meant",
			     name);
	else if (key)
		apply_key(reader, key, value);
	else
		apply_setting(reader, name, value);
}

void trace_config_read(struct trace_config *config, struct arena *arena, const char *path,
		       const char *data, size_t size, struct problems *problems)
{
	struct reader reader = {
		.config = config, .arena = arena, .problems = problems, .section = SECTION_NONE
	};

	syntax_read(path, data, size,
		    &(struct syntax_listener){ on_section, on_assignment, &reader }, problems);
}

static void describe_text(struct buffer *to, const char *key, const char *text)
{
	if (text)
		buffer_printf(to, "%s=%zu:%s\n", key, strlen(text), text);
}

static void describe_list(struct buffer *to, const char *key, const string_list *list)
{
	VEC_FOR_EACH(item, list)
		describe_text(to, key, *item);
}

static int compare_texts(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* The last assignment to each key, unless it restores the default. */
static void describe_settings(struct buffer *to, const string_list *assignments)
{
	string_list last = { 0 };

	for (size_t i = assignments->count; i--;) {
		bool is_overridden = false;

		VEC_FOR_EACH(later, &last)
			is_overridden |= have_same_name(*later, assignments->items[i]);
		if (!is_overridden)
			VEC_PUSH(&last, assignments->items[i]);
	}
	if (last.count)
		qsort(last.items, last.count, sizeof(*last.items), compare_texts);
	VEC_FOR_EACH(assignment, &last)
		if (strchr(*assignment, '=')[1])
			describe_text(to, "Setting", *assignment);
	VEC_FREE(&last);
}

void trace_config_describe(const struct trace_config *config, struct buffer *to)
{
	describe_text(to, "Script", config->script.text);
	describe_list(to, "Argument", &config->arguments);
	describe_list(to, "Global", &config->globals);
	describe_list(to, "Define", &config->defines);
	describe_list(to, "Include", &config->include_folders);
	describe_text(to, "Compatible", config->compatible);
	describe_text(to, "KernelUnwinder", config->options.kernel_unwinder);
	describe_text(to, "Guru", config->guru ? "yes" : NULL);
	describe_text(to, "SkipBadVariables", config->skip_bad_variables ? "yes" : NULL);
	if (config->options.ring_size)
		buffer_printf(to, "BufferSize=%llu\n", config->options.ring_size);
	describe_settings(to, &config->settings.assignments);
}
