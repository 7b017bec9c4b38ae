// SPDX-License-Identifier: GPL-2.0-or-later
#include <fcntl.h>
#include <getopt.h>
#include <paths.h>
#include <signal.h>

#include "base/cleanup.h"
#include "ctl/cli/message.h"
#include "ctl/cli/shebang.h"
#include "ctl/cli/stap.h"
#include "ctl/stap/programs.h"
#include "ctl/verbs/verbs.h"
#include "runtime/platform.h"

struct verb {
	const char *name, *usage, *help;
	int (*run)(const struct invocation *call);
	const char *options; /* the codes of those that it takes; NULL if it takes stap's */
	int min_operands, max_operands;
};

static const struct verb verbs[] = {
	{ "attach", "[OPTION...] FILE|-|-e SCRIPT [ARG...]", "Run a script; takes stap's options",
	  verb_attach, NULL, 0, 0 },
	{ "detach", "[--force] NAME...|--all", "Run a trace's end probes and remove it",
	  verb_detach, "aF", 0, INT_MAX },
	{ "reload", "[--module]", "Apply the config files; swap the module", verb_reload, "M", 0,
	  0 },
	{ "release", "NAME...|--all", "Arm a trace that a crash has held back", verb_release, "a",
	  0, INT_MAX },
	{ "list", "[--json]", "List the traces", verb_list, "j", 0, 0 },
	{ "status", "[--json] [NAME]", "Show a trace's state and counters", verb_status, "j", 0,
	  1 },
	{ "logs", "[-f] [-n ENTRIES] NAME", "Show a background trace's output", verb_logs, "fn", 1,
	  1 },
	{ "dump", "[--format=FORMAT] [--weight=sum|count] NAME [GLOBAL]",
	  "Show a running trace's globals, or a flame graph", verb_dump, "joW", 1, 2 },
	{ "objects", "[--json] [--pid PID]", "Show the unwind and symbol tables", verb_objects,
	  "jp", 0, 0 },
	{ "probes", "[-L] PATTERN", "List probe points, -L with variables", verb_probes, "L", 1,
	  1 },
	{ "build", "[OPTION...] -o BUNDLE FILE [ARG...]", "Translate for other hosts", verb_build,
	  NULL, 0, 0 },
	{ "check", "[OPTION...] FILE...|--config [FILE...]",
	  "Translate scripts without running them", verb_check, NULL, 0, 0 },
	{ "doctor", "[--json]", "Say what this host lacks, and how to fix it", verb_doctor, "j", 0,
	  0 },
};

static const struct option long_options[] = {
	{ "all", no_argument, NULL, 'a' },
	{ "force", no_argument, NULL, 'F' },
	{ "json", no_argument, NULL, 'j' },
	{ "follow", no_argument, NULL, 'f' },
	{ "lines", required_argument, NULL, 'n' },
	{ "pid", required_argument, NULL, 'p' },
	{ "module", no_argument, NULL, 'M' },
	{ "format", required_argument, NULL, 'o' },
	{ "weight", required_argument, NULL, 'W' },
	{ "help", no_argument, NULL, 'h' },
	{},
};

static int print_help(void)
{
	printf("Usage: tracectl VERB ...\n\nRun SystemTap scripts on the live system.\n\n");
	for (const struct verb *verb = verbs; verb < verbs + ARRAY_SIZE(verbs); verb++)
		printf("  %-7s %s\n          %s\n", verb->name, verb->usage, verb->help);
	printf("\nSee 'tracectl attach --help' and tracectl(1).\n");
	return EXIT_SUCCESS;
}

static int run_verb(const struct verb *verb, int argc, char **argv)
{
	struct invocation call = { .operands = argv, .count = argc };
	int code;

	if (!verb->options)
		return verb->run(&call);

	while ((code = getopt_long(argc, argv, ":fhLn:", long_options, NULL)) != -1) {
		if (code == 'h') {
			printf("Usage: tracectl %s %s\n\n%s.\n", verb->name, verb->usage,
			       verb->help);
			if (verb->run == verb_dump)
				print_dump_formats();
			return EXIT_SUCCESS;
		}
		if (!strchr(verb->options, code))
			return fail("%s %s; usage: tracectl %s %s",
				    code == ':' ? "a value must follow" : "unknown option",
				    argv[optind - 1], verb->name, verb->usage);
		call.all |= code == 'a';
		call.force |= code == 'F';
		call.module |= code == 'M';
		call.json |= code == 'j';
		call.follow |= code == 'f';
		call.with_variables |= code == 'L';
		call.lines = code == 'n' ? optarg : call.lines;
		call.format = code == 'o' ? optarg : call.format;
		call.weight = code == 'W' ? optarg : call.weight;
		call.pid = code == 'p' ? optarg : call.pid;
	}

	call.operands += optind;
	call.count -= optind;
	if (call.count < verb->min_operands || call.count > verb->max_operands)
		return fail("too %s arguments; usage: tracectl %s %s",
			    call.count < verb->min_operands ? "few" : "many", verb->name,
			    verb->usage);
	return verb->run(&call);
}

static int run_as_stap(int argc, char **argv)
{
	AUTO(arena_release) struct arena arena = {};

	stap_add_rc_options(&arena, &argc, &argv);
	return verb_attach(
		&(struct invocation){ .operands = argv, .count = argc, .called_as_stap = true });
}

static int dispatch(int argc, char **argv)
{
	const char *word = argc > 1 ? argv[1] : "help";

	if (strcmp(program_invocation_short_name, "stap") == 0)
		return run_as_stap(argc, argv);
	if (strcmp(program_invocation_short_name, "staprun") == 0)
		return staprun_main(argc, argv);
	if (strcmp(program_invocation_short_name, "stap-merge") == 0)
		return stap_merge_main(argc, argv);
	if (!strcmp(word, "help") || !strcmp(word, "--help") || !strcmp(word, "-h"))
		return print_help();
	if (!strcmp(word, "--version") || !strcmp(word, "-V")) {
		print_version();
		return EXIT_SUCCESS;
	}

	for (const struct verb *verb = verbs; verb < verbs + ARRAY_SIZE(verbs); verb++)
		if (strcmp(word, verb->name) == 0)
			return run_verb(verb, argc - 1, argv + 1);
	if (*word == '-' || !access(word, R_OK))
		return fail("'%s' is not a verb; to run a script, use 'tracectl attach %s ...'",
			    word, word);
	return fail("unknown verb '%s'; see 'tracectl --help'", word);
}

/* Otherwise a socket could become "stdout". Using one of these fails, as it would have. */
static void fill_closed_streams(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 &&
		    open(_PATH_DEVNULL, fd == STDIN_FILENO ? O_WRONLY : O_RDONLY) < 0)
			exit(EXIT_FAILURE);
}

int main(int argc, char **argv)
{
	AUTO(arena_release) struct arena arena = {};
	int status;

	fill_closed_streams();
	/* If our parent ignored it, the exit status of -c would be lost. */
	signal(SIGCHLD, SIG_DFL);
	shebang_split(&arena, &argc, &argv);

	status = dispatch(argc, argv);
	if ((fflush(stdout) || ferror(stdout)) && errno != EPIPE)
		return fail("cannot write to stdout: %m");
	return status;
}
