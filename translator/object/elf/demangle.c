// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/object/elf/demangle.h"

#include <setjmp.h>
#include <stdbool.h>
#include <string.h>

#define HAVE_DECL_BASENAME 1
#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h> /* where Red Hat's binutils-devel has it */
#endif

/* Back-references let a short name expand exponentially. A longer result is cut, and says so. */
#define MAX_DEMANGLED 4096
#define MAX_MANGLED 4096
#define CUT_MARK "..."

struct output {
	char text[MAX_DEMANGLED + sizeof(CUT_MARK)];
	size_t size;
	jmp_buf full;
};

typedef int demangler(const char *name, int options, demangle_callbackref add, void *arg);

static void add_text(const char *text, size_t size, void *arg)
{
	struct output *output = arg;
	size_t room = MAX_DEMANGLED - output->size;

	memcpy(output->text + output->size, text, size < room ? size : room);
	if (size > room)
		longjmp(output->full, 1);
	output->size += size;
}

/* The callback forms work on the stack, so that leaving them early is safe. */
static bool run(demangler *function, const char *name, int options, struct output *output)
{
	output->size = 0;
	if (setjmp(output->full)) {
		memcpy(output->text + MAX_DEMANGLED, CUT_MARK, sizeof(CUT_MARK));
		return true;
	}
	if (!function(name, options, add_text, output))
		return false;
	output->text[output->size] = '\0';
	return output->size;
}

/* Rust's older names are valid C++ names too, so Rust goes first. */
static char *demangle_with(const char *name, int options)
{
	struct output output;

	if (name[0] != '_' || (name[1] != 'Z' && name[1] != 'R') ||
	    strnlen(name, MAX_MANGLED) == MAX_MANGLED)
		return NULL;
	if (run(rust_demangle_callback, name, options, &output) ||
	    run(cplus_demangle_v3_callback, name, options, &output))
		return strdup(output.text);
	return NULL;
}

char *demangle(const char *name)
{
	return demangle_with(name, DMGL_PARAMS | DMGL_ANSI);
}

char *demangle_bare(const char *name)
{
	return demangle_with(name, DMGL_ANSI);
}

static bool may_be_structor(const char *name)
{
	return name[0] == '_' && name[1] == 'Z' && (name[2] == 'N' || name[2] == 'Z') &&
	       strnlen(name, MAX_MANGLED) < MAX_MANGLED;
}

bool is_structor(const char *name)
{
	return may_be_structor(name) &&
	       (is_gnu_v3_mangled_ctor(name) || is_gnu_v3_mangled_dtor(name));
}

bool is_base_structor(const char *name)
{
	return may_be_structor(name) && (is_gnu_v3_mangled_ctor(name) == gnu_v3_base_object_ctor ||
					 is_gnu_v3_mangled_dtor(name) == gnu_v3_base_object_dtor);
}
