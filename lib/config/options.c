// SPDX-License-Identifier: GPL-2.0-or-later
#include "lib/config/options.h"

#include <string.h>

#include "base/cleanup.h"

#define OPTION(key, type, field, flags)                                                \
	{                                                                              \
		key, TRACE_OPTION_##type, offsetof(struct trace_options, field), flags \
	}

const struct trace_option trace_option_table[] = {
	OPTION("Name", TEXT, name, 0),
	OPTION("Background", FLAG, background, 0),
	OPTION("CheckOnly", FLAG, check_only, TRACE_OPTION_ONCE),
	OPTION("Timing", FLAG, timing, 0),
	OPTION("ExplainUnwind", FLAG, explain_unwind, 0),
	OPTION("KernelUnwinder", TEXT, kernel_unwinder, 0),
	OPTION("RingSize", NUMBER, ring_size, 0),
	OPTION("Properties", LIST, properties, 0),
	OPTION("Preload", LIST, preloads, TRACE_OPTION_HINT),
	OPTION("PreloadLibraries", FLAG, preload_libraries, 0),
	OPTION("PreloadModules", FLAG, preload_modules, 0),
	OPTION("LibraryPath", TEXT, library_path, 0),
	OPTION("MakeVariables", LIST, kbuild.variables, 0),
	OPTION("KeepBuild", FLAG, kbuild.keep_folder, TRACE_OPTION_ONCE),
	OPTION("PoisonCache", FLAG, kbuild.poison_cache, TRACE_OPTION_ONCE),
	OPTION("DisableCache", FLAG, kbuild.disable_cache, 0),
	OPTION("TimeoutMSec", NUMBER, timeout_ms, 0),
	{ 0 },
};

static const struct {
	const char *signature;
	size_t size;
} types[] = {
	[TRACE_OPTION_FLAG] = { "b", sizeof(bool) },
	[TRACE_OPTION_NUMBER] = { "t", sizeof(u64) },
	[TRACE_OPTION_TEXT] = { "s", sizeof(const char *) },
	[TRACE_OPTION_LIST] = { "as", sizeof(string_list) },
};

const struct trace_option *trace_option_find(const char *key)
{
	for (const struct trace_option *option = trace_option_table; option->key; option++)
		if (!strcmp(option->key, key))
			return option;
	return NULL;
}

const char *trace_option_signature(const struct trace_option *option)
{
	return types[option->type].signature;
}

bool trace_option_is_set(const struct trace_option *option, const struct trace_options *options)
{
	static const struct trace_options defaults;

	return memcmp(trace_option_field(option, options), trace_option_field(option, &defaults),
		      types[option->type].size) != 0;
}

void trace_options_forget_once(struct trace_options *options)
{
	for (const struct trace_option *option = trace_option_table; option->key; option++)
		if (option->flags & TRACE_OPTION_ONCE)
			memset(trace_option_field(option, options), 0, types[option->type].size);
}

static void wire_value(struct wire *wire, const struct trace_option *option,
		       struct trace_options *options)
{
	void *field = trace_option_field(option, options);

	switch (option->type) {
	case TRACE_OPTION_FLAG:
		return wire_bool(wire, field);
	case TRACE_OPTION_NUMBER:
		return wire_u64(wire, field);
	case TRACE_OPTION_TEXT:
		return wire_text(wire, field);
	case TRACE_OPTION_LIST:
		WIRE_VEC(wire, (string_list *)field, wire_text);
	}
}

/* Each option that is set is its key, and then its value as counted bytes. "" ends the list. */
static void write_options(struct wire *wire, struct trace_options *options)
{
	for (const struct trace_option *option = trace_option_table; option->key; option++) {
		AUTO(buffer_release) struct buffer value = { 0 };
		struct wire inner = wire_writer(&value);

		if (!trace_option_is_set(option, options))
			continue;
		wire_value(&inner, option, options);
		wire_text(wire, &(const char *){ option->key });
		wire_bytes(wire, &(const void *){ value.data }, &value.size);
	}
	wire_text(wire, &(const char *){ "" });
}

static void read_options(struct wire *wire, struct trace_options *options)
{
	const char *key;

	*options = (struct trace_options){ 0 };
	for (wire_text(wire, &key); *key; wire_text(wire, &key)) {
		const struct trace_option *option = trace_option_find(key);
		const void *value;
		size_t size;

		wire_bytes(wire, &value, &size);
		if (!option)
			continue;

		struct wire inner = wire_reader(wire->arena, value, size);
		wire_value(&inner, option, options);
		wire->failed |= !wire_finish(&inner);
	}
}

void wire_trace_options(struct wire *wire, struct trace_options *options)
{
	if (wire->to)
		write_options(wire, options);
	else
		read_options(wire, options);
}
