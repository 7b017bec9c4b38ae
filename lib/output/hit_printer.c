// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/printable.h"
#include "lib/output/hit_printer.h"
#include "runtime/user/decode.h"

#define USUAL_PRINT_SIZE 256

enum format_kind { FORMAT_INVALID, FORMAT_PLAIN, FORMAT_WITH_STACKS };

static enum format_kind classify_format(const struct tc_image *image, u32 format)
{
	static const char stack_types[] = { TC_ARGUMENT_HEX_STACK, TC_ARGUMENT_SIMPLE_STACK, '\0' };

	if (!tc_print_is_valid(image, format))
		return FORMAT_INVALID;
	return strpbrk(image->text + image->formats[format].types, stack_types) ?
		       FORMAT_WITH_STACKS :
		       FORMAT_PLAIN;
}

int hit_printer_init(struct hit_printer *printer, const struct output_config *config)
{
	const struct tc_image *image = &printer->image;

	*printer = (struct hit_printer){ .config = config };
	stack_cache_init(&printer->stacks, config);
	if (tc_image_open(config->bundle->image, config->bundle->image_size, &printer->image))
		return -EINVAL;
	printer->format_kinds = xzalloc(image->counts[TC_SECTION_FORMATS] + 1);
	for (u32 i = 0; i < image->counts[TC_SECTION_FORMATS]; i++)
		printer->format_kinds[i] = classify_format(image, i);
	return 0;
}

void hit_printer_release(struct hit_printer *printer)
{
	stack_cache_release(&printer->stacks);
	buffer_release(&printer->text);
	free(printer->format_kinds);
}

static size_t payload_size(const struct tc_record *record)
{
	return record->size - sizeof(*record);
}

static const char *string_of(const struct tc_record *record)
{
	return memchr(record + 1, '\0', payload_size(record)) ? (const char *)(record + 1) : NULL;
}

static const struct tc_stack_record *stack_of(const struct tc_record *record)
{
	const struct tc_stack_record *stack = (const struct tc_stack_record *)record;
	size_t offset = offsetof(struct tc_stack_record, stack);

	if (record->size < sizeof(*stack) || record->detail >= TC_STYLE_COUNT ||
	    !stack_data_check(&stack->stack, record->size - offset))
		return NULL;
	return stack;
}

static bool is_stack_type(char type)
{
	return type == TC_ARGUMENT_HEX_STACK || type == TC_ARGUMENT_SIMPLE_STACK;
}

static enum tc_stack_style style_of(char type)
{
	return type == TC_ARGUMENT_HEX_STACK ? TC_STYLE_HEX : TC_STYLE_SIMPLE;
}

static enum format_kind format_kind_of(const struct hit_printer *printer,
				       const struct tc_record *record)
{
	if (record->detail >= printer->image.counts[TC_SECTION_FORMATS])
		return FORMAT_INVALID;
	return printer->format_kinds[record->detail];
}

static bool decode_print(const struct hit_printer *printer, const struct tc_record *record,
			 struct tc_print *ret)
{
	const char *end = (const char *)record + record->size;
	enum format_kind kind = format_kind_of(printer, record);

	if (kind == FORMAT_INVALID ||
	    tc_print_unpack(&printer->image, record->detail, record + 1, payload_size(record), ret))
		return false;
	for (size_t i = 0; kind == FORMAT_WITH_STACKS && ret->types[i]; i++) {
		const struct tc_stack_data *stack = ret->values[i].stack_data;

		if (is_stack_type(ret->types[i]) &&
		    !stack_data_check(stack, end - (const char *)stack))
			return false;
	}
	return true;
}

static bool is_ready(struct hit_printer *printer, const struct tc_record *record)
{
	struct tc_print print;
	bool ready = true;

	if (record->type == TC_RECORD_STACK) {
		const struct tc_stack_record *stack = stack_of(record);

		return !stack || stack_cache_is_ready(&printer->stacks, &stack->stack,
						      level_for_style(record->detail));
	}
	if (record->type != TC_RECORD_PRINT ||
	    format_kind_of(printer, record) != FORMAT_WITH_STACKS ||
	    !decode_print(printer, record, &print))
		return true;

	for (size_t i = 0; print.types[i]; i++)
		if (is_stack_type(print.types[i]))
			ready &= stack_cache_is_ready(&printer->stacks, print.values[i].stack_data,
						      level_for_style(style_of(print.types[i])));
	return ready;
}

/* The buffer only grows, so that it need not be cleared each time. Returns the text's length. */
static size_t format_into(struct buffer *to, const struct tc_print *print)
{
	size_t length = USUAL_PRINT_SIZE;

	do {
		if (to->size <= length)
			buffer_extend(to, length + 1 - to->size);
		length = tc_format(to->data, to->size, print->format, print->values);
	} while (length >= to->size);
	return length;
}

