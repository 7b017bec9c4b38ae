// SPDX-License-Identifier: GPL-2.0-or-later
/* Loading a program: verify, set out its memory, plan, lower. */
#include "runtime/load/program.h"

#include "runtime/abi/limits.h"
#include "runtime/exec/run.h"
#include "runtime/exec/string.h"
#include "runtime/globals/aggregate.h"
#include "runtime/globals/garbage.h"
#include "runtime/globals/in_flight.h"
#include "runtime/image/builtins.h"
#include "runtime/load/lane.h"
#include "runtime/lower/lower.h"
#include "runtime/lower/plan.h"

#define MAX_LANES TC_LANES(8192)

#define COUNT(program, section) ((program)->image.counts[TC_SECTION_##section])
#define DEFAULT(field, value) ((field) = (field) ? (field) : (value))

/* Never asks for 0 bytes, for which allocators differ. */
static void *alloc_array(struct tc_program *program, size_t count, size_t size)
{
	return tc_program_alloc(program, (count + 1) * size);
}

/* Returns what is wrong, or NULL. */
static const char *settle_limits(struct tc_program *program)
{
	struct tc_limits *limits = &program->limits;

	program->default_actions = !limits->max_action && !limits->max_action_interruptible;
	DEFAULT(limits->memory_max, TC_DEFAULT_MEMORY);
	DEFAULT(limits->max_action, TC_DEFAULT_ACTIONS);
	DEFAULT(limits->max_action_interruptible,
		tc_default_interruptible_actions(limits->max_action));
	DEFAULT(limits->max_string_length, TC_DEFAULT_STRING_SIZE);
	DEFAULT(limits->max_backtrace, TC_DEFAULT_DEPTH);
	DEFAULT(limits->max_skipped, U32_MAX);
	program->string_stride = ALIGN(limits->max_string_length, 8);

	if (limits->max_string_length < TC_MIN_STRING_SIZE ||
	    limits->max_string_length > TC_MAX_STRING_SIZE)
		return "MAXSTRINGLEN must be from 16 to 65535";
	if (limits->max_backtrace > TC_MAX_DEPTH)
		return "MAXBACKTRACE must be at most 2048";
	if (limits->max_nesting > TC_MAX_NESTING)
		return "MAXNESTING must be at most 65535";
	if (program->lane_count < TC_LANES(1) || program->lane_count > MAX_LANES)
		return "the number of lanes is out of range";
	return NULL;
}

static size_t constant_length(const struct tc_program *program, u32 number)
{
	return strnlen(program->image.text + program->image.strings[number],
		       program->limits.max_string_length - 1);
}

static bool is_string_scalar(const struct tc_program *program, const struct tc_global *global)
{
	return global->type == 's' && !program->image.text[global->keys];
}

/* Returns where the buffers of the scalars begin, or NULL. */
static char *make_strings(struct tc_program *program)
{
	const struct tc_image *image = &program->image;
	size_t size = sizeof(u64);
	char *at;

	for (u32 i = 0; i < COUNT(program, STRINGS); i++)
		size += ALIGN(constant_length(program, i) + 1, 8);
	for (u32 i = 0; i < COUNT(program, GLOBALS); i++)
		if (is_string_scalar(program, &image->globals[i]))
			size += 2 * (size_t)program->string_stride;
	program->string_memory = at = tc_program_alloc(program, size);
	program->string_sizes = alloc_array(program, COUNT(program, STRINGS), sizeof(u16));
	program->strings = alloc_array(program, COUNT(program, STRINGS), sizeof(*program->strings));
	if (!at || !program->strings || !program->string_sizes)
		return NULL;

	for (u32 i = 0; i < COUNT(program, STRINGS); i++) {
		size_t length = constant_length(program, i);

		program->strings[i] = memcpy(at, image->text + image->strings[i], length);
		program->string_sizes[i] = length + 1;
		at += ALIGN(length + 1, 8);
	}
	program->strings[COUNT(program, STRINGS)] = at;
	return at + sizeof(u64);
}

