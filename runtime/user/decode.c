// SPDX-License-Identifier: GPL-2.0-or-later
#include "runtime/user/decode.h"

/* Returns the bytes that the value takes, which is more than size if it is cut short. */
static size_t decode_value(char type, const char *at, size_t size, union tc_value *ret)
{
	if (type == 's') {
		ret->string = at;
		return ALIGN(strnlen(at, size) + 1, 8);
	}
	if (type == 'l') {
		if (size >= sizeof(s64))
			memcpy(&ret->number, at, sizeof(s64));
		return sizeof(s64);
	}
	ret->stack_data = (const struct tc_stack_data *)at;
	if (size < sizeof(struct tc_stack_data))
		return sizeof(struct tc_stack_data);
	return sizeof(struct tc_stack_data) + ret->stack_data->depth * sizeof(struct tc_frame);
}

bool tc_print_is_valid(const struct tc_image *image, u32 format)
{
	char types[TC_MAX_OPERANDS + 1];
	const char *text, *why;

	if (format >= image->counts[TC_SECTION_FORMATS])
		return false;
	text = tc_image_text(image, image->formats[format].text);
	return text && tc_format_types(text, types, &why) >= 0 &&
	       tc_format_accepts(types, tc_image_text(image, image->formats[format].types));
}

int tc_print_unpack(const struct tc_image *image, u32 format, const void *payload, size_t size,
		    struct tc_print *ret)
{
	const char *at = payload;

	ret->format = image->text + image->formats[format].text;
	ret->types = image->text + image->formats[format].types;
	for (u32 i = 0; ret->types[i]; i++) {
		size_t taken = decode_value(ret->types[i], at, size, &ret->values[i]);

		if (taken > size)
			return -EINVAL;
		at += taken;
		size -= taken;
	}
	return 0;
}
