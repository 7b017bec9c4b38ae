// SPDX-License-Identifier: GPL-2.0-or-later
/* Matches a probe point against each prefix followed by each shape, and calls the resolvers. */
#include "translator/probes/kinds/resolve.h"

#include "translator/probes/kinds/kind.h"

static const struct prefix {
	enum point_prefix kind;
	const char *shape;
	int (*for_each)(struct query *query, resolver *resolve);
} prefixes[] = {
	{ PREFIX_NONE, "", NULL },
	{ PREFIX_KERNEL, "kernel.", for_kernel },
	{ PREFIX_MODULE, "module$.", for_modules },
	{ PREFIX_KPROBE, "kprobe.", for_kernel },
	{ PREFIX_KPROBE, "kprobe.module$.", for_modules },
	{ PREFIX_PROCESS, "process.", for_processes },
	{ PREFIX_PROCESS, "process$.", for_processes },
	{ PREFIX_PROCESS, "process#.", for_processes },
	{ PREFIX_PROCESS, "process.library$.", for_processes },
	{ PREFIX_PROCESS, "process$.library$.", for_processes },
	{ PREFIX_PROCESS, "process#.library$.", for_processes },
	{ PREFIX_TASKS, "process.", for_tasks },
	{ PREFIX_TASKS, "process$.", for_tasks },
	{ PREFIX_TASKS, "process#.", for_tasks },
	{ PREFIX_ABSOLUTE, "kernel.", for_kernel },
	{ PREFIX_ABSOLUTE, "kprobe.", for_kernel },
	{ PREFIX_ABSOLUTE, "process#.", for_processes },
	{ PREFIX_TARGET, "process.", NULL },
	{ PREFIX_PERF, "perf.sw.cpu_clock", NULL },
	{ PREFIX_PERF, "perf.type#.config#", NULL },
	{ PREFIX_PROCFS, "procfs.", NULL },
	{ PREFIX_PROCFS, "procfs.umask#.", NULL },
	{ PREFIX_PROCFS, "procfs$.", NULL },
	{ PREFIX_PROCFS, "procfs$.umask#.", NULL },
};

static const struct point_shape *const kinds[] = {
#define PROBE_KIND(name) name##_shapes,
#include "translator/probes/kinds/kinds.def"
#undef PROBE_KIND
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
	const struct prefix *prefix;
	size_t kind; /* an index of kinds */
	const struct point_shape *suffix;
	char text[80]; /* holds the names */
	struct point_component components[MAX_COMPONENTS];
	size_t count, prefix_count;
};

static void split_shape(struct shape *shape)
{
	char *rest = shape->text;

	stpcpy(stpcpy(rest, shape->prefix->shape), shape->suffix->shape);
	shape->count = shape->prefix_count = 0;
	for (char *name; (name = strsep(&rest, "."));) {
		char *mark = name + strcspn(name, "$#");

		shape->components[shape->count++] =
			(struct point_component){ name,
						  *mark == '$' ? POINT_STRING :
						  *mark	       ? POINT_NUMBER :
								 POINT_BARE,
						  NULL, 0 };
		*mark = '\0';
		shape->prefix_count += name < shape->text + strlen(shape->prefix->shape);
	}
}

static bool may_start_with(const char *shape, const char *first)
{
	return !first || (*shape == *first && !strncmp(shape, first, strlen(first)));
}

/* Moves on to the next of all kinds' shapes. False, with no suffix, after the last. */
static bool next_suffix(struct shape *shape)
{
	if (shape->suffix && (++shape->suffix)->prefixes)
		return true;
	shape->kind = shape->suffix ? shape->kind + 1 : 0;
	shape->suffix = shape->kind < ARRAY_SIZE(kinds) ? kinds[shape->kind] : NULL;
	return shape->suffix;
}

/*
 * Steps through the shapes that could start with `first`, and whose suffix could start with
 * `suffix`. Either is NULL for all. *shape starts zeroed.
 */
static bool next_shape(const char *first, const char *suffix, struct shape *shape)
{
	for (shape->prefix = shape->prefix ?: prefixes;
	     shape->prefix < prefixes + ARRAY_SIZE(prefixes); shape->prefix++) {
		const char *prefix = shape->prefix->shape;

		if (*prefix && !may_start_with(prefix, first))
			continue;
		while (next_suffix(shape)) {
			if ((shape->suffix->prefixes & shape->prefix->kind) &&
			    may_start_with(shape->suffix->shape, suffix) &&
			    (*prefix || may_start_with(shape->suffix->shape, first))) {
				split_shape(shape);
				return true;
			}
		}
	}
	return false;
}

void probes_list_shapes(struct buffer *to)
{
	static const char *const arguments[] = { "", "(string)", "(number)" };
	struct shape shape = { 0 };

	while (next_shape(NULL, NULL, &shape)) {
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
			       .prefix_count = shape->prefix_count,
			       .matches = matches,
			       .error = error };

	memcpy(query.components, shape->components, sizeof(query.components));
	return query;
}

static int resolve_shape(struct query *query, const struct shape *shape)
{
	resolver *resolve = shape->suffix->resolve;

	if (query->probes->request->user_runtime && !(shape->suffix->prefixes & NEEDS_NO_KERNEL))
		return error_set(
			query->error, -ENOENT,
			"this probe point needs the kernel; --runtime=user has only begin, end, error and timers");
	return shape->prefix->for_each ? shape->prefix->for_each(query, resolve) : resolve(query);
}

/* Suggests the shapes that differ from the point in the spelling of one component. */
static void suggest_shapes(struct probes *probes, const struct point_component *point, size_t count,
			   struct probe_matches *ret)
{
	struct shape shape = { 0 };

	while (next_shape(NULL, NULL, &shape)) {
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
	struct shape shape = { 0 };
	int err = -ESRCH;

	*ret = (struct probe_matches){ 0 };
	const char *first = count && !is_glob(components->name) ? components->name : NULL;
	/* `kernel` is a whole prefix. A wildcard over aliases brings hundreds of these. */
	const char *suffix =
		first && !strcmp(first, "kernel") && count > 1 && !is_glob(components[1].name) ?
			components[1].name :
			NULL;
	while (count && next_shape(first, suffix, &shape)) {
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
