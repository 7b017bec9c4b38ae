// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A profile as a flame graph: one SVG file that refers to nothing outside itself. It is whole
 * without its script, which adds zooming and searching.
 */
#include "base/cleanup.h"
#include "base/realtime.h"
#include "lib/dump/formats.h"
#include "lib/dump/profile.h"
#include "lib/dump/svg_script.h"

/* In pixels. The script reads them from the picture. */
#define PAGE_WIDTH 1200
#define MARGIN 10
#define GRAPH_WIDTH (PAGE_WIDTH - 2 * MARGIN)
#define ROW_HEIGHT 17
#define HEADER_HEIGHT 58
#define FOOTER_HEIGHT 30
#define CHARACTER_WIDTH 7.3
#define TEXT_PADDING 3
#define NARROWEST 0.1

struct box {
	struct profile_frame frame; /* inlined only if it is so in all the paths through it */
	u32 depth;
	double start, weight;
};

struct graph {
	VEC(struct box) open; /* the frames of the last path, by depth */
	VEC(struct box) boxes;
	double total;
	u32 rows;
};

static void close_boxes(struct graph *graph, size_t kept, double end)
{
	while (graph->open.count > kept) {
		struct box box = graph->open.items[--graph->open.count];

		box.weight = end - box.start;
		if (box.weight * GRAPH_WIDTH < NARROWEST * graph->total)
			continue;
		graph->rows = max_t(u32, graph->rows, box.depth + 1);
		VEC_PUSH(&graph->boxes, box);
	}
}

static void add_path(struct graph *graph, const struct profile_path *path, double start)
{
	for (u32 depth = 1; depth <= path->depth; depth++) {
		const struct profile_frame *frame = path->frames[depth - 1];
		struct box *open = depth < graph->open.count ? &graph->open.items[depth] : NULL;

		if (open && profile_frames_match(&open->frame, frame)) {
			open->frame.is_inlined &= frame->is_inlined;
			continue;
		}
		close_boxes(graph, depth, start);
		VEC_PUSH(&graph->open, (struct box){ *frame, depth, start, 0 });
	}
	close_boxes(graph, path->depth + 1, start);
}

static void lay_out(struct graph *graph, const struct profile *profile)
{
	double start = 0;

	VEC_FOR_EACH(path, &profile->paths)
		graph->total += (double)path->weight;
	if (!profile->paths.count)
		return;
	VEC_PUSH(&graph->open, (struct box){ .frame = { "all", PROFILE_KEY, false } });
	VEC_FOR_EACH(path, &profile->paths) {
		add_path(graph, path, start);
		start += (double)path->weight;
	}
	close_boxes(graph, 0, start);
}

/* The text is printable already. */
static void put_escaped(struct buffer *to, const char *text, size_t size)
{
	for (const char *at = text; at < text + size; at++) {
		if (strchr("<>&\"'", *at))
			buffer_printf(to, "&#%d;", *at);
		else
			buffer_add(to, at, 1);
	}
}

/* The bytes of the first `characters`. */
static size_t prefix_size(const char *name, size_t characters)
{
	size_t size = 0;

	for (; name[size]; size++)
		if ((name[size] & 0xc0) != 0x80 && !characters--)
			break;
	return size;
}

static void put_label(struct buffer *to, const char *name, double width)
{
	int room = (int)((width - 2 * TEXT_PADDING) / CHARACTER_WIDTH);

	if (room > 0 && !name[prefix_size(name, room)]) {
		put_escaped(to, name, strlen(name));
	} else if (room >= 3) {
		put_escaped(to, name, prefix_size(name, room - 1));
		buffer_add_text(to, "&#8230;");
	}
}

/* The kind picks the hue and the name a shade, so that a function looks the same everywhere. */
static void put_colour(struct buffer *to, const struct profile_frame *frame)
{
	u32 hash = 0;

	for (const char *at = frame->name; *at; at++)
		hash = (hash + (u8)*at) * 2654435761U;

	u32 shade = hash >> 27, tint = hash >> 22 & 31;
	if (frame->kind == PROFILE_USER)
		buffer_printf(to, "#%02x%02x%02x", 250, 140 + 2 * shade + tint / 2, 80 + tint);
	else if (frame->kind == PROFILE_KERNEL)
		buffer_printf(to, "#%02x%02x%02x", 120 + shade, 180 + shade, 224 + tint);
	else
		buffer_printf(to, "#%02x%02x%02x", 190 + shade, 194 + shade, 190 + shade);
}

