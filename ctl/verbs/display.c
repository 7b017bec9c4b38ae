// SPDX-License-Identifier: GPL-2.0-or-later
#include <string.h>
#include <time.h>

#include "base/printable.h"
#include "ctl/cli/message.h"
#include "ctl/verbs/display.h"

struct short_text format_bytes(unsigned long long bytes)
{
	const char *unit = "BKMGTPE";
	double amount = (double)bytes;
	struct short_text result;

	for (; bytes >= 1024; bytes /= 1024) {
		amount /= 1024;
		unit++;
	}
	snprintf(result.text, sizeof(result.text), "%.*f%c", *unit != 'B', amount, *unit);
	return result;
}

struct short_text format_duration(unsigned long long seconds)
{
	unsigned long long minutes = seconds / 60, hours = minutes / 60;
	struct short_text result;

	if (hours >= 24)
		snprintf(result.text, sizeof(result.text), "%llud %lluh", hours / 24, hours % 24);
	else if (hours)
		snprintf(result.text, sizeof(result.text), "%lluh %llumin", hours, minutes % 60);
	else if (minutes)
		snprintf(result.text, sizeof(result.text), "%llumin %llus", minutes, seconds % 60);
	else
		snprintf(result.text, sizeof(result.text), "%llus", seconds);
	return result;
}

struct short_text format_nanoseconds(unsigned long long nanoseconds)
{
	bool is_long = nanoseconds >= 1000000000;
	struct short_text result;

	snprintf(result.text, sizeof(result.text), "%.3f%s",
		 (double)nanoseconds / (is_long ? 1e9 : 1e6), is_long ? "s" : "ms");
	return result;
}

struct short_text format_time(unsigned long long realtime_usec)
{
	time_t seconds = (time_t)(realtime_usec / 1000000);
	struct short_text result = { "" };
	struct tm local;

	if (localtime_r(&seconds, &local))
		strftime(result.text, sizeof(result.text), "%a %F %T %Z", &local);
	return result;
}

static bool is_in_colour(void)
{
	return isatty(STDOUT_FILENO) && !*(getenv("NO_COLOR") ?: "") &&
	       strcmp(getenv("TERM") ?: "dumb", "dumb") != 0;
}

/* The text, which is short and ours, in the colour for it if stdout is a terminal. */
static struct short_text format_health(enum health health, const char *text)
{
	static const char *const colours[] = { [HEALTH_GOOD] = "1;32",
					       [HEALTH_IDLE] = "0",
					       [HEALTH_DOUBTFUL] = "1;33",
					       [HEALTH_BAD] = "1;31" };
	struct short_text result;

	if (is_in_colour())
		snprintf(result.text, sizeof(result.text), "\033[%sm%.32s\033[0m", colours[health],
			 text);
	else
		snprintf(result.text, sizeof(result.text), "%s", text);
	return result;
}

void print_heading(enum health health, const char *name, const char *description)
{
	const char *locale = getenv("LC_ALL") ?: getenv("LC_CTYPE") ?: getenv("LANG") ?: "";
	bool has_dot =
		is_in_colour() && (strcasestr(locale, "UTF-8") || strcasestr(locale, "utf8"));

	printf("%s ", format_health(health, has_dot ? "\u25cf" : "*").text);
	print_foreign(name, strlen(name), "");
	printf("%s", *description ? " - " : "");
	print_foreign(description, strlen(description), "");
	putchar('\n');
}

void grid_add(struct grid *grid, const char *format, ...)
{
	AUTO(buffer_release) struct buffer cell = {};
	AUTO(freep) char *text = NULL;
	va_list args;

	va_start(args, format);
	text = xvasprintf(format, args);
	va_end(args);
	buffer_add_printable(&cell, text, strlen(text), "");
	VEC_PUSH_IN(&grid->arena, &grid->cells,
		    cell.size ? arena_strdup(&grid->arena, cell.data) : "-");
}

void grid_add_heading(struct grid *grid, const char *words)
{
	char *rest = arena_strdup(&grid->arena, words);

	while (rest)
		VEC_PUSH_IN(&grid->arena, &grid->cells, strsep(&rest, " "));
}

void grid_finish(struct grid *grid)
{
	size_t columns = strlen(grid->alignment);
	int widths[GRID_MAX_COLUMNS] = {};

	for (size_t i = 0; i < grid->cells.count; i++)
		if ((int)strlen(grid->cells.items[i]) > widths[i % columns])
			widths[i % columns] = (int)strlen(grid->cells.items[i]);

	for (size_t i = 0; i < grid->cells.count; i++) {
		size_t column = i % columns;
		bool is_last = column == columns - 1;
		int width = widths[column];

		if (grid->alignment[column] == 'l')
			width = is_last ? 0 : -width;
		printf("%*s%*s%s", column ? 0 : grid->indent, "", width, grid->cells.items[i],
		       is_last ? "\n" : "  ");
	}
	arena_release(&grid->arena);
}

PRINTF_LIKE(1, 0) static void print_indented(const char *format, va_list args)
{
	AUTO(freep) char *text = xvasprintf(format, args);
	char *rest = text;

	for (const char *line; (line = strsep(&rest, "\n")) && (*line || rest || line == text);) {
		printf("%*s", line == text ? 0 : LABEL_WIDTH + 2, "");
		print_foreign(line, strlen(line), "\t");
		putchar('\n');
	}
}

void print_labelled(const char *label, const char *format, ...)
{
	va_list args;

	printf("%*s%c ", LABEL_WIDTH, label, *label ? ':' : ' ');
	va_start(args, format);
	print_indented(format, args);
	va_end(args);
}

void print_labelled_health(const char *label, enum health health, const char *word,
			   const char *format, ...)
{
	va_list args;

	printf("%*s: %s", LABEL_WIDTH, label, format_health(health, word).text);
	va_start(args, format);
	print_indented(format, args);
	va_end(args);
}

void print_json(json_object *value)
{
	int flags = JSON_C_TO_STRING_NOSLASHESCAPE;

	if (isatty(STDOUT_FILENO))
		flags |= JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED;
	puts(json_object_to_json_string_ext(value, flags));
}
