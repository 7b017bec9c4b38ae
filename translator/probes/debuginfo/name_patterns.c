// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/probes/debuginfo/name_patterns.h"

#include <ctype.h>

#include "base/cleanup.h"
#include "translator/object/elf/demangle.h"
#include "translator/probes/session.h"

#define MAX_SCOPES 24
#define OPERATOR "operator"

/* A qualified name, split in place. */
struct path {
	char *parts[MAX_SCOPES];
	size_t count;
};

static bool is_word_character(char c)
{
	return isalnum((unsigned char)c) || c == '_';
}

/* Of "operator<<" and the like, whose brackets do not pair; else 0. A conversion has no end. */
static size_t operator_length(const char *part)
{
	const char *sign = part + strlen(OPERATOR);

	if (strncmp(part, OPERATOR, strlen(OPERATOR)) != 0 || is_word_character(*sign))
		return 0;
	if (!strncmp(sign, "()", 2) || !strncmp(sign, "[]", 2))
		return strlen(OPERATOR) + 2;
	return strlen(OPERATOR) +
	       (*sign == ' ' ? strcspn(sign, "(") : strspn(sign, "<>=!+-*/%&|^~,\\"));
}

/* Where text first has `wanted` outside any brackets; or NULL. */
static char *find_outside(char *text, const char *wanted)
{
	size_t depth = 0;

	for (char *at = text; *at; at++) {
		if (!depth && !strncmp(at, wanted, strlen(wanted)))
			return at;
		if (strchr("<({", *at))
			depth++;
		else if (depth && strchr(">)}", *at) && (*at != '>' || at[-1] != '-'))
			depth--;
	}
	return NULL;
}

/* Rust writes "f::<T>", which is one part. */
static struct path split(char *name)
{
	struct path path = { .parts = { name }, .count = 1 };

	for (char *at = name; path.count < MAX_SCOPES;) {
		at = find_outside(at + operator_length(at), "::");
		if (!at)
			break;
		at += 2;
		if (*at != '<') {
			at[-2] = '\0';
			path.parts[path.count++] = at;
		}
	}
	return path;
}

static void remove_between(char *name, const char *open)
{
	for (char *start, *end; (start = strstr(name, open)) && (end = strchr(start, ']'));)
		memmove(start, end + 1, strlen(end + 1) + 1);
}

/* Whether text starts with prefix, whatever spaces either has. Returns the rest, or NULL. */
static const char *skip_spaced(const char *text, const char *prefix)
{
	for (;; text++, prefix++) {
		text += strspn(text, " ");
		prefix += strspn(prefix, " ");
		if (!*prefix)
			return text;
		if (*text != *prefix)
			return NULL;
	}
}

/* What a part has after its name are template arguments or, as a scope, parameters. */
static bool part_matches(const char *pattern, const char *part)
{
	size_t length = operator_length(part) ?: strcspn(part, "<(:");
	const char *rest = skip_spaced(part, pattern);
	AUTO(freep) char *bare = xasprintf("%.*s", (int)length, part);

	return (rest && (!*rest || (*rest == '(' && rest > part + length))) ||
	       glob_matches(pattern, part) || (length && glob_matches(pattern, bare));
}

static bool may_be_left_out(const char *scope)
{
	static const char *const scopes[] = { "(anonymous namespace)", "__cxx11", "__1", "__ndk1",
					      "_V2" };

	for (size_t i = 0; i < ARRAY_SIZE(scopes); i++) {
		if (!strcmp(scope, scopes[i]))
			return true;
	}
	return false;
}

/* From the innermost part outwards. A pattern that starts with "::" has all scopes. */
static bool paths_match(const struct path *pattern, const struct path *name)
{
	size_t wanted = pattern->count, left = name->count;
	size_t last = pattern->count > 1 && !*pattern->parts[0];

	for (; left && (wanted > last || last); left--) {
		if (wanted > last &&
		    part_matches(pattern->parts[wanted - 1], name->parts[left - 1]))
			wanted--;
		else if (left == name->count || !may_be_left_out(name->parts[left - 1]))
			return false;
	}
	return wanted == last;
}

/* A wildcard may stand for several scopes. */
static bool any_tail_matches(const char *pattern, char *name)
{
	for (char *at = name; at; at = at ? at + 2 : NULL) {
		if (glob_matches(pattern, at))
			return true;
		at = find_outside(at + operator_length(at), "::");
	}
	return false;
}

