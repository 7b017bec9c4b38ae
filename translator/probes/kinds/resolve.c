// SPDX-License-Identifier: GPL-2.0-or-later
/* The shapes that probe points have, and the resolver of each. */
#include "translator/probes/kinds/resolve.h"

#include "translator/probes/query/query.h"

enum subject_kind {
	NOWHERE = 1 << 0,
	KERNEL = 1 << 1,
	MODULE = 1 << 2,
	PROCESS = 1 << 3,
	KPROBE = 1 << 4,
	TASKS = 1 << 5,
	PERF = 1 << 6,
	PROCFS = 1 << 7,
	ABSOLUTE = 1 << 8,
	TARGET = 1 << 9,
	ANY_CODE = KERNEL | MODULE | PROCESS,
};

/* In a shape, `$` stands for a string argument and `#` for a number. */
static const struct subject {
	enum subject_kind kind;
	const char *shape;
	int (*for_each)(struct query *query, resolver *resolve);
} subjects[] = {
	{ NOWHERE, "", NULL },
	{ KERNEL, "kernel.", for_kernel },
	{ MODULE, "module$.", for_modules },
	{ KPROBE, "kprobe.", for_kernel },
	{ KPROBE, "kprobe.module$.", for_modules },
	{ PROCESS, "process.", for_processes },
	{ PROCESS, "process$.", for_processes },
	{ PROCESS, "process#.", for_processes },
	{ PROCESS, "process.library$.", for_processes },
	{ PROCESS, "process$.library$.", for_processes },
	{ PROCESS, "process#.library$.", for_processes },
	{ TASKS, "process.", for_tasks },
	{ TASKS, "process$.", for_tasks },
	{ TASKS, "process#.", for_tasks },
	{ ABSOLUTE, "kernel.", for_kernel },
	{ ABSOLUTE, "kprobe.", for_kernel },
	{ ABSOLUTE, "process#.", for_processes },
	{ TARGET, "process.", NULL },
	{ PERF, "perf.sw.cpu_clock", NULL },
	{ PERF, "perf.type#.config#", NULL },
	{ PROCFS, "procfs.", NULL },
	{ PROCFS, "procfs.umask#.", NULL },
	{ PROCFS, "procfs$.", NULL },
	{ PROCFS, "procfs$.umask#.", NULL },
};

#define TIMER(unit)                                                  \
	{ NOWHERE, "timer." unit "#", resolve_timer },               \
	{                                                            \
		NOWHERE, "timer." unit "#.randomize#", resolve_timer \
	}

