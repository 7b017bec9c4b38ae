// SPDX-License-Identifier: GPL-2.0-or-later
#include "runtime/builtins/float.h"

#include "runtime/builtins/core.h"
#include "runtime/exec/run.h"

struct layout {
	int fraction_bits, exponent_bits;
};

static const struct layout binary64 = { 52, 11 }, binary32 = { 23, 8 };

/* fp_to_long()'s modes. */
enum rounding { NEAREST_EVEN, TOWARD_ZERO, DOWNWARD, UPWARD, NEAREST_AWAY, TO_ODD = 6 };

static int highest_bit(u64 digits)
{
	return 63 - __builtin_clzll(digits);
}

/* What is shifted out leaves a 1 in the lowest bit. */
static u64 shift_sticky(u64 digits, int count)
{
	if (count >= 64)
		return digits != 0;
	return digits >> count | ((digits & ((1ULL << count) - 1)) != 0);
}

/* Divides a magnitude by 2^count. */
static u64 shift_rounding(u64 digits, int count, s64 mode, bool negative)
{
	u64 whole, rest, half;

	if (count <= 0)
		return digits << -count;
	if (count > 62) {
		digits = shift_sticky(digits, count - 62);
		count = 62;
	}
	whole = digits >> count;
	half = 1ULL << (count - 1);
	rest = digits & (2 * half - 1);
	switch (mode) {
	case TOWARD_ZERO:
		return whole;
	case DOWNWARD:
	case UPWARD:
		return whole + (rest && negative == (mode == DOWNWARD));
	case NEAREST_AWAY:
		return whole + (rest >= half);
	case TO_ODD:
		return whole | (rest != 0);
	default:
		return whole + (rest > half || (rest == half && whole % 2));
	}
}

/* That of a subnormal number's lowest digit. */
static int least_exponent(struct layout layout)
{
	return 2 - (1 << (layout.exponent_bits - 1)) - layout.fraction_bits;
}

static struct tc_float unpack(u64 bits, struct layout layout)
{
	int biased = bits >> layout.fraction_bits & ((1 << layout.exponent_bits) - 1);
	struct tc_float value = {
		.negative = bits >> (layout.fraction_bits + layout.exponent_bits) & 1,
		.exponent = least_exponent(layout) + max_t(int, biased - 1, 0),
		.digits = (bits & ((1ULL << layout.fraction_bits) - 1)) |
			  (u64)(biased != 0) << layout.fraction_bits,
	};
	int shift = value.digits ? 52 - highest_bit(value.digits) : 64;

	value.digits <<= shift % 64;
	value.exponent -= shift;
	return value;
}

static u64 pack(struct tc_float value, struct layout layout)
{
	u64 sign = (u64)value.negative << (layout.fraction_bits + layout.exponent_bits);
	u64 most = (1 << layout.exponent_bits) - 1, biased, digits;
	int exponent;

	if (!value.digits)
		return sign;
	exponent = max_t(int, value.exponent + highest_bit(value.digits) - layout.fraction_bits,
			 least_exponent(layout));
	digits = shift_rounding(value.digits, exponent - value.exponent, NEAREST_EVEN, false);
	/* The leading digit carries into the exponent, as does rounding up to a power of two. */
	biased = min_t(u64, exponent - least_exponent(layout), most);
	return sign |
	       min_t(u64, (biased << layout.fraction_bits) + digits, most << layout.fraction_bits);
}

struct tc_float tc_float_unpack(u64 bits)
{
	return unpack(bits, binary64);
}

u64 tc_float_pack(struct tc_float value)
{
	return pack(value, binary64);
}

static bool is_zero(u64 bits)
{
	return !(bits << 1);
}

static bool either_is_nan(u64 a, u64 b)
{
	return tc_float_is_nan(a) || tc_float_is_nan(b);
}

s64 tc_builtin_fp_add(struct tc_context *context, s64 a, s64 b)
{
	bool a_is_larger = (a & S64_MAX) >= (b & S64_MAX);
	u64 larger = a_is_larger ? a : b;
	struct tc_float x = tc_float_unpack(larger), y = tc_float_unpack(a_is_larger ? b : a);

	if (either_is_nan(a, b))
		return TC_FLOAT_NAN;
	if ((a ^ b) == S64_MIN)
		return tc_float_is_infinite(a) ? TC_FLOAT_NAN : 0;
	if (tc_float_is_infinite(larger))
		return larger;

	y.digits = shift_sticky(y.digits << 10, x.exponent - y.exponent);
	x.digits = (x.digits << 10) + (x.negative == y.negative ? y.digits : -y.digits);
	x.exponent -= 10;
	return tc_float_pack(x);
}

s64 tc_builtin_fp_sub(struct tc_context *context, s64 a, s64 b)
{
	return tc_builtin_fp_add(context, a, b ^ S64_MIN);
}

s64 tc_builtin_fp_mul(struct tc_context *context, s64 a, s64 b)
{
	struct tc_float x = tc_float_unpack(a), y = tc_float_unpack(b);
	unsigned __int128 product = (unsigned __int128)(x.digits << 11) * (y.digits << 11);

	if (either_is_nan(a, b))
		return TC_FLOAT_NAN;
	if (tc_float_is_infinite(a) || tc_float_is_infinite(b))
		return is_zero(a) || is_zero(b) ? TC_FLOAT_NAN :
						  ((a ^ b) & TC_FLOAT_SIGN) | TC_FLOAT_INFINITY;
	x.negative ^= y.negative;
	x.exponent += y.exponent + 64 - 2 * 11;
	x.digits = (u64)(product >> 64) | ((u64)product != 0);
	return tc_float_pack(x);
}

