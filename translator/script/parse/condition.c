// SPDX-License-Identifier: GPL-2.0-or-later
/* The conditions of %( ... %? ... %): facts about the kernel, the options and the arguments. */
#include <fnmatch.h>
#include <sys/utsname.h>

#include "base/cleanup.h"
#include "translator/request/architecture.h"
#include "translator/request/target_system.h"
#include "translator/script/parse/lexer.h"

/* One side of a comparison. */
struct fact {
	enum { FACT_NUMBER, FACT_STRING, FACT_NAME, FACT_OPTION, FACT_VERSION } kind;
	s64 number;
	const char *text;
	const struct token *word; /* NULL for a literal */
};

struct reader {
	struct translation *t;
	const struct token *at, *end;
	const struct token *closer; /* where an error about a missing token points */
};

static const char *read_kernel_config(struct translation *t, const char *release)
{
	AUTO(buffer_release) struct buffer text = {};

	if (!target_system_read_config(t->host->system, release, &text))
		return "";
	return arena_printf(&t->arena, "\n%s", buffer_text(&text));
}

static const char *config_value(struct translation *t, const char *release,
				const struct token *option)
{
	if (!t->kernel_config)
		t->kernel_config = read_kernel_config(t, release);
	if (!*t->kernel_config && location_in_script(&option->at))
		report_warning(t, &option->at,
			       "there is no /boot/config-%s, so this option counts as unset",
			       release);

	const char *key = arena_printf(&t->arena, "\n%s=", option->name->text);
	const char *found = strstr(t->kernel_config, key);
	if (!found)
		return "";
	found += strlen(key);
	return arena_strndup(&t->arena, found, strcspn(found, "\n"));
}

static int look_up(struct translation *t, const struct token *word, struct fact *ret)
{
	struct nearest nearest = { .wanted = word->name->text };
	struct utsname *system = T_NEW(t, struct utsname);

	uname(system);
	if (t->host->system)
		snprintf(system->release, sizeof(system->release), "%s",
			 t->host->system->kernel.release);
	if (!strncmp(nearest.wanted, "CONFIG_", strlen("CONFIG_"))) {
		*ret = (struct fact){ FACT_OPTION, .text = config_value(t, system->release, word) };
		return 0;
	}

	const char *version =
		arena_strndup(&t->arena, system->release, strcspn(system->release, "-"));
	const struct {
		const char *name;
		struct fact fact;
	} facts[] = {
		{ "kernel_v", { FACT_VERSION, .text = version } },
		{ "kernel_vr", { FACT_VERSION, .text = system->release } },
		{ "systemtap_v",
		  { FACT_VERSION, .text = t->request->compatible ?: SYSTEMTAP_VERSION } },
		{ "systemtap_privilege", { FACT_NAME, .text = "stapdev" } },
		{ "arch", { FACT_NAME, .text = request_architecture(t->request) } },
		{ "runtime", { FACT_NAME, .text = t->request->user_runtime ? "user" : "kernel" } },
		{ "guru_mode", { FACT_NUMBER, .number = t->request->guru } },
		/* For the library, where SystemTap's answer is not the one that attach gives. */
		{ "__command",
		  { FACT_NAME, .text = t->request->called_as_stap ? "stap" : "attach" } },
	};
	for (size_t i = 0; i < ARRAY_SIZE(facts); i++) {
		if (!strcmp(facts[i].name, nearest.wanted)) {
			*ret = facts[i].fact;
			return 0;
		}
		nearest_offer(&nearest, facts[i].name);
	}
	report_error(t, &word->at, "a condition cannot test '%s'%s", nearest.wanted,
		     did_you_mean(t, &nearest));
	return -EINVAL;
}

static enum token_kind peek(const struct reader *reader)
{
	return reader->at != reader->end ? reader->at->kind : TOKEN_END;
}

static int expected(const struct reader *reader, const char *what)
{
	report_error(reader->t, &(reader->at != reader->end ? reader->at : reader->closer)->at,
		     "expected %s in the condition", what);
	return -EINVAL;
}

