// SPDX-License-Identifier: GPL-2.0-or-later
/* Patterns for C++, Rust and Go. c++filt shows what each symbol stands for. */
#include "runtime/platform.h"
#include "tests/unit/support/common.h"
#include "translator/probes/debuginfo/name_patterns.h"

struct example {
	const char *symbol;
	const char *matching[8], *others[6];
};

static const struct example examples[] = {
	{ "_ZN4Page6renderB5cxx11Ei",
	  { "render", "Page::render", "Page::render(int)", "Page::render[abi:cxx11]", "*::rend*" },
	  { "Page", "age::render", "Page::render(char)", "cxx11" } },
	{ "_ZN5outer12_GLOBAL__N_14workEl",
	  { "work", "outer::work", "::outer::work", "outer::(anonymous namespace)::work",
	    "outer::work(long)", "outer::*" },
	  { "::work", "other::work" } },
	{ "_ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE6appendEPKc",
	  { "std::basic_string::append", "append(char const *)", "basic_string<char*>::append" },
	  { "append(char*)", "allocator::append", "std::append" } },
	{ "_ZNK3BoxIlE3getIiEET_S2_",
	  { "Box::get", "Box<long>::get", "get<int>", "Box::get(int)", "Box::get(int) const" },
	  { "Box<int>::get", "Box::get(long)", "int" } },
	{ "_ZNK6StreamlsEl",
	  { "operator<<", "Stream::operator<<", "Stream::operator<<(long)" },
	  { "operator<", "operator" } },
	{ "_ZN5TableixEm", { "operator[]", "Table::operator[]" }, { "operator()" } },
	{ "_ZZ3runiENKUllE_clEl",
	  { "operator()", "run::*::operator()", "run(int)::{lambda(long)#1}::operator()",
	    "run::{lambda(long)#1}::operator()(long)" },
	  { "run", "run(int)" } },
	{ "_ZTHN2ns5countE", { "TLS init*" }, { "count", "ns::count" } },
	{ "_ZN42_$LT$shop..Thing$u20$as$u20$shop..Face$GT$4call17h0123456789abcdefE",
	  { "call", "Thing::call", "shop::Thing::call", "shop::Face::call",
	    "<shop::Thing as shop::Face>::call" },
	  { "Thing", "other::Thing::call" } },
	{ "_ZN4shop4sell28_$u7b$$u7b$closure$u7d$$u7d$17h0123456789abcdefE",
	  { "sell::{{closure}}" },
	  { "sell", "shop::sell" } },
};

static void test_mangled_names(void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(examples); i++) {
		const struct example *example = &examples[i];

		for (const char *const *pattern = example->matching; *pattern; pattern++) {
			if (!mangled_name_matches(*pattern, example->symbol))
				fail_msg("'%s' does not match %s", *pattern, example->symbol);
		}
		for (const char *const *pattern = example->others; *pattern; pattern++) {
			if (mangled_name_matches(*pattern, example->symbol))
				fail_msg("'%s' matches %s", *pattern, example->symbol);
		}
	}
}

static void test_generic_functions_of_go(void **state)
{
	assert_true(go_name_matches("main.Sum", "main.Sum[go.shape.[]int_0]"));
	assert_true(go_name_matches("main.(*List).Push", "main.(*List[...]).Push"));
	assert_false(go_name_matches("main.Sum", "main.Sum[go.shape.int].func1"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_mangled_names),
		cmocka_unit_test(test_generic_functions_of_go),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
