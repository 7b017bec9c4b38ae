// SPDX-License-Identifier: GPL-2.0-or-later
#include "tests/unit/support/probe_session.h"

#include <setjmp.h>

#include <cmocka.h>

#include "base/cleanup.h"

#define FORMAT_ARGUMENTS(text, format)                     \
	va_list args;                                      \
	va_start(args, format);                            \
	AUTO(freep) char *text = xvasprintf(format, args); \
	va_end(args)

struct probe_session *probe_session_new(const struct opener *opener)
{
	struct probe_session *session = NEW(struct probe_session);

	session->host = (struct translate_host){ .opener = opener, .kallsyms_fd = -1 };
	session->probes = probes_new(&session->request, &session->host);
	return session;
}

void probe_session_free(struct probe_session *session)
{
	probes_free(session->probes);
	arena_release(&session->arena);
	free(session);
}

static const char *parse_component(struct arena *arena, const char *at, struct point_component *ret)
{
	size_t length = strcspn(at, ".(");
	char *end;

	*ret = (struct point_component){ .name = arena_strndup(arena, at, length) };
	at += length;
	if (at[0] == '(' && at[1] == '"') {
		end = strchr(at + 2, '"');
		ret->argument = POINT_STRING;
		ret->string = arena_strndup(arena, at + 2, end - at - 2);
		at = end + 2;
	} else if (at[0] == '(') {
		ret->argument = POINT_NUMBER;
		ret->number = strtoll(at + 1, &end, 0);
		at = end + 1;
	}
	return at + (*at == '.');
}

int session_resolve(struct probe_session *session, const char *format, ...)
{
	struct point_component components[8];
	size_t count = 0;
	FORMAT_ARGUMENTS(text, format);

	for (const char *at = text; *at && count < ARRAY_SIZE(components);)
		at = parse_component(&session->arena, at, &components[count++]);
	return probes_resolve(session->probes, components, count, &session->matches,
			      &session->error);
}

struct probe_match *session_one(struct probe_session *session, const char *format, ...)
{
	FORMAT_ARGUMENTS(text, format);

	if (session_resolve(session, "%s", text))
		fail_msg("%s: %s", text, session->error.message);
	if (session->matches.found.count != 1)
		fail_msg("%s has %zu matches", text, session->matches.found.count);
	return session->matches.found.items;
}

static const char *take_name(struct arena *arena, const char **path)
{
	size_t length = strcspn(*path, "-[");

	*path += length;
	return arena_strndup(arena, *path - length, length);
}

int session_value(struct probe_session *session, struct probe_scope *scope, const char *path,
		  const struct probe_value **ret)
{
	const char *name = take_name(&session->arena, &path);
	int err = strncmp(name, "@var:", 5) ?
			  probe_variable(scope, name, ret, &session->error) :
			  probe_global(scope, name + 5, NULL, ret, &session->error);

	while (!err && *path) {
		if (*path == '[') {
			s64 index = strtoll(path + 1, NULL, 0);

			path = strchr(path, ']') + 1;
			err = probe_index(*ret, fetch_constant(session->probes, index), ret,
					  &session->error);
		} else {
			path += strlen("->");
			err = probe_member(*ret, take_name(&session->arena, &path), ret,
					   &session->error);
		}
	}
	return err;
}

const struct fetch *session_fetch(struct probe_session *session, struct probe_scope *scope,
				  const char *path)
{
	bool is_address = *path == '&';
	const struct probe_value *value;
	struct probe_integer integer;

	if (session_value(session, scope, path + is_address, &value) ||
	    (is_address ? probe_address : probe_read)(value, &integer, &session->error))
		return NULL;
	return integer.fetch;
}

const char *session_variables(struct probe_session *session, struct probe_scope *scope)
{
	AUTO(buffer_release) struct buffer text = { 0 };

	probe_list_variables(scope, &text);
	return arena_strdup(&session->arena, buffer_text(&text));
}

const char *session_text(struct probe_session *session, const struct fetch *fetch)
{
	static const char *const signs[] = { "+", "-",	"*",  "/",   "%",  "&", "|",
					     "^", "<<", ">>", ">>>", "==", "<", "&&" };
	struct arena *arena = &session->arena;

	if (!fetch)
		return session->error.message;

	const char *left = fetch->left ? session_text(session, fetch->left) : "";
	const char *right = fetch->right ? session_text(session, fetch->right) : "";
	if (fetch->kind == FETCH_CALL)
		return arena_printf(arena, "%s(%s%s%s)", fetch->builtin, left, *right ? ", " : "",
				    right);
	if (fetch->kind == FETCH_BINARY)
		return arena_printf(arena, "(%s %s %s)", left, signs[fetch->op], right);
	return arena_printf(arena, fetch->kind == FETCH_OPERAND ? "$%lld" : "%lld", fetch->number);
}