static int read_fact(struct reader *reader, struct fact *ret)
{
	bool is_negative = peek(reader) == TOKEN_MINUS;

	if (is_negative)
		reader->at++;
	if (peek(reader) == TOKEN_NUMBER) {
		u64 number = reader->at++->number;

		*ret = (struct fact){ FACT_NUMBER,
				      .number = (s64)(is_negative ? -number : number) };
		return 0;
	}
	if (!is_negative && peek(reader) == TOKEN_STRING) {
		*ret = (struct fact){ FACT_STRING, .text = reader->at++->text };
		return 0;
	}
	if (is_negative || peek(reader) != TOKEN_WORD)
		return expected(reader, "a name, a string or a number");
	if (look_up(reader->t, reader->at, ret))
		return -EINVAL;
	ret->word = reader->at++;
	return 0;
}

/* An option that is compared with a number is one, and 0 if it is unset. */
static bool make_number(struct fact *fact)
{
	char *end;

	if (fact->kind != FACT_OPTION)
		return fact->kind == FACT_NUMBER;
	fact->number = strtoll(fact->text, &end, 0);
	return !*end;
}

/* These would have an answer, but hardly the one that was meant. */
static const char *complaint_about(const struct fact *left, enum token_kind op,
				   const struct fact *right)
{
	bool is_order = op != TOKEN_EQUAL && op != TOKEN_NOT_EQUAL;

	if (right->word && (left->kind != FACT_OPTION || right->kind != FACT_OPTION))
		return "the name goes on the left of a comparison, and a literal on its right";
	if (left->word && left->kind == FACT_NUMBER && (is_order || (u64)right->number > 1))
		return "guru_mode is compared with 0 or 1, by '==' or '!='";
	if (!is_order || right->kind != FACT_STRING)
		return NULL;
	if (left->kind == FACT_NAME || left->kind == FACT_OPTION)
		return "this is a name, which only '==' and '!=' can compare with a string";
	if (left->kind == FACT_VERSION && strpbrk(right->text, "*?["))
		return "only '==' and '!=' can compare a version with a pattern";
	return NULL;
}

static int order_of_texts(const struct fact *left, enum token_kind op, const struct fact *right)
{
	if (left->kind != FACT_STRING && (op == TOKEN_EQUAL || op == TOKEN_NOT_EQUAL))
		return fnmatch(right->text, left->text, FNM_NOESCAPE);
	if (left->kind == FACT_VERSION)
		return strverscmp(left->text, right->text);
	return strcmp(left->text, right->text);
}

/* comparison: fact ("<" | "<=" | "==" | "!=" | ">=" | ">") fact */
static int read_comparison(struct reader *reader)
{
	struct fact left, right;
	int order;

	if (read_fact(reader, &left))
		return -EINVAL;
	if (!token_is_comparison(peek(reader)))
		return expected(reader, "a comparison");

	const struct token *op = reader->at++;
	if (read_fact(reader, &right))
		return -EINVAL;

	const char *complaint = complaint_about(&left, op->kind, &right);
	if (complaint) {
		report_error(reader->t, &op->at, "%s", complaint);
		return -EINVAL;
	}
	if (left.kind != FACT_NUMBER && right.kind != FACT_NUMBER) {
		order = order_of_texts(&left, op->kind, &right);
	} else if (make_number(&left) && make_number(&right)) {
		order = (left.number > right.number) - (left.number < right.number);
	} else {
		report_error(reader->t, &op->at, "this compares a string with a number");
		return -EINVAL;
	}
	return comparison_holds(op->kind, order);
}

/* condition: comparison (("&&" | "||") comparison)*, where && binds tighter */
int condition_evaluate(struct translation *t, const struct token *tokens, size_t count,
		       const struct token *end)
{
	struct reader reader = { t, tokens, count ? tokens + count : tokens, end };
	bool any = false, all = true;

	for (;; reader.at++) {
		int holds = read_comparison(&reader);

		if (holds < 0)
			return holds;
		all = all && holds;
		if (peek(&reader) == TOKEN_END)
			return any || all;
		if (peek(&reader) == TOKEN_OR_ELSE) {
			any = any || all;
			all = true;
		} else if (peek(&reader) != TOKEN_AND_ALSO) {
			return expected(&reader, "'&&', '||' or '%?'");
		}
	}
}