static void describe_variable(struct tc_program *program, struct tc_variable *variable,
			      const struct tc_global *global)
{
	variable->global = global;
	variable->name = program->image.text + global->name;
	variable->keys = program->image.text + global->keys;
	variable->key_count = strlen(variable->keys);
	variable->has_string_keys = strchr(variable->keys, 's');
	variable->has_stack_keys = strchr(variable->keys, 'k');
	variable->changes = tc_holds_stacks(variable);
	/* Keys come from traced programs, which should not be able to aim for one bucket. */
	variable->seed = tc_clock_ns() * 0x9e3779b97f4a7c15ULL;

	variable->wraps = variable->key_count && global->flags & TC_GLOBAL_WRAPS;
	variable->capacity = global->size;
	DEFAULT(variable->capacity, program->limits.max_map_entries);
	DEFAULT(variable->capacity, variable->wraps ? TC_DEFAULT_WRAP_SIZE : U32_MAX);

	variable->buckets = tc_histogram_buckets(global);
	variable->is_plain_stat = !variable->buckets && !(global->flags & TC_GLOBAL_VARIANCE);
	if (global->type == 'a') {
		variable->shard = program->frames_offset;
		program->frames_offset += 2 * sizeof(struct tc_shard);
	}
}

/* Once the plan is complete. A string scalar's buffer is followed by that of its lower layer. */
static void make_layers(struct tc_program *program)
{
	static const struct tc_global keys_only = { .type = 'l' };

	for (u32 i = 0; i < program->variable_count; i++) {
		struct tc_variable *upper = &program->variables[i];
		struct tc_variable *lower = upper + program->variable_count;
		struct tc_variable *whiteouts = lower + program->variable_count;

		upper->is_listed = &upper->listed;
		*lower = *whiteouts = *upper;
		if (upper->shard)
			lower->shard += sizeof(struct tc_shard);
		if (upper->global->type == 's' && !upper->key_count)
			lower->value.string += program->string_stride;
		whiteouts->global = &keys_only;
		whiteouts->shard = 0;
	}
}

static int make_variables(struct tc_program *program)
{
	static const struct tc_global speculations = { .type = 'l' };
	char *buffer = make_strings(program);

	/* The spare one is room for aligning them. */
	program->variable_count = COUNT(program, GLOBALS) + 1;
	program->variables_memory = alloc_array(program, 3 * (size_t)program->variable_count,
						sizeof(struct tc_variable));
	program->dump_locks = tc_lock_set_new(program, program->variable_count);
	if (!buffer || !program->variables_memory || !program->dump_locks)
		return program->alloc_error;
	program->variables = (void *)ALIGN((uintptr_t)program->variables_memory, TC_CACHE_LINE);
	program->variables[COUNT(program, GLOBALS)].global = &speculations;
	program->frames_offset = ALIGN(sizeof(struct tc_lane), TC_CACHE_LINE);

	for (u32 i = 0; i < COUNT(program, GLOBALS); i++) {
		const struct tc_global *global = &program->image.globals[i];
		struct tc_variable *variable = &program->variables[i];
		u32 initial = TC_OPERAND_INDEX(global->initial);

		describe_variable(program, variable, global);
		if (is_string_scalar(program, global)) {
			variable->value.string = buffer;
			buffer += 2 * (size_t)program->string_stride;
		}
		if (TC_OPERAND_KIND(global->initial) == TC_LONG_CONST)
			variable->value.number = program->image.longs[initial];
		else if (TC_OPERAND_KIND(global->initial) == TC_STRING_CONST)
			tc_string_copy(variable->value.string, program->strings[initial]);
	}
	return 0;
}

static u32 largest_print(const struct tc_program *program, const char *types)
{
	u32 size = sizeof(struct tc_hit_record) + sizeof(struct tc_record);

	for (; *types == 'l' || *types == 's'; types++)
		size += *types == 's' ? program->string_stride : sizeof(s64);
	return *types ? 0 : size;
}

static int make_printers(struct tc_program *program)
{
	program->printers =
		alloc_array(program, COUNT(program, FORMATS), sizeof(*program->printers));
	if (!program->printers)
		return program->alloc_error;

	for (u32 i = 0; i < COUNT(program, FORMATS); i++) {
		struct tc_printer *printer = &program->printers[i];

		printer->header = tc_record_header(TC_RECORD_PRINT, i, 0);
		printer->text = program->image.text + program->image.formats[i].text;
		printer->types = program->image.text + program->image.formats[i].types;
		printer->reads_memory = tc_format_reads_memory(printer->text);
		printer->max_size = largest_print(program, printer->types);
	}
	return 0;
}

static bool calls_builtin(const struct tc_program *program, enum tc_builtin builtin)
{
	for (u32 i = 0; i < COUNT(program, INSNS); i++)
		if (program->image.insns[i].op == TC_OP_BUILTIN &&
		    program->image.insns[i].index == builtin)
			return true;
	return false;
}

static bool uses_pool(const struct tc_program *program)
{
	for (u32 i = 0; i < COUNT(program, GLOBALS); i++)
		if (program->variables[i].key_count || program->variables[i].buckets)
			return true;
	return program->needs & (TC_NEED_KERNEL_STACKS | TC_NEED_USER_STACKS) ||
	       calls_builtin(program, TC_BUILTIN_speculate);
}

