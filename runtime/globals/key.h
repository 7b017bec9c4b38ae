/* SPDX-License-Identifier: GPL-2.0-or-later */
/* An array's keys, packed into words so that hashing and comparing take only their real length. */
#pragma once

#include "runtime/exec/state.h"
#include "runtime/exec/string.h"

struct tc_key {
	const tc_word *words;
	u32 count;
	u32 hash;
};

/* The product's best bits are its highest, and buckets go by the lowest. */
static inline u64 tc_key_mix(u64 hash, u64 word)
{
	return __builtin_bswap64((hash ^ word) * 0x9e3779b97f4a7c15ULL);
}

static inline struct tc_key tc_key_of_words(const struct tc_variable *array, const tc_word *words,
					    u32 count)
{
	u64 hash = array->seed;
	size_t i = 0;

	do
		hash = tc_key_mix(hash, words[i]);
	while (++i < count);
	return (struct tc_key){ words, count, hash };
}

static inline struct tc_key tc_key_of_element(const struct tc_element *element)
{
	return (struct tc_key){ element->key, element->link.key_words, element->link.hash };
}

/* Packs lane->values. The key lasts until those change or another is packed. */
static __always_inline struct tc_key tc_key_pack(struct tc_lane *lane,
						 const struct tc_variable *array)
{
	const union tc_value *value = lane->values;
	const char *type = array->keys;
	u64 hash = array->seed;
	u64 *at = lane->key;

	if (!array->has_string_keys)
		return tc_key_of_words(array, (const tc_word *)value, array->key_count);
	do {
		u64 word = value++->number, nuls;

		if (*type == 's') {
			const tc_word *from = (const tc_word *)value[-1].string;

			while (!(nuls = tc_word_nuls(word = *from++)))
				hash = tc_key_mix(hash, *at++ = word);
			word = tc_word_trim(word, nuls);
		}
		hash = tc_key_mix(hash, *at++ = word);
	} while (*++type);
	return (struct tc_key){ lane->key, at - lane->key, hash };
}

/* Keys of one array that differ in length differ before the shorter ends. */
static inline bool tc_key_is_of(struct tc_key key, const struct tc_element *element)
{
	size_t i = 0;

	do {
		if (key.words[i] != element->key[i])
			return false;
	} while (++i < key.count);
	return true;
}

/* Where the next key begins, after one of this type. */
static inline u64 *tc_key_skip(u64 *at, char type)
{
	return at + (type == 's' ? tc_string_words(at) : 1);
}

static inline union tc_value tc_key_value(const u64 *at, char type)
{
	return type == 's' ? (union tc_value){ .string = (const char *)at } :
			     (union tc_value){ .number = *at };
}
