// SPDX-License-Identifier: GPL-2.0-or-later
/* Doubles to and from decimal text, by exact arithmetic on one long integer. */
#include "runtime/builtins/core.h"
#include "runtime/builtins/float.h"
#include "runtime/exec/run.h"

#define LIMBS 42
#define PASS_COST (12ULL * LIMBS)
#define FRACTION_LIMBS 40
#define MAX_PRECISION 64
#define MAX_DIGITS (309 + MAX_PRECISION)
#define MAX_POWER 310 /* of ten; beyond these two, any 19 digits give infinity or zero */
#define MIN_POWER (-345)

struct big {
	u32 limbs[LIMBS]; /* the lowest first */
};

static void multiply(struct big *big, u32 factor, u32 addend)
{
	u64 carry = addend;

	for (int i = 0; i < LIMBS; i++) {
		carry += (u64)big->limbs[i] * factor;
		big->limbs[i] = carry;
		carry >>= 32;
	}
}

/* Returns the remainder. */
static u32 divide(struct big *big, u32 divisor)
{
	u64 rest = 0;

	for (int i = LIMBS - 1; i >= 0; i--) {
		rest = rest << 32 | big->limbs[i];
		if (!rest)
			continue;
		big->limbs[i] = rest / divisor;
		rest %= divisor;
	}
	return rest;
}

static int bit_length(const struct big *big)
{
	for (int i = LIMBS - 1; i >= 0; i--)
		if (big->limbs[i])
			return 32 * (i + 1) - __builtin_clz(big->limbs[i]);
	return 0;
}

/* Multiplies by 2^count, which may be negative. Returns whether anything was cut off. */
static bool scale(struct big *big, int count)
{
	bool inexact = false;

	for (; count > 0; count -= min_t(int, count, 31))
		multiply(big, 1U << min_t(int, count, 31), 0);
	for (; count < 0; count += min_t(int, -count, 31))
		inexact |= divide(big, 1U << min_t(int, -count, 31)) != 0;
	return inexact;
}

/* digits * 10^power, and a little more if inexact. */
struct decimal {
	u64 digits;
	int power;
	bool inexact;
};

static u64 to_double(struct decimal number, bool negative)
{
	int power = max_t(int, min_t(int, number.power, MAX_POWER), MIN_POWER);
	int point = power < 0 ? FRACTION_LIMBS : 2, excess;
	struct tc_float value = { .negative = negative };
	struct big big = {};

	big.limbs[point] = number.digits;
	big.limbs[point + 1] = number.digits >> 32;
	for (; power > 0; power--)
		multiply(&big, 10, 0);
	for (; power < 0; power++)
		number.inexact |= divide(&big, 10) != 0;

	excess = bit_length(&big) - 64;
	number.inexact |= scale(&big, -excess);
	value.exponent = excess - 32 * point;
	value.digits = (u64)big.limbs[1] << 32 | big.limbs[0] | number.inexact;
	return tc_float_pack(value);
}

static bool is_digit(char letter)
{
	return letter >= '0' && letter <= '9';
}

/* Returns whether there was a minus. */
static bool take_sign(const char **at)
{
	return (**at == '-' || **at == '+') && *(*at)++ == '-';
}

/* Returns whether there were any. */
static bool take_digits(const char **at, struct decimal *number, bool is_fraction)
{
	const char *first = *at;

	for (; is_digit(**at); ++*at) {
		if (number->digits < U64_MAX / 10 - 1) {
			number->digits = number->digits * 10 + (**at - '0');
			number->power -= is_fraction;
		} else {
			number->inexact |= **at != '0';
			number->power += !is_fraction;
		}
	}
	return *at != first;
}

s64 tc_builtin_string_to_fp(struct tc_context *context, const char *text)
{
	struct decimal number = {}, exponent = {};
	const char *at = text;
	bool negative = take_sign(&at), is_valid;

	if (!strcmp(at, "inf") || !strcmp(at, "nan"))
		return (u64)negative << 63 | (*at == 'i' ? TC_FLOAT_INFINITY : TC_FLOAT_NAN);
	is_valid = take_digits(&at, &number, false);
	if (*at == '.') {
		at++;
		is_valid |= take_digits(&at, &number, true);
	}
	if (*at == 'e' || *at == 'E') {
		int sign;

		at++;
		sign = take_sign(&at) ? -1 : 1;
		is_valid &= take_digits(&at, &exponent, false);
		number.power += sign * (int)min_t(u64, exponent.digits, 1000000);
	}
	if (is_valid && !*at) {
		/* A pass for each power of ten, and up to one for each limb. */
		u32 power = number.power < 0 ? -number.power : number.power;

		tc_charge(tc_lane_of(context), PASS_COST * (min_t(u32, power, -MIN_POWER) + LIMBS));
		return to_double(number, negative);
	}
	tc_raise(context, "string_to_fp: '%s' is not a number", text);
	return 0;
}

static void put_finite(struct tc_sink *sink, struct tc_float value, int precision)
{
	struct big big = { { value.digits, value.digits >> 32 } };
	char digits[MAX_DIGITS];
	bool beyond_half;
	int count = 0;

	for (int i = 0; i < precision; i++)
		multiply(&big, 10, 0);
	/* One more bit, the half, and then rounding to even. */
	beyond_half = scale(&big, value.exponent + 1);
	if (divide(&big, 2) && (beyond_half || big.limbs[0] % 2))
		multiply(&big, 1, 1);

	while (count <= precision || bit_length(&big))
		digits[count++] = (char)('0' + divide(&big, 10));
	while (count--) {
		if (count + 1 == precision)
			tc_sink_put(sink, '.');
		tc_sink_put(sink, digits[count]);
	}
}

void tc_builtin_fp_to_string(struct tc_context *context, char *result, s64 bits, s64 precision)
{
	struct tc_sink sink = TC_SINK(result, context->string_size);

	if (bits < 0 && !tc_float_is_nan(bits))
		tc_sink_put(&sink, '-');
	if (tc_float_is_nan(bits) || tc_float_is_infinite(bits))
		tc_sink_add(&sink, tc_float_is_nan(bits) ? "nan" : "inf", 3);
	else
		put_finite(&sink, tc_float_unpack(bits),
			   (int)min_t(s64, max_t(s64, precision, 0), MAX_PRECISION));
	tc_charge(tc_lane_of(context), PASS_COST * (3 * tc_sink_end(&sink) + LIMBS));
}