static int build(struct tc_program *program)
{
	int err;

	program->needs = tc_image_needs(&program->image);
	program->reads_groups = calls_builtin(program, TC_BUILTIN_matched);
	program->routines =
		alloc_array(program, COUNT(program, FUNCTIONS), sizeof(*program->routines));
	if (!program->routines)
		return program->alloc_error;

	err = make_variables(program);
	if (!err)
		err = make_printers(program);
	if (!err)
		err = tc_plan(program);
	if (err)
		return err;
	make_layers(program);
	tc_pool_init(&program->pool, program, uses_pool(program), tc_reap);
	err = tc_lanes_init(program);
	return err ? err : tc_lower(program);
}

static int load(struct tc_program *program, const void *image, size_t size, char *why,
		size_t why_size)
{
	const char *complaint = settle_limits(program);
	int err;

	if (!complaint && size > TC_MAX_IMAGE_SIZE)
		complaint = "the image is larger than 64 MiB";
	if (complaint) {
		snprintf(why, why_size, "%s", complaint);
		return -EINVAL;
	}
	program->image_bytes = alloc_array(program, size, 1);
	if (!program->image_bytes)
		return program->alloc_error;
	if (tc_image_open(memcpy(program->image_bytes, image, size), size, &program->image)) {
		snprintf(why, why_size, "the image is damaged, or not of version %d",
			 TC_IMAGE_VERSION);
		return -EINVAL;
	}
	err = tc_image_verify(&program->image, why, why_size);
	if (err)
		return err;

	err = build(program);
	if (err == -E2BIG)
		snprintf(why, why_size,
			 "the script is too large, or MAXNESTING or MAXSTRINGLEN is");
	else if (err && err != program->alloc_error)
		snprintf(why, why_size, "the handlers could not be compiled (error %d)", err);
	return err;
}

int tc_program_load(const void *image, size_t size, const struct tc_program_config *config,
		    struct tc_program **ret, char *why, size_t why_size)
{
	int err = 0;
	struct tc_program *program = tc_quota_alloc(config->quota, sizeof(*program), &err);

	might_sleep();
	if (program) {
		program->limits = config->limits;
		program->lane_count = config->lanes;
		program->quota = config->quota;
		program->has_no_work_limit =
			config->is_guru && config->limits.max_action == U32_MAX;
		err = load(program, image, size, why, why_size);
	}
	if (err == -ENOMEM)
		snprintf(why, why_size, "there is not enough memory to load the script");
	if (err)
		tc_program_free(program);
	else
		*ret = program;
	return err;
}

void tc_program_free(struct tc_program *program)
{
	might_sleep();
	if (!program)
		return;
	for (u32 i = 0; i < program->pieces_compiled; i++)
		tc_native_free(&program->pieces[i]);
	for (u32 i = 0; program->routines && i < COUNT(program, FUNCTIONS); i++) {
		tc_free(program->routines[i].locks);
		tc_free(program->routines[i].report_locks);
	}
	tc_free(program->pieces);
	tc_free(program->piece_of);
	tc_lanes_release(program);
	tc_pool_release(&program->pool);
	tc_in_flight_release(program);
	tc_free(program->dump_locks);
	tc_free(program->string_sizes);
	tc_free(program->printers);
	tc_free(program->variables_memory);
	tc_free(program->strings);
	tc_free(program->string_memory);
	tc_free(program->routines);
	tc_free(program->image_bytes);
	tc_free(program);
}

const struct tc_limits *tc_program_limits(const struct tc_program *program)
{
	return &program->limits;
}

u32 tc_program_needs(const struct tc_program *program)
{
	return program->needs;
}

/* Only an interpreter is given the instructions. */
bool tc_program_is_native(const struct tc_program *program)
{
	for (u32 i = 0; i < program->piece_count; i++)
		if (program->pieces[i].argument)
			return false;
	return true;
}

bool tc_program_prints_on(const struct tc_program *program, u32 lane)
{
	if (lane == tc_report_lane(program))
		return program->reports_print;
	return lane > tc_report_lane(program) || program->events_print;
}

const struct tc_native *tc_program_handler(const struct tc_program *program, u32 number)
{
	if (number >= COUNT(program, FUNCTIONS) || !program->image.functions[number].flags)
		return NULL;
	return &program->routines[number].entry;
}

u32 tc_program_handler_needs(const struct tc_program *program, u32 number)
{
	return tc_program_handler(program, number) ? program->routines[number].needs : 0;
}
