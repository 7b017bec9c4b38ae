// SPDX-License-Identifier: GPL-2.0-or-later
#include <ctype.h>
#include <getopt.h>

#include "ctl/cli/options.h"
#include "translator/request/architecture.h"
#include "translator/request/progress.h"

#define MEGABYTE (1ULL << 20)
#define MAX_TIMEOUT_SECONDS 1000000000
#define FIRST_LONG_CODE 256

struct option_row;

typedef int option_action(struct attach_options *options, const struct option_row *row,
			  const char *value, struct error *error);

struct option_row {
	char letter;
	const char *name;
	const char *value; /* its name in the help; in [brackets] if it is optional */
	option_action *take;
	size_t detail;	  /* for take: a field's offset, or a listing */
	const char *help; /* NULL hides the row; for a refused option, the reason */
};

int parse_number(const char *what, const char *text, u64 low, u64 high, u64 *ret,
		 struct error *error)
{
	char *end;
	u64 number;

	errno = 0;
	number = strtoull(text, &end, 10);
	if (!isdigit((unsigned char)*text) || *end || errno || number < low || number > high)
		return error_set(error, -EINVAL, "%s takes a number from %llu to %llu, not '%s'",
				 what, low, high, text);
	*ret = number;
	return 0;
}

static void *field_of(struct attach_options *options, const struct option_row *row)
{
	return (char *)options + row->detail;
}

static const char *spelling(struct attach_options *options, const struct option_row *row)
{
	return row->letter ? arena_printf(&options->arena, "-%c", row->letter) :
			     arena_printf(&options->arena, "--%s", row->name);
}

static int set_flag(struct attach_options *options, const struct option_row *row, const char *value,
		    struct error *error)
{
	*(bool *)field_of(options, row) = true;
	return 0;
}

static int set_text(struct attach_options *options, const struct option_row *row, const char *value,
		    struct error *error)
{
	const char **field = field_of(options, row);

	if (*field)
		return error_set(error, -EINVAL, "%s may be given only once",
				 spelling(options, row));
	*field = value;
	return 0;
}

static int add_text(struct attach_options *options, const struct option_row *row, const char *value,
		    struct error *error)
{
	VEC_PUSH_IN(&options->arena, (string_list *)field_of(options, row), value);
	return 0;
}

static int ignore(struct attach_options *options, const struct option_row *row, const char *value,
		  struct error *error)
{
	return 0;
}

static int refuse(struct attach_options *options, const struct option_row *row, const char *value,
		  struct error *error)
{
	return error_set(error, -EOPNOTSUPP, "%s is not supported: %s", spelling(options, row),
			 row->help);
}

/* -e, and the listings, which stand in for a script. */
static int set_script(struct attach_options *options, const struct option_row *row,
		      const char *value, struct error *error)
{
	struct translate_request *request = &options->request;

	if (request->script)
		return error_set(error, -EINVAL,
				 "%s: only one of -e, -l, -L and --dump-* may be given",
				 spelling(options, row));
	request->listing = row->detail;
	request->script = value ?: "";
	request->script_size = strlen(request->script);
	request->script_name = "<input>";
	return 0;
}

static int set_pass(struct attach_options *options, const struct option_row *row, const char *value,
		    struct error *error)
{
	u64 pass = 0;
	int err = parse_number("-p", value, 1, 5, &pass, error);

	options->request.last_pass = pass % 5;
	return err;
}

static int set_target(struct attach_options *options, const struct option_row *row,
		      const char *value, struct error *error)
{
	u64 pid = 0;
	int err = parse_number("-x", value, 1, INT_MAX, &pid, error);

	options->request.target_pid = pid;
	return err;
}

static int set_namespaces(struct attach_options *options, const struct option_row *row,
			  const char *value, struct error *error)
{
	u64 pid = 0;
	int err = parse_number("--target-namespaces", value, 1, INT_MAX, &pid, error);

	options->namespaces_pid = pid;
	return err;
}

static int set_timeout(struct attach_options *options, const struct option_row *row,
		       const char *value, struct error *error)
{
	char *end;
	double seconds = strtod(value, &end);

	if (*end || !(seconds >= 0.001 && seconds <= MAX_TIMEOUT_SECONDS))
		return error_set(error, -EINVAL, "-T takes from 0.001 to %d seconds, not '%s'",
				 MAX_TIMEOUT_SECONDS, value);
	options->trace.timeout_ms = (u64)(seconds * 1e6) / 1000;
	return 0;
}

