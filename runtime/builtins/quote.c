// SPDX-License-Identifier: GPL-2.0-or-later
/* Built-ins that make printable text of bytes. */
#include "runtime/builtins/core.h"
#include "runtime/exec/run.h"

#define CUT_ENDING "\"..."
#define ESCAPE_COST 100
#define READ_COST 160

typedef s64 reader(struct tc_context *context, s64 address, s64 size);

/* Bytes at an address, or else in a string. */
struct source {
	reader *read;
	u64 address;
	const char *string;
	u64 length;
};

static bool can_go_on(struct tc_context *context, reader *read)
{
	struct tc_lane *lane = tc_lane_of(context);

	return !lane->failure && tc_spend(lane, ESCAPE_COST + (read ? READ_COST : 0));
}

static void put_escaped(struct tc_sink *sink, u8 byte)
{
	char escape[4];

	if (byte == '"')
		tc_sink_put(sink, '\\');
	tc_sink_add(sink, escape, tc_escape_byte(byte, escape));
}

/* The length of the valid UTF-8 sequence that the string starts with, or 0. */
static size_t utf8_decode(const u8 *text, u32 *ret_point)
{
	static const u32 lowest[] = { [2] = 0x80, [3] = 0x800, [4] = 0x10000 };
	size_t length = 2 + (text[0] >= 0xe0) + (text[0] >= 0xf0);
	u32 point = text[0] & 0x7f >> length;

	*ret_point = text[0];
	if (text[0] < 0xc0 || text[0] >= 0xf8)
		return text[0] < 0x80;
	for (size_t i = 1; i < length; i++) {
		if ((text[i] & 0xc0) != 0x80)
			return 0;
		point = point << 6 | (text[i] & 0x3f);
	}
	if (point < lowest[length] || point > 0x10ffff || (point >= 0xd800 && point <= 0xdfff))
		return 0;
	*ret_point = point;
	return length;
}

/* 0 beyond the end. */
static u8 byte_at(struct tc_context *context, const struct source *source, u64 at)
{
	if (at >= source->length)
		return 0;
	return source->read ? source->read(context, source->address + at, 1) : source->string[at];
}

/*
 * A character of UTF-8 becomes \uXXXX or \UXXXXXXXX, and a NUL \0 unless a digit follows. Returns
 * the bytes that it took.
 */
static size_t put_next(struct tc_context *context, struct tc_sink *sink,
		       const struct source *source, u64 at)
{
	u8 bytes[4] = { byte_at(context, source, at) };
	size_t ahead = !bytes[0] + (bytes[0] >= 0xc0) + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
	size_t length;
	u32 point;

	for (size_t i = 1; i <= ahead && can_go_on(context, source->read); i++)
		bytes[i] = byte_at(context, source, at + i);
	if (!bytes[0] && (bytes[1] < '0' || bytes[1] > '7')) {
		tc_sink_add(sink, "\\0", 2);
		return 1;
	}
	length = utf8_decode(bytes, &point);
	if (length < 2) {
		put_escaped(sink, bytes[0]);
		return 1;
	}
	tc_sink_add(sink, point > 0xffff ? "\\U" : "\\u", 2);
	for (int shift = point > 0xffff ? 28 : 12; shift >= 0; shift -= 4)
		tc_sink_put(sink, "0123456789ABCDEF"[point >> shift & 15]);
	return length;
}

/* Never cuts an escape in two. Quoted text that had to be cut is followed by "...". */
static void escape(struct tc_context *context, char *result, const struct source *source,
		   s64 longest, bool quoted)
{
	struct tc_sink sink = TC_SINK(result, context->string_size);
	size_t limit = longest > 0 ? min_t(u64, longest, sink.size - 1) : sink.size - 1;
	size_t cut_ending = quoted ? strlen(CUT_ENDING) : 0, cut_at = quoted;

	tc_sink_add(&sink, "\"", quoted);
	for (u64 i = 0; i < source->length && can_go_on(context, source->read);) {
		i += put_next(context, &sink, source, i);
		if (sink.length + quoted > limit) {
			sink.length = cut_at;
			tc_sink_add(&sink, CUT_ENDING, cut_ending);
			tc_sink_end(&sink);
			return;
		}
		if (sink.length + cut_ending <= limit)
			cut_at = sink.length;
	}
	tc_sink_add(&sink, "\"", quoted);
	tc_sink_end(&sink);
}