static const struct family {
	u32 subjects;
	const char *shape;
	resolver *resolve;
} families[] = {
	TIMER("s"),
	TIMER("sec"),
	TIMER("ms"),
	TIMER("msec"),
	TIMER("us"),
	TIMER("usec"),
	TIMER("ns"),
	TIMER("nsec"),
	TIMER("jiffies"),
	{ NOWHERE, "timer.hz#", resolve_timer },
	{ NOWHERE, "timer.profile", resolve_profile },
	{ NOWHERE, "timer.profile.tick", resolve_profile },
	{ NOWHERE, "timer.profile.freq.hz#", resolve_profile },
	{ PERF, "", resolve_perf },
	{ PERF, ".hz#", resolve_perf },
	{ PERF, ".sample#", resolve_perf },
	{ PERF, ".counter$", resolve_perf },
	{ PERF, ".process", resolve_perf },
	{ PERF, ".process.hz#", resolve_perf },
	{ PERF, ".process.sample#", resolve_perf },
	{ PERF, ".process.counter$", resolve_perf },
	{ PERF, ".process$", resolve_perf },
	{ PERF, ".process$.hz#", resolve_perf },
	{ PERF, ".process$.sample#", resolve_perf },
	{ PERF, ".process$.counter$", resolve_perf },
	{ PERF, ".hz#.process", resolve_perf },
	{ PERF, ".sample#.process", resolve_perf },
	{ PERF, ".hz#.process$", resolve_perf },
	{ PERF, ".sample#.process$", resolve_perf },
	{ PROCFS, "read", resolve_procfs },
	{ PROCFS, "read.maxsize#", resolve_procfs },
	{ PROCFS, "write", resolve_procfs },
	{ NOWHERE, "netfilter.pf$.hook$", resolve_netfilter },
	{ NOWHERE, "netfilter.hook$.pf$", resolve_netfilter },
	{ NOWHERE, "netfilter.pf$.hook$.priority$", resolve_netfilter },
	{ NOWHERE, "netfilter.hook$.pf$.priority$", resolve_netfilter },
	{ KERNEL, "data$.write", resolve_data },
	{ KERNEL, "data$.rw", resolve_data },
	{ KERNEL | TARGET, "data#.write", resolve_data },
	{ KERNEL | TARGET, "data#.rw", resolve_data },
	{ KERNEL | TARGET, "data#.length#.write", resolve_data },
	{ KERNEL | TARGET, "data#.length#.rw", resolve_data },
	{ ANY_CODE | KPROBE, "function$", resolve_function },
	{ ANY_CODE | KPROBE, "function$.call", resolve_function },
	{ ANY_CODE | KPROBE, "function$.return", resolve_function },
	{ ANY_CODE | KPROBE, "function$.return.maxactive#", resolve_function },
	{ ANY_CODE, "function$.exported", resolve_function },
	{ ANY_CODE, "function$.inline", resolve_function },
	{ ANY_CODE, "function$.label$", resolve_label },
	{ ANY_CODE, "function$.callee$", resolve_callee },
	{ ANY_CODE, "function$.callee$.call", resolve_callee },
	{ ANY_CODE, "function$.callee$.return", resolve_callee },
	{ ANY_CODE, "function$.callees", resolve_callee },
	{ ANY_CODE, "function$.callees.call", resolve_callee },
	{ ANY_CODE, "function$.callees.return", resolve_callee },
	{ ANY_CODE, "function$.callees#", resolve_callee },
	{ ANY_CODE, "function$.callees#.call", resolve_callee },
	{ ANY_CODE, "function$.callees#.return", resolve_callee },
	{ ANY_CODE, "statement$", resolve_statement },
	{ ANY_CODE, "statement$.nearest", resolve_statement },
	{ KERNEL | PROCESS, "statement#", resolve_address },
	{ KERNEL | PROCESS, "statement#.nearest", resolve_address },
	{ ABSOLUTE, "statement#.absolute", resolve_absolute },
	{ KERNEL | PROCESS, "function#", resolve_address },
	{ KERNEL | PROCESS, "function#.call", resolve_address },
	{ KERNEL | PROCESS, "function#.exported", resolve_address },
	{ KERNEL | PROCESS, "function#.return", resolve_address },
	{ KERNEL | PROCESS, "function#.return.maxactive#", resolve_address },
	{ KERNEL | MODULE, "tracepoint$", resolve_tracepoint },
	{ KERNEL | MODULE, "trace$", resolve_tracepoint },
	{ PROCESS, "mark$", resolve_marker },
	{ PROCESS, "provider$.mark$", resolve_marker },
	{ PROCESS, "plt", resolve_plt },
	{ PROCESS, "plt$", resolve_plt },
	{ PROCESS, "plt.return", resolve_plt },
	{ PROCESS, "plt$.return", resolve_plt },
	{ KERNEL, "syscall$", resolve_syscall },
	{ KERNEL, "syscall$.return", resolve_syscall },
	{ KERNEL, "syscall$.return.maxactive#", resolve_syscall },
	{ KERNEL, "syscall$.variant$", resolve_syscall },
	{ KERNEL, "syscall$.variant$.return", resolve_syscall },
	{ KERNEL, "syscall$.variant$.return.maxactive#", resolve_syscall },
	{ TASKS, "syscall", resolve_task_syscall },
	{ TASKS, "syscall.return", resolve_task_syscall },
	{ TASKS, "begin", resolve_task_life },
	{ TASKS, "end", resolve_task_life },
	{ TASKS, "thread.begin", resolve_task_life },
	{ TASKS, "thread.end", resolve_task_life },
};