static int set_rotation(struct attach_options *options, const struct option_row *row,
			const char *value, struct error *error)
{
	char *files = arena_strdup(&options->arena, value);
	const char *size = strsep(&files, ",");
	u64 megabytes = 0, count = 0;
	int err = parse_number("-S", size, 1, INT_MAX, &megabytes, error);

	if (!err && files)
		err = parse_number("-S SIZE,N", files, 1, INT_MAX, &count, error);
	options->rotate_bytes = megabytes * MEGABYTE;
	options->rotate_files = count;
	return err;
}

static int set_ring_size(struct attach_options *options, const struct option_row *row,
			 const char *value, struct error *error)
{
	u64 megabytes = 0;
	int err = parse_number("-s", value, 1, 4095, &megabytes, error);

	/* Wrappers ask for as much as stap allows; they get as much as a ring can be. */
	options->trace.ring_size = min_t(u64, megabytes * MEGABYTE, TC_RING_MAX_SIZE);
	return err;
}

static int add_verbosity(struct attach_options *options, const struct option_row *row,
			 const char *value, struct error *error)
{
	char most = value ? '0' : '1';

	if (!value)
		options->request.verbose_passes = U32_MAX;
	for (const char *digit = value ?: ""; *digit; digit++) {
		if (!isdigit((unsigned char)*digit))
			return error_set(error, -EINVAL,
					 "--vp takes a digit for each pass, not '%s'", value);
		if (*digit > most)
			most = *digit;
		if (*digit != '0' && digit - value < PASS_RUN)
			options->request.verbose_passes |= PASS_BIT(PASS_PARSE + digit - value);
	}
	options->request.verbosity += most - '0';
	return 0;
}

static int set_runtime(struct attach_options *options, const struct option_row *row,
		       const char *value, struct error *error)
{
	options->request.user_runtime = strcmp(value, "user") == 0;
	if (!options->request.user_runtime && strcmp(value, "kernel") != 0)
		return error_set(error, -EOPNOTSUPP,
				 "--runtime=%s is not supported: choose kernel or user", value);
	return 0;
}

static int set_unwinder(struct attach_options *options, const struct option_row *row,
			const char *value, struct error *error)
{
	if (!kernel_unwinder_from_name(value, &(u32){ 0 }))
		return error_set(error, -EINVAL,
				 "--kernel-unwinder takes auto, dwarf or native, not '%s'", value);
	options->trace.kernel_unwinder = value;
	return 0;
}

static int set_privilege(struct attach_options *options, const struct option_row *row,
			 const char *value, struct error *error)
{
	return !value || strcmp(value, "stapdev") == 0 ? 0 : refuse(options, row, value, error);
}

static int set_architecture(struct attach_options *options, const struct option_row *row,
			    const char *value, struct error *error)
{
	options->request.architecture = architecture_named(value);
	if (!options->request.architecture)
		return error_set(error, -EOPNOTSUPP, "-a takes x86_64 or arm64, not '%s'", value);
	return 0;
}

/* A bare flag is for stap's other runtimes, and make would take it for an option or a goal. */
static int add_make_variable(struct attach_options *options, const struct option_row *row,
			     const char *value, struct error *error)
{
	return *value != '-' && strchr(value, '=') ? add_text(options, row, value, error) : 0;
}

/* The translator looks at no variable but PATH. */
static int set_system_variable(struct attach_options *options, const struct option_row *row,
			       const char *value, struct error *error)
{
	if (!strchr(value, '='))
		return error_set(error, -EINVAL, "--sysenv takes NAME=VALUE, not '%s'", value);
	if (!strncmp(value, "PATH=", strlen("PATH=")))
		options->system_path = value + strlen("PATH=");
	return 0;
}

#define FIELD(name) offsetof(struct attach_options, name)

#define NO_SERVER "nothing is compiled, so there is no compile server"
#define NO_REMOTE "run tracectl on that host, through ssh"
#define NO_RUNTIME "the runtimes are kernel and user"
#define NO_PRIVILEGE "only root may trace"

