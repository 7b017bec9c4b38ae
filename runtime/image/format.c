// SPDX-License-Identifier: GPL-2.0-or-later
#include "runtime/image/format.h"

#define ABSENT (-1)
#define FROM_ARGUMENT (-2)

struct conversion {
	bool left, plus, space, alternate, zeros;
	int width, precision;
	char letter;
};

static int parse_amount(const char **cursor)
{
	int amount = ABSENT;

	if (**cursor == '*') {
		++*cursor;
		return FROM_ARGUMENT;
	}
	for (; **cursor >= '0' && **cursor <= '9'; ++*cursor)
		amount = min_t(int, max_t(int, amount, 0) * 10 + **cursor - '0',
			       TC_MAX_FORMAT_WIDTH);
	return amount;
}

/* Takes what follows a "%", and returns what follows the conversion. */
static const char *parse_conversion(const char *at, struct conversion *c)
{
	/* A 0 that follows another flag is the width's first digit. */
	*c = (struct conversion){ .precision = ABSENT, .zeros = *at == '0' };
	for (;; at++) {
		if (*at == '-')
			c->left = true;
		else if (*at == '+')
			c->plus = true;
		else if (*at == ' ')
			c->space = true;
		else if (*at == '#')
			c->alternate = true;
		else if (*at != '0')
			break;
	}
	c->width = parse_amount(&at);
	if (*at == '.') {
		at++;
		c->precision = parse_amount(&at);
	}
	for (int i = 0; i < 2 && *at == 'l'; i++)
		at++;
	c->letter = *at;
	return *at ? at + 1 : at;
}

/* Returns what follows the next conversion, or NULL if there is none. */
static const char *next_conversion(const char *format, struct conversion *c)
{
	format = strchr(format, '%');
	return format ? parse_conversion(format + 1, c) : NULL;
}

static const char *complaint_about(const struct conversion *c)
{
	if (!c->letter)
		return "the format ends inside a conversion";
	if (!strchr("diuoxXpcsbmM%", c->letter))
		return "the format has an unknown conversion";
	if ((c->letter == 'm' || c->letter == 'M') && c->precision > TC_MAX_MEMORY_DUMP)
		return "%m and %M read at most 1024 bytes";
	return NULL;
}

int tc_format_types(const char *format, char types[TC_MAX_OPERANDS + 1], const char **why)
{
	struct conversion c;
	int count = 0;

	while ((format = next_conversion(format, &c))) {
		int stars = (c.width == FROM_ARGUMENT) + (c.precision == FROM_ARGUMENT);

		*why = complaint_about(&c);
		if (*why)
			return -EINVAL;
		if (c.letter == '%')
			continue;
		if (count + stars >= TC_MAX_OPERANDS) {
			*why = "the format takes more than 64 arguments";
			return -EINVAL;
		}
		while (stars--)
			types[count++] = 'l';
		types[count++] = c.letter == 's' ? 's' : 'l';
	}
	types[count] = 0;
	return count;
}

bool tc_format_accepts(const char *types, const char *declared)
{
	if (!declared)
		return false;
	for (; *types; types++, declared++) {
		bool is_stack =
			*declared == TC_ARGUMENT_HEX_STACK || *declared == TC_ARGUMENT_SIMPLE_STACK;

		if (*types != (is_stack ? 's' : *declared))
			return false;
	}
	return !*declared;
}

bool tc_format_reads_memory(const char *format)
{
	struct conversion c;

	while ((format = next_conversion(format, &c)))
		if (c.letter == 'm' || c.letter == 'M')
			return true;
	return false;
}

u32 tc_escape_byte(u8 byte, char to[4])
{
	if (byte >= ' ' && byte <= '~' && byte != '\\') {
		to[0] = byte;
		return 1;
	}
	to[0] = '\\';
	if (byte == '\\' || (byte >= '\a' && byte <= '\r')) {
		to[1] = byte == '\\' ? '\\' : "abtnvfr"[byte - '\a'];
		return 2;
	}
	to[1] = '0' + (byte >> 6);
	to[2] = '0' + (byte >> 3 & 7);
	to[3] = '0' + (byte & 7);
	return 4;
}

/* Called on both sides of a field of this length, and pads on the one that the flags say. */
static void pad(struct tc_sink *sink, const struct conversion *c, size_t length, bool after)
{
	if (c->left == after && c->width > 0 && (size_t)c->width > length)
		tc_sink_repeat(sink, c->letter == 'b' ? 0 : ' ', c->width - length);
}

static void put_field(struct tc_sink *sink, const struct conversion *c, const char *text,
		      size_t length)
{
	pad(sink, c, length, false);
	tc_sink_add(sink, text, length);
	pad(sink, c, length, true);
}

