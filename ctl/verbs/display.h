/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Tables, labelled lines and quantities on stdout, in the manner of systemctl. */
#pragma once

#include <stdbool.h>

#include "base/vec.h"
#include "ctl/client/bus.h"

#define LABEL_WIDTH 11

struct short_text {
	char text[48];
};

/* "512B", "1.5M" */
struct short_text format_bytes(unsigned long long bytes);
/* "3s", "2h 5min" */
struct short_text format_duration(unsigned long long seconds);

/* "1.250ms", "3.500s" */
struct short_text format_nanoseconds(unsigned long long nanoseconds);
/* "Fri 2024-03-01 12:00:00 UTC" */
struct short_text format_time(unsigned long long realtime_usec);

enum health { HEALTH_GOOD, HEALTH_IDLE, HEALTH_DOUBTFUL, HEALTH_BAD };

/* "* name - description", with a coloured dot on a terminal. Both may be foreign. */
void print_heading(enum health health, const char *name, const char *description);

#define GRID_MAX_COLUMNS 12

/* Zeroed but for its alignment, it is empty. The first row is the heading. */
struct grid {
	const char *alignment; /* l or r for each column */
	int indent;
	struct arena arena;
	VEC(const char *) cells;
};

/* Adds the next cell. It may hold foreign text. */
PRINTF_LIKE(2, 3) void grid_add(struct grid *grid, const char *format, ...);
/* Adds a cell for each of the words. */
void grid_add_heading(struct grid *grid, const char *words);
/* Prints and releases it. */
void grid_finish(struct grid *grid);

/* "    Label: text". The text may be foreign, and its further lines are indented. */
PRINTF_LIKE(2, 3) void print_labelled(const char *label, const char *format, ...);

/* The same, with a first word of our own in colour. */
PRINTF_LIKE(4, 5)
void print_labelled_health(const char *label, enum health health, const char *word,
			   const char *format, ...);

void print_json(json_object *value);