static const struct option_row rows[] = {
	{ 'e', NULL, "SCRIPT", set_script, LIST_NOTHING, "Run this script instead of a file" },
	{ 'E', NULL, "SCRIPT", add_text, FIELD(request.extra_scripts), "Run this script as well" },
	{ 0, "example", NULL, set_flag, FIELD(is_example), "Look for FILE among the examples" },
	{ 'c', NULL, "COMMAND", set_text, FIELD(command),
	  "Run COMMAND as target(); stop when it ends" },
	{ 'x', NULL, "PID", set_target, 0, "Set target()" },
	{ 0, "target-namespaces", "PID", set_namespaces, 0,
	  "Whose ids ns_pid() and the like give" },
	{ 'T', NULL, "SECONDS", set_timeout, 0, "Stop after this time" },
	{ 'o', NULL, "FILE", set_text, FIELD(output_path), "Write to FILE, a strftime(3) format" },
	{ 'S', NULL, "MB[,N]", set_rotation, 0, "Rotate that file at this size; keep N files" },
	{ 'b', NULL, NULL, set_flag, FIELD(is_bulk), "Write files for stap-merge" },
	{ 'F', NULL, NULL, set_flag, FIELD(flight_recorder),
	  "Like --background; with -o, go on writing there" },
	{ 0, "background", NULL, set_flag, FIELD(trace.background),
	  "Keep running; write to the journal" },
	{ 0, "name", "NAME", set_text, FIELD(trace.name), "Name the trace" },
	{ 'm', NULL, "NAME", set_text, FIELD(trace.name), "The same" },
	{ 0, "property", "KEY=VALUE", add_text, FIELD(trace.properties),
	  "Set CPUBudget, Unit...; see tracectl.conf(5)" },
	{ 0, "runtime", "kernel|user", set_runtime, 0,
	  "user: no root; begin, end and timers only" },
	{ 'I', NULL, "DIR", add_text, FIELD(request.include_folders), "Add a tapset directory" },
	{ 'D', NULL, "NAME=VALUE", add_text, FIELD(request.defines),
	  "Set a limit, such as MAXACTION" },
	{ 'G', NULL, "NAME=VALUE", add_text, FIELD(request.globals), "Set a global" },
	{ 's', NULL, "MB", set_ring_size, 0, "Size of each CPU's output buffer" },
	{ 'g', NULL, NULL, set_flag, FIELD(request.guru), "Guru mode: allow changing the system" },
	{ 'u', NULL, NULL, set_flag, FIELD(request.unoptimized), "Do not optimise" },
	{ 'w', NULL, NULL, set_flag, FIELD(request.no_warnings), "Print no warnings" },
	{ 'W', NULL, NULL, set_flag, FIELD(request.warnings_are_errors),
	  "Treat warnings as errors" },
	{ 'v', "verbose", NULL, add_verbosity, 0, "Report progress" },
	{ 0, "skip-badvars", NULL, set_flag, FIELD(request.skip_bad_variables),
	  "Read unavailable $variables as 0" },
	{ 0, "suppress-handler-errors", NULL, set_flag, FIELD(request.suppress_handler_errors),
	  "Carry on quietly after run-time errors" },
	{ 0, "suppress-time-limits", NULL, set_flag, FIELD(request.suppress_time_limits),
	  "Lift MAXACTION; needs -g" },
	{ 0, "no-global-var-display", NULL, set_flag, FIELD(request.hides_unread_globals),
	  "Do not print unread globals at the end" },
	{ 0, "compatible", "VERSION", set_text, FIELD(request.compatible),
	  "Behave as this version of SystemTap" },
	{ 0, "kernel-unwinder", "KIND", set_unwinder, 0, "auto, dwarf or native" },
	{ 't', NULL, NULL, set_flag, FIELD(trace.timing),
	  "Report each probe's hits and cycles at the end" },
	{ 0, "explain-unwind", NULL, set_flag, FIELD(trace.explain_unwind),
	  "Show the rule used at each frame" },
	{ 'd', NULL, "OBJECT", add_text, FIELD(trace.preloads),
	  "Load a file's or module's tables early" },
	{ 0, "ldd", NULL, set_flag, FIELD(trace.preload_libraries),
	  "Likewise for those files' libraries" },
	{ 0, "all-modules", NULL, set_flag, FIELD(trace.preload_modules),
	  "Likewise for all loaded modules" },
	{ 'r', NULL, "RELEASE|DIR", add_text, FIELD(releases),
	  "Translate for this kernel or build tree" },
	{ 'a', NULL, "ARCH", set_architecture, 0, "Translate for x86_64 or arm64" },
	{ 0, "sysroot", "DIR", set_text, FIELD(sysroot), "Take the system's files from this root" },
	{ 0, "sysenv", "PATH=VALUE", set_system_variable, 0, "Where that system has its programs" },
	{ 0, "append", NULL, set_flag, FIELD(append), "build: add to the bundle that -o names" },
	{ 'B', NULL, "NAME=VALUE", add_make_variable, FIELD(trace.kbuild.variables),
	  "Give this to kbuild, for embedded C" },
	{ 'k', NULL, NULL, set_flag, FIELD(trace.kbuild.keep_folder),
	  "Keep the embedded C's build directory" },
	{ 0, "poison-cache", NULL, set_flag, FIELD(trace.kbuild.poison_cache),
	  "Trust nothing that is cached" },
	{ 0, "disable-cache", NULL, set_flag, FIELD(trace.kbuild.disable_cache),
	  "Neither read nor write the caches" },
	{ 0, "clean-cache", NULL, set_flag, FIELD(cleans_cache),
	  "Trim this user's cache, and exit" },
	{ 'p', NULL, "PASS", set_pass, 0, "Stop after pass 1 to 5" },
	{ 'l', NULL, "PATTERN", set_script, LIST_POINTS, "List matching probe points" },
	{ 'L', NULL, "PATTERN", set_script, LIST_POINTS_AND_VARIABLES,
	  "Likewise, with their variables" },
	{ 0, "dump-functions", NULL, set_script, LIST_FUNCTIONS, "List the library's functions" },
	{ 0, "dump-probe-aliases", NULL, set_script, LIST_ALIASES,
	  "List the library's probe aliases" },
	{ 0, "dump-probe-types", NULL, set_script, LIST_PROBE_TYPES,
	  "List the kinds of probe point" },
	{ 'V', "version", NULL, set_flag, FIELD(wants_version), "Show the version" },
	{ 'h', "help", NULL, set_flag, FIELD(wants_help), "Show this help" },

	{ 0, "config", NULL, set_flag, FIELD(checks_config), NULL }, /* for `check` alone */
	{ 0, "vp", "DIGITS", add_verbosity, 0, NULL },

	/* These tune a runtime, a server or a presentation that tracectl does not have. */
	{ 'P', NULL, NULL, ignore, 0, NULL },
	{ 'R', NULL, "DIR", ignore, 0, NULL },
	{ 0, "prologue-searching", "[WHEN]", ignore, 0, NULL },
	{ 0, "color", "[WHEN]", ignore, 0, NULL },
	{ 0, "colour", "[WHEN]", ignore, 0, NULL },
	{ 0, "check-version", NULL, ignore, 0, NULL },
	{ 0, "modinfo", "TEXT", ignore, 0, NULL },
	{ 0, "save-uprobes", NULL, ignore, 0, NULL },
	{ 0, "sign-module", NULL, ignore, 0, NULL },
	{ 0, "download-debuginfo", "[WHEN]", ignore, 0, NULL },
	{ 0, "use-server-on-error", "[WHEN]", ignore, 0, NULL },
	{ 0, "tmpdir", "DIR", ignore, 0, NULL },
	{ 0, "rlimit-as", "N", ignore, 0, NULL },
	{ 0, "rlimit-cpu", "N", ignore, 0, NULL },
	{ 0, "rlimit-nproc", "N", ignore, 0, NULL },
	{ 0, "rlimit-stack", "N", ignore, 0, NULL },
	{ 0, "rlimit-fsize", "N", ignore, 0, NULL },

	{ 'q', NULL, NULL, refuse, 0, "no record is kept of what the library is used for" },
	{ 0, "language-server", NULL, refuse, 0, "there is no language server" },
	{ 0, "build-as", "USER", refuse, 0, "the daemon always translates without privileges" },
	{ 'i', "interactive", NULL, refuse, 0, "there is no interactive mode" },
	{ 0, "monitor", "[SECONDS]", refuse, 0, "use 'tracectl status'" },
	{ 0, "bpf", NULL, refuse, 0, NO_RUNTIME },
	{ 0, "dyninst", NULL, refuse, 0, NO_RUNTIME },
	{ 0, "privilege", "[LEVEL]", set_privilege, 0, NO_PRIVILEGE },
	{ 0, "unprivileged", NULL, refuse, 0, NO_PRIVILEGE },
	{ 0, "use-server", "[HOST]", refuse, 0, NO_SERVER },
	{ 0, "list-servers", "[WHICH]", refuse, 0, NO_SERVER },
	{ 0, "trust-servers", "[HOW]", refuse, 0, NO_SERVER },
	{ 0, "remote", "URL", refuse, 0, NO_REMOTE },
	{ 0, "remote-prefix", NULL, refuse, 0, NO_REMOTE },
};