/* SystemTap's points that we lack, by how their shapes start. */
static const struct {
	const char *start, *reason;
} refused[] = {
	{ "kernel.mark$", "Linux has had no such markers since 2.6.32; use kernel.trace()" },
	{ "module$.function#", "a module has no addresses until it is loaded; name the function" },
	{ "module$.statement#", "a module has no addresses until it is loaded; name the line" },
	{ "process#.statement#.absolute.return",
	  "a function's returns are found from its start; use .function(ADDRESS).return" },
	{ "process.insn", "stepping through a program needs utrace, which Linux does not have" },
	{ "process$.insn", "stepping through a program needs utrace, which Linux does not have" },
	{ "process#.insn", "stepping through a program needs utrace, which Linux does not have" },
};

struct shape {
	const struct subject *subject;
	const struct family *family;
	char text[80]; /* holds the names */
	struct point_component components[MAX_COMPONENTS];
	size_t count, subject_count;
};

static void split_shape(struct shape *shape)
{
	char *rest = shape->text;

	stpcpy(stpcpy(rest, shape->subject->shape), shape->family->shape);
	shape->count = shape->subject_count = 0;
	for (char *name; (name = strsep(&rest, "."));) {
		char *mark = name + strcspn(name, "$#");

		shape->components[shape->count++] =
			(struct point_component){ name,
						  *mark == '$' ? POINT_STRING :
						  *mark	       ? POINT_NUMBER :
								 POINT_BARE,
						  NULL, 0 };
		*mark = '\0';
		shape->subject_count += name < shape->text + strlen(shape->subject->shape);
	}
}

static bool may_start_with(const char *shape, const char *first)
{
	return !first || (*shape == *first && !strncmp(shape, first, strlen(first)));
}

/*
 * Steps through the shapes that could start with `first`, and whose family could start with
 * `family`. Either is NULL for all. *cursor starts as 0.
 */
static bool next_shape(size_t *cursor, const char *first, const char *family, struct shape *ret)
{
	while (*cursor < ARRAY_SIZE(subjects) * ARRAY_SIZE(families)) {
		ret->subject = &subjects[*cursor / ARRAY_SIZE(families)];
		ret->family = &families[*cursor % ARRAY_SIZE(families)];
		++*cursor;
		if (ret->family == families && *ret->subject->shape &&
		    !may_start_with(ret->subject->shape, first)) {
			*cursor = (ret->subject - subjects + 1) * ARRAY_SIZE(families);
		} else if ((ret->family->subjects & ret->subject->kind) &&
			   may_start_with(ret->family->shape, family) &&
			   (*ret->subject->shape || may_start_with(ret->family->shape, first))) {
			split_shape(ret);
			return true;
		}
	}
	return false;
}

void probes_list_shapes(struct buffer *to)
{
	static const char *const arguments[] = { "", "(string)", "(number)" };
	struct shape shape;

	for (size_t cursor = 0; next_shape(&cursor, NULL, NULL, &shape);) {
		for (size_t i = 0; i < shape.count; i++)
			buffer_printf(to, "%s%s%s", shape.components[i].name,
				      arguments[shape.components[i].argument],
				      i + 1 < shape.count ? "." : "\n");
	}
}

/* Copies the point's arguments into the shape. `**` stands for several components. */
static bool bind(struct point_component *shape, size_t shape_count,
		 const struct point_component *point, size_t count)
{
	char name[80] = "";

	if (!count || !shape_count)
		return !count && !shape_count;
	for (size_t i = 0; i < shape_count; i++) {
		strcat(strcat(name, i ? "." : ""), shape[i].name);
		if (shape[i].argument == point->argument && glob_matches(point->name, name) &&
		    bind(shape + i + 1, shape_count - i - 1, point + 1, count - 1)) {
			shape[i].string = point->string;
			shape[i].number = point->number;
			return true;
		}
		if (shape[i].argument != POINT_BARE || !strstr(point->name, "**"))
			break;
	}
	return false;
}

