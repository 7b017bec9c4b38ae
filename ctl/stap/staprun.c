// SPDX-License-Identifier: GPL-2.0-or-later
/* staprun: its command line, turned into that of attach. A "module" is what `stap -p4` wrote. */
#include <elf.h>
#include <getopt.h>
#include <sys/utsname.h>

#include "base/files.h"
#include "ctl/bundle/build.h"
#include "ctl/cli/message.h"
#include "ctl/stap/programs.h"
#include "ctl/verbs/verbs.h"

#define GO_ON (-1)

struct staprun {
	struct arena arena;
	VEC(char *) words; /* for attach */
	bool deletes, renames, is_daemon, has_output;
};

static void staprun_release(struct staprun *run)
{
	arena_release(&run->arena);
}

static void add_words(struct staprun *run, const char *option, const char *value)
{
	VEC_PUSH_IN(&run->arena, &run->words, arena_strdup(&run->arena, option));
	if (value)
		VEC_PUSH_IN(&run->arena, &run->words, arena_strdup(&run->arena, value));
}

static int print_help(void)
{
	printf("Usage: staprun [OPTION...] MODULE [GLOBAL=VALUE...]\n\n"
	       "Run what 'stap -p4' has written.\n\n"
	       "  -c COMMAND   Run COMMAND as target(); stop when it ends\n"
	       "  -x PID       Set target()\n"
	       "  -N PID       Give ids as this process's namespaces have them\n"
	       "  -o FILE      Write to FILE, a strftime(3) format\n"
	       "  -S MB[,N]    Rotate that file at this size; keep N files\n"
	       "  -D           With -o, go on in the background and print the pid\n"
	       "  -b MB        Size of each CPU's output buffer\n"
	       "  -L           Leave it running; it writes to the journal\n"
	       "  -d           Remove a trace that was left running\n"
	       "  -R           Give the trace a name of its own\n"
	       "  -w           Print no warnings\n"
	       "  -V, -h       Show the version; show this help\n\n"
	       "See tracectl(1).\n");
	return EXIT_SUCCESS;
}

/* Returns an exit status, or GO_ON. */
static int take_option(struct staprun *run, int code)
{
	run->deletes |= code == 'd';
	run->renames |= code == 'R';
	run->is_daemon |= code == 'D';
	run->has_output |= code == 'o';
	if (strchr("cxoSw", code))
		add_words(run, (char[]){ '-', (char)code, '\0' }, code == 'w' ? NULL : optarg);
	switch (code) {
	case 'b':
		add_words(run, "-s", optarg);
		return GO_ON;
	case 'N':
		add_words(run, "--target-namespaces", optarg);
		return GO_ON;
	case 'D':
		add_words(run, "-F", NULL);
		return GO_ON;
	case 'L':
		add_words(run, "--background", NULL);
		return GO_ON;
	case 'V':
		printf("Systemtap module loader/runner (tracectl " TRACECTL_VERSION ")\n");
		return EXIT_SUCCESS;
	case 'h':
		return print_help();
	case 'A':
		return fail("-A is not supported: a trace that was left running writes to the "
			    "journal; read it with 'tracectl logs -f NAME'");
	case 'M':
		return fail("-M is not supported: use 'tracectl status'");
	case 'r':
		return fail("-r is not supported: run tracectl on that host, through ssh");
	case ':':
		return fail("-%c needs a value", optopt);
	case '?':
		return fail("unknown option -%c; see -h", optopt);
	default:
		return GO_ON;
	}
}

static char *name_of(struct arena *arena, const char *module)
{
	const char *name = basename(module);

	return arena_strndup(arena, name,
			     strlen(name) -
				     (has_suffix(name, MODULE_SUFFIX) ? strlen(MODULE_SUFFIX) : 0));
}

static const char *path_of(struct arena *arena, const char *module)
{
	struct utsname system = {};

	if (strchr(module, '/'))
		return module;
	if (has_suffix(module, MODULE_SUFFIX))
		return arena_printf(arena, "./%s", module);
	uname(&system);
	return arena_printf(arena, "/lib/modules/%s/systemtap/%s" MODULE_SUFFIX, system.release,
			    module);
}

/* Otherwise attach would take it for a script. */
static int check_module(const char *path)
{
	AUTO(closep) int fd = opener_open(&direct_opener, path);
	char start[16] = "";

	if (fd < 0)
		return fail("cannot read %s: %s", path, strerror(-fd));

	ssize_t size = pread(fd, start, sizeof(start), 0);
	if (size > 0 && bundle_file_has_magic(start, size))
		return EXIT_SUCCESS;
	return fail("%s is %s; make it again with tracectl's 'stap -p4'", path,
		    memcmp(start, ELFMAG, SELFMAG) ? "not what 'stap -p4' writes" :
						     "a kernel module, such as SystemTap makes");
}

static int delete (struct staprun *run, const char *module)
{
	char *name = name_of(&run->arena, module);

	if (!strcmp(module, "*"))
		return fail("-d '*' would also remove traces that staprun has not started; "
			    "name one, or use 'tracectl detach --all'");
	return verb_detach(&(struct invocation){ .operands = &name, .count = 1 });
}

int staprun_main(int argc, char **argv)
{
	AUTO(staprun_release) struct staprun run = {};

	add_words(&run, argv[0], NULL);
	for (int code; (code = getopt(argc, argv, ":vVhwuc:x:N:o:b:LAC:M:dDRr:S:T:")) != -1;) {
		int status = take_option(&run, code);

		if (status != GO_ON)
			return status;
	}
	if (optind == argc)
		return fail("no module was given; see -h");
	if (run.deletes)
		return delete (&run, argv[optind]);
	if (run.is_daemon && !run.has_output)
		return fail("-D needs -o");

	const char *path = path_of(&run.arena, argv[optind]), *name = name_of(&run.arena, path);
	if (check_module(path))
		return EXIT_FAILURE;
	add_words(&run, "--name",
		  run.renames ? arena_printf(&run.arena, "%s_%d", name, getpid()) : name);
	for (int i = optind + 1; i < argc; i++)
		add_words(&run, "-G", argv[i]);
	add_words(&run, "--", path);
	VEC_PUSH_IN(&run.arena, &run.words, NULL);
	return verb_attach(&(struct invocation){ .operands = run.words.items,
						 .count = (int)run.words.count - 1,
						 .called_as_stap = true });
}