void attach_options_print_help(void)
{
	/* The rows that the help shows come first. */
	for (const struct option_row *row = rows; row->help; row++) {
		int width = printf("  ");

		if (row->letter)
			width += printf("-%c%s", row->letter, row->name ? ", " : "");
		if (row->name)
			width += printf("--%s", row->name);
		if (row->value)
			width += printf("%c%s", row->name ? '=' : ' ', row->value);
		printf("%*s%s\n", 30 - width, "", row->help);
	}
}

struct getopt_tables {
	char letters[2 * ARRAY_SIZE(rows) + 3];
	struct option names[ARRAY_SIZE(rows) + 1];
};

static void fill_getopt_tables(struct getopt_tables *tables)
{
	/* Operands are returned in order whatever POSIXLY_CORRECT says, and we report errors. */
	char *letter = stpcpy(tables->letters, "-:");
	struct option *name = tables->names;

	for (const struct option_row *row = rows; row < rows + ARRAY_SIZE(rows); row++) {
		int has_value = no_argument;

		if (row->value)
			has_value = *row->value == '[' ? optional_argument : required_argument;
		if (row->letter)
			*letter++ = row->letter;
		if (row->letter && row->value)
			*letter++ = ':';
		if (row->name)
			*name++ = (struct option){ row->name, has_value, NULL,
						   FIRST_LONG_CODE + (int)(row - rows) };
	}
}