static void put_box(struct buffer *to, const struct graph *graph, const struct box *box, u32 bottom)
{
	double x = MARGIN + box->start / graph->total * GRAPH_WIDTH;
	double width = box->weight / graph->total * GRAPH_WIDTH;
	u32 y = bottom - (box->depth + 1) * ROW_HEIGHT;

	buffer_printf(to, "<g data-start=\"%.0f\" data-weight=\"%.0f\"><title>", box->start,
		      box->weight);
	put_escaped(to, box->frame.name, strlen(box->frame.name));
	buffer_printf(to, " (%.0f, %.2f%%%s)</title>", box->weight,
		      100 * box->weight / graph->total, box->frame.is_inlined ? ", inlined" : "");
	buffer_printf(to, "<rect x=\"%.2f\" y=\"%u\" width=\"%.2f\" height=\"%d\" fill=\"", x, y,
		      width, ROW_HEIGHT - 1);
	put_colour(to, &box->frame);
	buffer_add_text(to, box->frame.is_inlined ? "\" class=\"inlined" : "");
	buffer_printf(to, "\"/><text x=\"%.2f\" y=\"%u\">", x + TEXT_PADDING, y + 12);
	put_label(to, box->frame.name, width);
	buffer_add_text(to, "</text></g>\n");
}

static void put_text(struct buffer *to, const char *attributes, u32 x, u32 y, const char *text)
{
	buffer_printf(to, "<text %s x=\"%u\" y=\"%u\">", attributes, x, y);
	put_escaped(to, text, strlen(text));
	buffer_add_text(to, "</text>\n");
}

static void put_header(struct buffer *to, const struct dump *dump)
{
	const struct dump_trace_info *info = &dump->info;
	AUTO(buffer_release) struct buffer title = {};
	const char *separator = ": ";
	u32 y = HEADER_HEIGHT;
	AUTO(freep)
	char *legend = xasprintf(
		"%s. Orange: user code. Blue: the kernel. Pale: inlined. Grey: other keys.",
		format_utc(info->time_usec).text);

	buffer_add_text(&title, info->name);
	VEC_FOR_EACH(global, &dump->globals)
		if (global->is_selected)
			buffer_printf(&title, "%s%s", MOVE_OUT(separator, ", "), global->name);
	put_text(to, "class=\"heading\"", MARGIN, 24, title.data);
	put_text(to, "class=\"note\"", MARGIN, 44, legend);
	VEC_FOR_EACH(caveat, &dump->caveats) {
		put_text(to, "class=\"caveat\"", MARGIN, y + 3, *caveat);
		y += ROW_HEIGHT;
	}
	put_text(to, "id=\"search\" class=\"button\"", PAGE_WIDTH - MARGIN, 24, "");
	put_text(to, "id=\"reset\" class=\"button\"", PAGE_WIDTH - MARGIN, 44, "");
}

void dump_write_svg(struct dump *dump, struct buffer *to)
{
	AUTO(profile_release) struct profile profile;
	struct graph graph = { .rows = 1 };
	u32 bottom;

	profile_from_dump(dump, &profile);
	lay_out(&graph, &profile);
	bottom = HEADER_HEIGHT + (dump->caveats.count + graph.rows) * ROW_HEIGHT;
	buffer_printf(to,
		      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		      "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%u\">\n"
		      "<style>%s</style>\n"
		      "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n",
		      PAGE_WIDTH, bottom + FOOTER_HEIGHT, flame_style);
	put_header(to, dump);
	buffer_printf(to,
		      "<g id=\"boxes\" data-left=\"%d\" data-width=\"%d\" data-padding=\"%d\" "
		      "data-character=\"%.1f\">\n",
		      MARGIN, GRAPH_WIDTH, TEXT_PADDING, CHARACTER_WIDTH);
	VEC_FOR_EACH(box, &graph.boxes)
		put_box(to, &graph, box, bottom);
	buffer_add_text(to, "</g>\n");
	put_text(to, "id=\"details\"", MARGIN, bottom + 19,
		 graph.boxes.count ? "" : "Nothing has been counted yet.");
	buffer_printf(to, "<script><![CDATA[\n%s]]></script>\n</svg>\n", flame_script);
	VEC_FREE(&graph.open);
	VEC_FREE(&graph.boxes);
}