static void pass_text(struct hit_printer *printer, const struct sink_hit *hit, const char *text,
		      size_t size)
{
	if (printer->transcript)
		buffer_add(printer->transcript, text, size);
	printer->config->sink->text(printer->config->sink, hit, text, size);
}

static void pass_stack(struct hit_printer *printer, const struct sink_hit *hit,
		       const struct sink_stack *stack)
{
	if (printer->transcript) {
		struct stack_text text = sink_stack_text(stack);

		buffer_add(printer->transcript, text.data, text.size);
	}
	printer->config->sink->stack(printer->config->sink, hit, stack);
}

/*
 * A printf of one named stack is that stack's entry in the journal, with the text around it. To the
 * script the stack is a string, so it gets no remarks: it must read as it would in a handler.
 */
static bool print_formatted(struct hit_printer *printer, const struct sink_hit *hit,
			    const struct tc_record *record)
{
	struct sink_stack stack = {};
	struct tc_print print;
	u32 stacks = 0;
	size_t size;

	if (!decode_print(printer, record, &print))
		return false;
	for (size_t i = 0; print.types[i]; i++) {
		if (!is_stack_type(print.types[i]))
			continue;
		stacks++;
		stack.style = style_of(print.types[i]);
		stack.symbolized = stack_cache_get(&printer->stacks, print.values[i].stack_data,
						   level_for_style(stack.style));
		print.values[i].string = stack_text(stack.symbolized, stack.style, 0).data;
	}
	size = format_into(&printer->text, &print);
	stack.printf_text = (struct stack_text){ printer->text.data, size };
	if (stacks == 1 && stack.style == TC_STYLE_SIMPLE && stack.symbolized->depth)
		pass_stack(printer, hit, &stack);
	else
		pass_text(printer, hit, printer->text.data, size);
	return true;
}

/* A stack that is cut short gives a warning, once for each reason. */
static void warn_of_bare_stack(struct hit_printer *printer, const struct sink_hit *hit,
			       enum tc_stack_end end)
{
	const struct output_config *config = printer->config;

	static_assert(TC_END_COUNT <= 32, "a bit for each");
	if (end == TC_END_NO_USER && hit->is_event) {
		buffer_truncate(&printer->text, 0);
		buffer_printf(&printer->text, "<no user backtrace at %s>\n", hit->point);
		pass_text(printer, hit, printer->text.data, printer->text.size);
	}
	if (config->no_warnings || !stack_end_is_truncation(end) ||
	    printer->warned_ends & 1U << end)
		return;
	printer->warned_ends |= 1U << end;
	buffer_truncate(&printer->text, 0);
	buffer_printf(&printer->text, "WARNING: a backtrace is cut short: %s",
		      stack_end_explanation(end));
	config->sink->diagnostic(config->sink, hit, SINK_WARNING, printer->text.data);
}

static u32 text_flags_of(const struct output_config *config)
{
	if (config->explain_unwind)
		return STACK_TEXT_REMARKS | STACK_TEXT_EXPLAIN_UNWIND;
	if (config->has_bare_stacks)
		return 0;
	return STACK_TEXT_REMARKS |
	       (config->marks_kernel_unwinder ? STACK_TEXT_MARK_KERNEL_UNWINDER : 0);
}

static bool print_stack(struct hit_printer *printer, const struct sink_hit *hit,
			const struct tc_record *record)
{
	struct sink_stack stack = { .style = record->detail,
				    .text_flags = text_flags_of(printer->config),
				    .record = stack_of(record) };

	if (!stack.record)
		return false;
	stack.symbolized = stack_cache_get(&printer->stacks, &stack.record->stack,
					   level_for_style(stack.style));
	if (stack.symbolized->depth || sink_stack_text(&stack).size)
		pass_stack(printer, hit, &stack);
	if (!(stack.text_flags & STACK_TEXT_REMARKS))
		warn_of_bare_stack(printer, hit, stack.symbolized->end);
	return true;
}

static void add_text(struct buffer *to, const char *text)
{
	buffer_add_printable(to, text, strlen(text), "\t");
}

static void add_position(struct buffer *to, const struct bundle_position *position)
{
	const char *line = position->source_line;

	buffer_add_text(to, "\n");
	add_text(to, position->file);
	buffer_printf(to, ":%u:%u: note: raised here", position->line, position->column);
	if (!*line)
		return;

	buffer_printf(to, "\n%5u | ", position->line);
	add_text(to, line);
	buffer_printf(to, "\n%*s | ", snprintf(NULL, 0, "%5u", position->line), "");
	for (u32 column = 1; *line && column < position->column; line++) {
		if ((*line & 0xc0) == 0x80)
			continue;
		buffer_add_text(to, *line == '\t' ? "\t" : " ");
		column++;
	}
	buffer_add_text(to, "^");
}