/*
 * Long division: gives the low bits of rest * 2^count / divisor. rest is below twice the divisor.
 */
static u64 divide(u64 *rest, u64 divisor, int count)
{
	for (u64 quotient = 0;; *rest <<= 1, quotient <<= 1) {
		if (*rest >= divisor) {
			*rest -= divisor;
			quotient |= 1;
		}
		if (!count--)
			return quotient;
	}
}

s64 tc_builtin_fp_div(struct tc_context *context, s64 a, s64 b)
{
	struct tc_float x = tc_float_unpack(a), y = tc_float_unpack(b);
	u64 sign = (a ^ b) & TC_FLOAT_SIGN, rest = x.digits;

	if (either_is_nan(a, b) || (is_zero(a) && is_zero(b)) ||
	    (tc_float_is_infinite(a) && tc_float_is_infinite(b)))
		return TC_FLOAT_NAN;
	if (tc_float_is_infinite(a) || is_zero(b))
		return sign | TC_FLOAT_INFINITY;
	if (tc_float_is_infinite(b))
		return sign;

	x.negative = sign;
	x.exponent -= y.exponent + 62;
	x.digits = divide(&rest, y.digits, 62);
	x.digits |= rest != 0;
	return tc_float_pack(x);
}

/* IEEE's remainder: what is left after the nearest whole quotient. */
s64 tc_builtin_fp_rem(struct tc_context *context, s64 a, s64 b)
{
	struct tc_float x = tc_float_unpack(a), y = tc_float_unpack(b);
	u64 divisor = 2 * y.digits, quotient;

	if (either_is_nan(a, b) || tc_float_is_infinite(a) || is_zero(b))
		return TC_FLOAT_NAN;
	if (tc_float_is_infinite(b) || x.exponent < y.exponent - 1)
		return a;

	tc_charge(tc_lane_of(context), 14ULL * (x.exponent - (y.exponent - 1)));
	quotient = divide(&x.digits, divisor, x.exponent - (y.exponent - 1));
	x.exponent = y.exponent - 1;
	if (x.digits > y.digits || (x.digits == y.digits && quotient % 2)) {
		x.digits = divisor - x.digits;
		x.negative = !x.negative;
	}
	return tc_float_pack(x);
}

s64 tc_builtin_fp_sqrt(struct tc_context *context, s64 a)
{
	struct tc_float x = tc_float_unpack(a);
	int odd = x.exponent & 1;
	u64 pairs = x.digits << (10 + odd), root = 0, rest = 0;

	if (is_zero(a) || (u64)a == TC_FLOAT_INFINITY)
		return a;
	if (a < 0 || tc_float_is_nan(a))
		return TC_FLOAT_NAN;

	/* One bit of the root for two of the number: 32 pairs, and then 26 of zeros. */
	for (int i = 0; i < 32 + 26; i++, pairs <<= 2) {
		rest = rest << 2 | pairs >> 62;
		root <<= 1;
		if (rest > 2 * root) {
			rest -= 2 * root + 1;
			root |= 1;
		}
	}
	x.exponent = (x.exponent - 10 - odd) / 2 - 26;
	x.digits = root | (rest != 0);
	return tc_float_pack(x);
}

/* An integer that sorts as the number does. */
static s64 rank(s64 bits)
{
	return bits < 0 ? -(bits & S64_MAX) : bits;
}

s64 tc_builtin_fp_eq(struct tc_context *context, s64 a, s64 b)
{
	return !either_is_nan(a, b) && rank(a) == rank(b);
}

s64 tc_builtin_fp_le(struct tc_context *context, s64 a, s64 b)
{
	return !either_is_nan(a, b) && rank(a) <= rank(b);
}

s64 tc_builtin_fp_lt(struct tc_context *context, s64 a, s64 b)
{
	return !either_is_nan(a, b) && rank(a) < rank(b);
}

s64 tc_builtin_long_to_fp(struct tc_context *context, s64 value)
{
	return tc_float_pack(
		(struct tc_float){ value < 0, 0, value < 0 ? -(u64)value : (u64)value });
}

/* Saturates, and takes a NaN for too large. */
s64 tc_builtin_fp_to_long(struct tc_context *context, s64 a, s64 mode)
{
	struct tc_float x = tc_float_unpack(a);
	u64 magnitude;

	if (x.exponent + 52 >= 63)
		return x.negative && !tc_float_is_nan(a) ? S64_MIN : S64_MAX;
	magnitude = shift_rounding(x.digits, -x.exponent, mode, x.negative);
	return x.negative ? -magnitude : magnitude;
}

s64 tc_builtin_fp32_to_fp(struct tc_context *context, s64 a)
{
	u64 bits = (u32)a;

	if ((bits >> 23 & 0xff) != 0xff)
		return tc_float_pack(unpack(bits, binary32));
	return bits & 0x7fffff ? TC_FLOAT_NAN : (bits >> 31) << 63 | TC_FLOAT_INFINITY;
}

s64 tc_builtin_fp_to_fp32(struct tc_context *context, s64 a)
{
	return tc_float_is_nan(a) ? 0x7fc00000 : pack(tc_float_unpack(a), binary32);
}
