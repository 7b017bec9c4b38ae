// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Folded stacks as a flame graph: one SVG file that refers to nothing outside itself. It is whole
 * without its script, which adds zooming and searching.
 */
#include "base/cleanup.h"
#include "base/realtime.h"
#include "lib/dump/svg_script.h"
#include "lib/dump/formats.h"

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
	const char *name;
	size_t name_size;
	enum frame_kind kind;
	u32 depth;
	double start, weight;
};

struct graph {
	VEC(struct box) open; /* the frames of the last stack, by depth */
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

static void add_stack(struct graph *graph, const struct folded_stack *stack, double start)
{
	const char *name = stack->frames;
	u32 depth = 1;

	for (const char *kind = stack->kinds; *kind; kind++, depth++) {
		size_t size = strcspn(name, ";");
		const struct box *open =
			depth < graph->open.count ? &graph->open.items[depth] : NULL;

		if (!open || open->name_size != size || memcmp(open->name, name, size) != 0) {
			close_boxes(graph, depth, start);
			VEC_PUSH(&graph->open, (struct box){ name, size, *kind, depth, start, 0 });
		}
		name += size + 1;
	}
	close_boxes(graph, depth, start);
}

static void lay_out(struct graph *graph, const struct folded *folded)
{
	double start = 0;

	VEC_FOR_EACH(stack, &folded->stacks)
		graph->total += (double)stack->weight;
	if (!folded->stacks.count)
		return;
	VEC_PUSH(&graph->open, (struct box){ "all", strlen("all"), FRAME_KEY, 0, 0, 0 });
	VEC_FOR_EACH(stack, &folded->stacks) {
		add_stack(graph, stack, start);
		start += (double)stack->weight;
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
static size_t prefix_size(const struct box *box, size_t characters)
{
	size_t size = 0;

	for (; size < box->name_size; size++)
		if ((box->name[size] & 0xc0) != 0x80 && !characters--)
			break;
	return size;
}

static void put_label(struct buffer *to, const struct box *box, double width)
{
	int room = (int)((width - 2 * TEXT_PADDING) / CHARACTER_WIDTH);

	if (room > 0 && prefix_size(box, room) == box->name_size) {
		put_escaped(to, box->name, box->name_size);
	} else if (room >= 3) {
		put_escaped(to, box->name, prefix_size(box, room - 1));
		buffer_add_text(to, "&#8230;");
	}
}

/* The kind picks the hue, and the name a shade of it, so that a function looks the same everywhere.
 */
static void put_colour(struct buffer *to, const struct box *box)
{
	u32 hash = 0;

	for (size_t i = 0; i < box->name_size; i++)
		hash = (hash + (u8)box->name[i]) * 2654435761U;

	u32 shade = hash >> 27, tint = hash >> 22 & 31;
	if (box->kind == FRAME_USER)
		buffer_printf(to, "#%02x%02x%02x", 250, 140 + 2 * shade + tint / 2, 80 + tint);
	else if (box->kind == FRAME_KERNEL)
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
	put_escaped(to, box->name, box->name_size);
	buffer_printf(to, " (%.0f, %.2f%%)</title>", box->weight, 100 * box->weight / graph->total);
	buffer_printf(to, "<rect x=\"%.2f\" y=\"%u\" width=\"%.2f\" height=\"%d\" fill=\"", x, y,
		      width, ROW_HEIGHT - 1);
	put_colour(to, box);
	buffer_printf(to, "\"/><text x=\"%.2f\" y=\"%u\">", x + TEXT_PADDING, y + 12);
	put_label(to, box, width);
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
	char *legend = xasprintf("%s. Orange: user code. Blue: the kernel. Grey: other keys.",
				 format_utc(info->time_usec).text);

	buffer_add_text(&title, info->name);
	VEC_FOR_EACH(global, &dump->globals)
		if (global->is_selected)
			buffer_printf(&title, "%s%s", MOVE_OUT(separator, ", "), global->name);
	put_text(to, "class=\"heading\"", MARGIN, 24, title.data);
	put_text(to, "class=\"note\"", MARGIN, 44, legend);
	VEC_FOR_EACH(caveat, &info->caveats) {
		put_text(to, "class=\"caveat\"", MARGIN, y + 3, *caveat);
		y += ROW_HEIGHT;
	}
	put_text(to, "id=\"search\" class=\"button\"", PAGE_WIDTH - MARGIN, 24, "");
	put_text(to, "id=\"reset\" class=\"button\"", PAGE_WIDTH - MARGIN, 44, "");
}

void folded_write_svg(const struct folded *folded, const struct dump *dump, struct buffer *to)
{
	struct graph graph = { .rows = 1 };
	u32 bottom;

	lay_out(&graph, folded);
	bottom = HEADER_HEIGHT + (dump->info.caveats.count + graph.rows) * ROW_HEIGHT;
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