static const char *number_prefix(const struct conversion *c, s64 value)
{
	switch (c->letter) {
	case 'd':
	case 'i':
		return value < 0 ? "-" : c->plus ? "+" : c->space ? " " : "";
	case 'p':
		return "0x";
	case 'o':
		return c->alternate ? "0" : "";
	case 'x':
		return c->alternate ? "0x" : "";
	case 'X':
		return c->alternate ? "0X" : "";
	default:
		return "";
	}
}

/* Writes backwards from end, and nothing for 0. Returns how many digits. */
static int write_digits(char *end, char letter, s64 value)
{
	const char *alphabet = letter == 'X' ? "0123456789ABCDEF" : "0123456789abcdef";
	u64 rest = (letter == 'd' || letter == 'i') && value < 0 ? -(u64)value : (u64)value;
	u32 base = letter == 'o' ? 8 : letter == 'x' || letter == 'X' || letter == 'p' ? 16 : 10;
	char *at = end;

	for (; rest; rest /= base)
		*--at = alphabet[rest % base];
	return end - at;
}

static void put_number(struct tc_sink *sink, const struct conversion *c, s64 value)
{
	const char *prefix = number_prefix(c, value);
	char digits[22];
	int count = write_digits(digits + sizeof(digits), c->letter, value);
	int length = strlen(prefix) + count;
	int zeros = max_t(int, max_t(int, c->precision, 1) - count, 0);

	if (c->zeros && !c->left)
		zeros = max_t(int, zeros, c->width - length);

	pad(sink, c, length + zeros, false);
	tc_sink_add(sink, prefix, length - count);
	tc_sink_repeat(sink, '0', zeros);
	tc_sink_add(sink, digits + sizeof(digits) - count, count);
	pad(sink, c, length + zeros, true);
}

static void put_character(struct tc_sink *sink, const struct conversion *c, u8 byte)
{
	char text[4] = { (char)byte };

	if (c->alternate && byte == '\'')
		put_field(sink, c, "\\'", 2);
	else
		put_field(sink, c, text, c->alternate ? tc_escape_byte(byte, text) : 1);
}

static void put_binary(struct tc_sink *sink, const struct conversion *c, s64 value)
{
	int size = c->precision == ABSENT ? c->width : c->precision;

	/* The low bytes come first; exec/string.h insists on that. */
	put_field(sink, c, (const char *)&value, size == 1 || size == 2 || size == 4 ? size : 8);
}

static bool put_memory(struct tc_sink *sink, const struct conversion *c, u64 address,
		       const struct tc_memory_reader *memory)
{
	int count = c->precision < 1 ? 1 : min_t(int, c->precision, TC_MAX_MEMORY_DUMP);
	int length = c->letter == 'M' ? 2 * count : count;
	u8 byte;

	pad(sink, c, length, false);
	for (int i = 0; i < count; i++) {
		if (!memory || !memory->read_byte(memory->data, address + i, c->alternate, &byte))
			return false;
		if (c->letter == 'M') {
			tc_sink_put(sink, "0123456789abcdef"[byte >> 4]);
			byte = "0123456789abcdef"[byte & 15];
		}
		tc_sink_put(sink, byte);
	}
	pad(sink, c, length, true);
	return true;
}

static int amount_of(s64 argument)
{
	return argument < 0 ? 0 : min_t(s64, argument, TC_MAX_FORMAT_WIDTH);
}

static const union tc_value *take_amounts(struct conversion *c, const union tc_value *values)
{
	if (c->width == FROM_ARGUMENT)
		c->width = amount_of(values++->number);
	if (c->precision == FROM_ARGUMENT)
		c->precision = amount_of(values++->number);
	return values;
}

static bool put_value(struct tc_sink *sink, const struct conversion *c, union tc_value value,
		      const struct tc_memory_reader *memory)
{
	switch (c->letter) {
	case 's':
		put_field(sink, c, value.string,
			  c->precision == ABSENT ? strlen(value.string) :
						   strnlen(value.string, c->precision));
		return true;
	case 'c':
		put_character(sink, c, value.number);
		return true;
	case 'b':
		put_binary(sink, c, value.number);
		return true;
	case 'm':
	case 'M':
		return put_memory(sink, c, value.number, memory);
	default:
		put_number(sink, c, value.number);
		return true;
	}
}

bool tc_format_into(struct tc_sink *sink, const char *format, const union tc_value *values,
		    const struct tc_memory_reader *memory)
{
	struct conversion c;

	while (*format) {
		if (*format != '%') {
			tc_sink_put(sink, *format++);
			continue;
		}
		format = parse_conversion(format + 1, &c);
		if (c.letter == '%') {
			tc_sink_put(sink, '%');
			continue;
		}
		values = take_amounts(&c, values);
		if (!put_value(sink, &c, *values++, memory))
			return false;
		if (c.zeros && strchr("smM", c.letter))
			tc_sink_put(sink, 0);
	}
	return true;
}

size_t tc_format(char *to, size_t size, const char *format, const union tc_value *values)
{
	struct tc_sink sink = TC_SINK(to, size);

	tc_format_into(&sink, format, values, NULL);
	return tc_sink_end(&sink);
}