/* Rust's "<Type as Trait>::method" goes by either. */
static bool method_matches(const char *pattern, char *name)
{
	char *method = name[0] == '<' ? find_outside(name, "::") : NULL;

	if (!method || method[-1] != '>')
		return false;
	method[-1] = '\0';

	char *trait = find_outside(name + 1, " as ");
	if (trait)
		*trait = '\0';

	AUTO(freep) char *of_type = xasprintf("%s%s", name + 1, method);
	AUTO(freep)
	char *of_trait = trait ? xasprintf("%s%s", trait + strlen(" as "), method) : NULL;
	return (of_type[0] != '<' && readable_name_matches(pattern, of_type)) ||
	       (of_trait && of_trait[0] != '<' && readable_name_matches(pattern, of_trait));
}

bool readable_name_matches(const char *pattern, const char *name)
{
	AUTO(freep) char *text = xstrdup(name);

	if (any_tail_matches(pattern, text))
		return true;
	remove_between(text, "[abi:");
	if (any_tail_matches(pattern, text))
		return true;

	AUTO(freep) char *own_pattern = xstrdup(pattern), *own_name = xstrdup(text);
	struct path wanted = split(own_pattern), given = split(own_name);
	return paths_match(&wanted, &given) || method_matches(pattern, text);
}

/* Where the parameters of the pattern's last part start; or NULL. */
static const char *parameters_of(const char *pattern)
{
	AUTO(freep) char *copy = xstrdup(pattern);
	struct path path = split(copy);
	char *last = path.parts[path.count - 1];
	char *found = find_outside(last + operator_length(last), "(");

	return found ? pattern + (found - copy) : NULL;
}

/* The pattern may leave out `const` and the like after them. */
static bool parameters_match(const char *pattern, const char *mangled)
{
	AUTO(freep) char *whole = demangle(mangled), *bare = demangle_bare(mangled);
	char *own = whole && bare ? strstr(whole, bare) : NULL;

	/* The name may also be the start of a template's result type. */
	while (own && own[strlen(bare)] != '(')
		own = strstr(own + 1, bare);
	if (!own)
		return false;
	own += strlen(bare);
	own[strstr(own, " [clone") ? (size_t)(strstr(own, " [clone") - own) : strlen(own)] = '\0';
	remove_between(own, "[abi:");

	const char *rest = skip_spaced(own, pattern);
	return (rest && (!*rest || pattern[strlen(pattern) - 1] == ')')) ||
	       (!strstr(pattern, "*)") && !strstr(pattern, "*,") && glob_matches(pattern, own)) ||
	       !strcmp(pattern, "(*)");
}

bool mangled_name_matches_as(const char *pattern, const char *mangled, const char *name)
{
	const char *parameters = strchr(pattern, '(') ? parameters_of(pattern) : NULL;

	if (!parameters)
		return readable_name_matches(pattern, name);

	AUTO(freep) char *bare = xasprintf("%.*s", (int)(parameters - pattern), pattern);
	return mangled && readable_name_matches(bare, name) &&
	       parameters_match(parameters, mangled);
}

bool name_may_match(const char *pattern, const char *name)
{
	const char *last = strrchr(pattern, ':') ? strrchr(pattern, ':') + 1 : pattern;

	return strpbrk(last, "*?[]()<>{}~ ") || strstr(pattern, OPERATOR) || strstr(name, last);
}

bool mangled_name_matches(const char *pattern, const char *mangled)
{
	/* Demangling is slow, and an identifier is spelled out in the mangled name. */
	if (mangled[0] != '_' || (mangled[1] != 'Z' && mangled[1] != 'R') ||
	    !name_may_match(pattern, mangled))
		return false;

	AUTO(freep) char *name = demangle_bare(mangled);
	if (!name)
		return false;
	/* Such as "TLS init function for ns::variable". */
	if (mangled[1] == 'Z' && (mangled[2] == 'T' || mangled[2] == 'G'))
		return glob_matches(pattern, name);
	return mangled_name_matches_as(pattern, mangled, name);
}

bool go_name_matches(const char *pattern, const char *name)
{
	const char *open = strchr(name, '['), *close = strrchr(name, ']');

	if (!open || close < open)
		return false;

	AUTO(freep) char *bare = xasprintf("%.*s%s", (int)(open - name), name, close + 1);
	return glob_matches(pattern, bare);
}