static const struct option_row *row_of(int code)
{
	if (code >= FIRST_LONG_CODE)
		return &rows[code - FIRST_LONG_CODE];
	for (size_t i = 0; i < ARRAY_SIZE(rows) && code; i++)
		if (rows[i].letter == code)
			return &rows[i];
	return NULL;
}

static int explain_misuse(struct attach_options *options, int code, const char *word,
			  struct error *error)
{
	const struct option_row *row = row_of(optopt);

	if (row && code == ':')
		return error_set(error, -EINVAL, "%s needs a value: %s", spelling(options, row),
				 row->value);
	if (row)
		return error_set(error, -EINVAL, "--%s takes no value", row->name);
	if (isdigit((unsigned char)optopt))
		return error_set(error, -EINVAL,
				 "unknown option -%c; put -- before a negative argument", optopt);
	if (optopt)
		return error_set(error, -EINVAL, "unknown option -%c; see --help", optopt);
	return error_set(error, -EINVAL, "unknown or ambiguous option %s; see --help", word);
}

static int read_words(struct attach_options *options, int argc, char **argv, struct error *error)
{
	string_list *operands = &options->request.arguments;
	struct getopt_tables tables = {};
	int code;

	fill_getopt_tables(&tables);
	optind = 0;
	while ((code = getopt_long(argc, argv, tables.letters, tables.names, NULL)) != -1) {
		const struct option_row *row = row_of(code);
		int err = 0;

		if (code == 1)
			VEC_PUSH_IN(&options->arena, operands, optarg);
		else if (row)
			err = row->take(options, row, row->value ? optarg : NULL, error);
		else
			err = explain_misuse(options, code, argv[optind - 1], error);
		if (err)
			return err;
	}
	for (int i = optind; i < argc; i++)
		VEC_PUSH_IN(&options->arena, operands, argv[i]);
	return 0;
}

static const char *find_conflict(const struct attach_options *options)
{
	const struct translate_request *request = &options->request;

	if (!request->script && !options->script_path && !options->checks_config)
		return "no script was given; name a file, or use -e or -; see --help";
	if (options->checks_config && request->script)
		return "--config takes config files, not a script";
	if (options->command && request->target_pid)
		return "-c and -x cannot be combined: there is only one target()";
	if (request->suppress_time_limits && !request->guru)
		return "--suppress-time-limits needs -g";
	if (options->rotate_bytes && options->is_bulk)
		return "-b and -S cannot be combined";
	if (options->rotate_bytes && !options->output_path && !request->called_as_stap)
		return "-S needs -o";
	if (!options->trace.background || !attach_options_run_script(options))
		return NULL;
	if (options->output_path || options->is_bulk)
		return "--background writes to the journal; use -F to keep writing to -o";
	if (options->command)
		return "a background trace cannot run -c; start the command yourself and use -x";
	if (request->user_runtime)
		return "a background trace needs --runtime=kernel";
	return NULL;
}

int attach_options_parse(struct attach_options *options, int argc, char **argv, struct error *error)
{
	string_list *operands = &options->request.arguments;
	int err = read_words(options, argc, argv, error);
	const char *conflict;

	if (err || options->wants_help || options->wants_version || options->cleans_cache)
		return err;

	if (!options->request.script && operands->count) {
		options->script_path = operands->items[0];
		memmove(operands->items, operands->items + 1,
			--operands->count * sizeof(*operands->items));
	}
	if (options->flight_recorder && !options->output_path)
		options->trace.background = true;

	err = trace_settings_from_list(&options->trace.properties, options->trace.background,
				       &options->arena, &options->settings, error);
	if (err)
		return err;

	conflict = find_conflict(options);
	return conflict ? error_set(error, -EINVAL, "%s", conflict) : 0;
}

void attach_options_release(struct attach_options *options)
{
	arena_release(&options->arena);
}
