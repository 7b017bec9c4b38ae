/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * BTF's records; see Documentation/bpf/btf.rst. A kernel may be years newer than the C library's
 * headers, so what Linux 5.10's lack is spelled out here.
 */
#pragma once

#include <linux/btf.h>

#include "runtime/platform.h"

#define BTF_KIND_FLOAT 16
#define BTF_KIND_DECL_TAG 17
#define BTF_KIND_TYPE_TAG 18
#define BTF_KIND_ENUM64 19

/* Later headers have it as struct btf_enum64. */
struct btf_enumerator64 {
	u32 name_off, val_lo32, val_hi32;
};

/* clang-format off */
static inline u32 btf_kind(const struct btf_type *t) { return t->info >> 24 & 0x7f; }
static inline u32 btf_vlen(const struct btf_type *t) { return t->info & 0xffffff; }
static inline bool btf_kflag(const struct btf_type *t) { return t->info >> 31; }

static inline bool btf_is_ptr(const struct btf_type *t) { return btf_kind(t) == BTF_KIND_PTR; }
static inline bool btf_is_union(const struct btf_type *t) { return btf_kind(t) == BTF_KIND_UNION; }
static inline bool btf_is_enum(const struct btf_type *t) { return btf_kind(t) == BTF_KIND_ENUM; }
static inline bool btf_is_enum64(const struct btf_type *t) { return btf_kind(t) == BTF_KIND_ENUM64; }
static inline bool btf_is_any_enum(const struct btf_type *t) { return btf_is_enum(t) || btf_is_enum64(t); }
static inline bool btf_is_typedef(const struct btf_type *t) { return btf_kind(t) == BTF_KIND_TYPEDEF; }
static inline bool btf_is_func_proto(const struct btf_type *t) { return btf_kind(t) == BTF_KIND_FUNC_PROTO; }

/* What follows a type of that kind. */
static inline const struct btf_array *btf_array(const struct btf_type *t) { return (const void *)(t + 1); }
static inline const struct btf_enum *btf_enum(const struct btf_type *t) { return (const void *)(t + 1); }
static inline const struct btf_enumerator64 *btf_enum64(const struct btf_type *t) { return (const void *)(t + 1); }
static inline const struct btf_member *btf_members(const struct btf_type *t) { return (const void *)(t + 1); }
static inline const struct btf_param *btf_params(const struct btf_type *t) { return (const void *)(t + 1); }
static inline const struct btf_var_secinfo *btf_var_secinfos(const struct btf_type *t) { return (const void *)(t + 1); }
/* clang-format on */

static inline u32 btf_int_encoding(const struct btf_type *t)
{
	return BTF_INT_ENCODING(*(const u32 *)(t + 1));
}

static inline u64 btf_enum64_value(const struct btf_enumerator64 *enumerator)
{
	return (u64)enumerator->val_hi32 << 32 | enumerator->val_lo32;
}

static inline u32 btf_member_bit_offset(const struct btf_type *t, u32 index)
{
	u32 offset = btf_members(t)[index].offset;

	return btf_kflag(t) ? BTF_MEMBER_BIT_OFFSET(offset) : offset;
}

static inline u32 btf_member_bitfield_size(const struct btf_type *t, u32 index)
{
	return btf_kflag(t) ? BTF_MEMBER_BITFIELD_SIZE(btf_members(t)[index].offset) : 0;
}