void tc_builtin_text_strn(struct tc_context *context, char *result, const char *string, s64 longest,
			  s64 quoted)
{
	struct source source = { .string = string, .length = strlen(string) };

	escape(context, result, &source, longest, quoted);
}

static void quote_memory(struct tc_context *context, char *result, reader *read, s64 address,
			 s64 length, s64 longest)
{
	struct source source = { .read = read,
				 .address = address,
				 .length = max_t(s64, length, 0) };

	escape(context, result, &source, longest, true);
}

void tc_builtin_quote_kernel(struct tc_context *context, char *result, s64 address, s64 length,
			     s64 longest)
{
	quote_memory(context, result, tc_builtin_read_kernel, address, length, longest);
}

void tc_builtin_quote_user(struct tc_context *context, char *result, s64 address, s64 length,
			   s64 longest)
{
	quote_memory(context, result, tc_builtin_read_user, address, length, longest);
}

/* JSON has no way to say a byte of invalid UTF-8, so that becomes the text \xNN, as in dumps. */
static void put_json_character(struct tc_sink *sink, const u8 *text, size_t length)
{
	static const char digits[] = "0123456789abcdef";
	const char *escape = length ? "\\u00" : "\\\\x";

	if (length && *text >= ' ' && *text != '"' && *text != '\\') {
		tc_sink_add(sink, (const char *)text, length);
		return;
	}
	tc_sink_add(sink, escape, strlen(escape));
	tc_sink_put(sink, digits[*text >> 4]);
	tc_sink_put(sink, digits[*text & 15]);
}

void tc_builtin_json_escape(struct tc_context *context, char *result, const char *string, s64 start,
			    s64 count)
{
	struct tc_sink sink = TC_SINK(result, context->string_size);
	const u8 *text = (const u8 *)string;

	for (u64 at = 0; text[at] && (at < (u64)start || at - start < (u64)count);) {
		size_t length = utf8_decode(text + at, &(u32){ 0 });

		if (at >= (u64)start)
			put_json_character(&sink, text + at, length);
		at += length ?: 1;
	}
	tc_sink_end(&sink);
}

/* Returns false, and adds nothing, if it does not fit. */
static bool put_utf8(struct tc_sink *sink, u32 point)
{
	static const u8 leads[] = { 0x00, 0xc0, 0xe0, 0xf0 };
	u32 more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);

	if (tc_sink_room(sink) <= more)
		return false;
	tc_sink_put(sink, (char)(leads[more] | point >> 6 * more));
	while (more--)
		tc_sink_put(sink, (char)(0x80 | (point >> 6 * more & 0x3f)));
	return true;
}

static void read_utf(struct tc_context *context, char *result, reader *read, u64 address, s64 size)
{
	struct tc_sink sink = TC_SINK(result, context->string_size);
	u32 unit = size == 2 ? 2 : 4, point;

	do {
		point = read(context, address, unit);
		address += unit;
		if (unit == 2 && point >> 10 == 0xd800 >> 10) {
			u32 low = read(context, address, unit);

			address += unit;
			if (low >> 10 == 0xdc00 >> 10)
				point = 0x10000 + ((point & 0x3ff) << 10 | (low & 0x3ff));
		}
		if (point > 0x10ffff || (point >= 0xd800 && point <= 0xdfff))
			tc_raise(context, "0x%x is not valid in UTF-%u", point, 8 * unit);
	} while (point && can_go_on(context, read) && put_utf8(&sink, point));
	tc_sink_end(&sink);
}

void tc_builtin_read_kernel_utf(struct tc_context *context, char *result, s64 address, s64 size)
{
	read_utf(context, result, tc_builtin_read_kernel, address, size);
}

void tc_builtin_read_user_utf(struct tc_context *context, char *result, s64 address, s64 size)
{
	read_utf(context, result, tc_builtin_read_user, address, size);
}