static struct query query_of(struct probes *probes, const struct shape *shape,
			     struct probe_matches *matches, struct error *error)
{
	struct query query = { .probes = probes,
			       .count = shape->count,
			       .subject_count = shape->subject_count,
			       .matches = matches,
			       .error = error };

	memcpy(query.components, shape->components, sizeof(query.components));
	return query;
}

static int resolve_shape(struct query *query, const struct shape *shape)
{
	resolver *resolve = shape->family->resolve;

	if (query->probes->request->user_runtime && resolve != resolve_timer)
		return error_set(
			query->error, -ENOENT,
			"this probe point needs the kernel; --runtime=user has only begin, end, error and timers");
	return shape->subject->for_each ? shape->subject->for_each(query, resolve) : resolve(query);
}

/* Suggests the shapes that differ from the point in the spelling of one component. */
static void suggest_shapes(struct probes *probes, const struct point_component *point, size_t count,
			   struct probe_matches *ret)
{
	struct shape shape;

	for (size_t cursor = 0; next_shape(&cursor, NULL, NULL, &shape);) {
		size_t near = 0, same = 0;

		for (size_t i = 0; i < count && shape.count == count; i++) {
			struct point_component *component = &shape.components[i];
			struct nearest nearest = { .wanted = point[i].name };

			if (component->argument != point[i].argument)
				break;
			nearest_offer(&nearest, component->name);
			near += nearest.best != NULL;
			same += !strcmp(point[i].name, component->name);
			component->string = point[i].string;
			component->number = point[i].number;
		}
		if (near == 1 && same + 1 == count) {
			struct query query = query_of(probes, &shape, ret, NULL);

			VEC_PUSH_IN(&probes->arena, &ret->suggestions,
				    query_text(&query, NULL, NULL));
		}
	}
}

static const char *find_refusal(const struct point_component *components, size_t count)
{
	static const char *const marks[] = { "", "$", "#" };
	AUTO(buffer_release) struct buffer shape = { 0 };

	for (size_t i = 0; i < count; i++)
		buffer_printf(&shape, "%s%s%s", i ? "." : "", components[i].name,
			      marks[components[i].argument]);
	for (size_t i = 0; i < ARRAY_SIZE(refused); i++)
		if (may_start_with(buffer_text(&shape), refused[i].start))
			return refused[i].reason;
	return NULL;
}

int probes_resolve(struct probes *probes, const struct point_component *components, size_t count,
		   struct probe_matches *ret, struct error *error)
{
	struct shape shape;
	int err = -ESRCH;

	*ret = (struct probe_matches){ 0 };
	const char *first = count && !is_glob(components->name) ? components->name : NULL;
	/* `kernel` is a whole subject. A wildcard over aliases brings hundreds of these. */
	const char *family =
		first && !strcmp(first, "kernel") && count > 1 && !is_glob(components[1].name) ?
			components[1].name :
			NULL;
	for (size_t cursor = 0; count && next_shape(&cursor, first, family, &shape);) {
		if (!bind(shape.components, shape.count, components, count))
			continue;

		struct query query = query_of(probes, &shape, ret, error);
		err = resolve_shape(&query, &shape) == -EINVAL ? -EINVAL : -ENOENT;
	}
	if (ret->found.count)
		return 0;
	if (err != -ESRCH)
		return err;

	const char *refusal = find_refusal(components, count);
	if (refusal)
		return error_set(error, -ENOENT, "it is not supported: %s", refusal);
	suggest_shapes(probes, components, count, ret);
	return error_set(error, err, "there is no such kind of probe point");
}