static bool print_diagnostic(struct hit_printer *printer, const struct sink_hit *hit,
			     const struct tc_record *record)
{
	const struct output_config *config = printer->config;
	bool is_error = record->type == TC_RECORD_ERROR;
	bool is_verbatim = !is_error && record->detail == TC_WARNING_VERBATIM;
	const char *message = string_of(record);
	struct buffer *text = &printer->text;
	size_t size;

	if (!message)
		return false;
	if (!is_error && !is_verbatim && config->no_warnings)
		return true;

	size = strlen(message);
	buffer_truncate(text, 0);
	buffer_add_text(text, is_error ? "ERROR: " : is_verbatim ? "" : "WARNING: ");
	buffer_add_printable(text, message, size - (size && message[size - 1] == '\n'), "\t\n");
	if (is_error && record->detail < config->bundle->positions.count)
		add_position(text, &config->bundle->positions.items[record->detail]);

	printer->errors += is_error;
	config->sink->diagnostic(config->sink, hit, is_error ? SINK_ERROR : SINK_WARNING,
				 text->data);
	return true;
}

static bool run_command(const struct output_config *config, const struct tc_record *record)
{
	const char *command = string_of(record);

	if (command && config->host.run_command) {
		config->sink->flush(config->sink, tc_clock_ns());
		config->host.run_command(config->host.arg, command);
	}
	return command;
}

static void switch_file(const struct output_config *config)
{
	if (config->host.switch_file) {
		config->sink->flush(config->sink, tc_clock_ns());
		config->host.switch_file(config->host.arg);
	}
}

/* Returns false if the record makes no sense. */
static bool print_record(struct hit_printer *printer, const struct sink_hit *hit,
			 const struct tc_record *record)
{
	switch (record->type) {
	case TC_RECORD_PAD:
	case TC_RECORD_RELEASE:
		return true;
	case TC_RECORD_PRINT:
		return print_formatted(printer, hit, record);
	case TC_RECORD_TEXT:
		if (record->detail > payload_size(record))
			return false;
		pass_text(printer, hit, (const char *)(record + 1), record->detail);
		return true;
	case TC_RECORD_STACK:
		return print_stack(printer, hit, record);
	case TC_RECORD_WARNING:
	case TC_RECORD_ERROR:
		return print_diagnostic(printer, hit, record);
	case TC_RECORD_SWITCH_FILE:
		switch_file(printer->config);
		return true;
	case TC_RECORD_SYSTEM:
		return run_command(printer->config, record);
	default:
		return false;
	}
}

static const char *point_of(const struct output_config *config, u32 site)
{
	const struct output_host *host = &config->host;
	const char *point = host->site_point ? host->site_point(host->arg, site) : NULL;

	if (!point && site < config->bundle->sites.count)
		point = config->bundle->sites.items[site].texts[TC_TEXT_POINT];
	return point ?: "";
}

static bool is_selected(const struct tc_record *record, u32 flags)
{
	bool is_urgent = record->type == TC_RECORD_WARNING || record->type == TC_RECORD_ERROR ||
			 record->type == TC_RECORD_SYSTEM || record->type == TC_RECORD_SWITCH_FILE;

	return flags & (is_urgent ? PRINT_URGENT : PRINT_OUTPUT);
}

bool hit_print(struct hit_printer *printer, const struct hit_records *records, u32 lane, u32 flags)
{
	const struct tc_record *first = hit_records_next(records, &records->start->header);
	const struct sink_hit hit = {
		.time_ns = records->start->time_ns,
		.lane = lane,
		.is_event = lane < TC_REPORT_LANE(printer->config->lanes),
		.is_unfinished = records->start->header.type == TC_RECORD_PIECE,
		.is_periodic = flags & PRINT_PERIODIC,
		.is_sampled = flags & PRINT_SAMPLED,
		.is_unlimited = flags & PRINT_UNLIMITED,
		.point = point_of(printer->config, records->start->header.detail),
	};
	const struct tc_record *record;
	bool ready = true;

	for (record = first; record && flags & PRINT_OUTPUT;
	     record = hit_records_next(records, record))
		ready &= is_ready(printer, record);
	if (!ready)
		return false;

	for (record = first; record; record = hit_records_next(records, record))
		printer->damaged +=
			is_selected(record, flags) && !print_record(printer, &hit, record);
	stack_cache_end_hit(&printer->stacks);
	return true;
}
