// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/bundle/bundle.h"

#include "base/cleanup.h"
#include "base/wire.h"

#define BUNDLE_MAGIC 0x4c444e42 /* "BNDL" */
#define BUNDLE_VERSION 1

DEFINE_CLEANUP(struct bundle *, bundle_free)

void bundle_free(struct bundle *bundle)
{
	if (!bundle)
		return;
	arena_release(&bundle->arena);
	free(bundle);
}

static void wire_limits(struct wire *wire, struct tc_limits *limits)
{
	wire_u64(wire, &limits->memory_max);
	wire_u32(wire, &limits->max_action);
	wire_u32(wire, &limits->max_action_interruptible);
	wire_u32(wire, &limits->max_string_length);
	wire_u32(wire, &limits->max_map_entries);
	wire_u32(wire, &limits->max_nesting);
	wire_u32(wire, &limits->max_backtrace);
	wire_u32(wire, &limits->max_errors);
	wire_u32(wire, &limits->max_skipped);
}

static void wire_target(struct wire *wire, struct bundle_target *target)
{
	wire_below(wire, &target->kind, TARGET_FILE + 1);
	wire_text(wire, &target->name);
	wire_text(wire, &target->build_id);
}

static void wire_site(struct wire *wire, struct bundle_site *site)
{
	wire_below(wire, &site->kind, TC_SITE_KIND_COUNT);
	wire_u32(wire, &site->handler);
	wire_u32(wire, &site->entry_handler);
	wire_u32(wire, &site->target);
	wire_text(wire, &site->symbol);
	wire_u32(wire, &site->symbol_rank);
	wire_u32(wire, &site->address);
	wire_u32(wire, &site->pid);
	wire_u32(wire, &site->count);
	wire_u64(wire, &site->file_offset);
	wire_u64(wire, &site->semaphore_offset);
	wire_u64(wire, &site->period_ns);
	wire_u64(wire, &site->jitter_ns);
	for (int i = 0; i < TC_SITE_TEXT_COUNT; i++)
		wire_text(wire, &site->texts[i]);
}

static void wire_position(struct wire *wire, struct bundle_position *position)
{
	wire_text(wire, &position->file);
	wire_u32(wire, &position->line);
	wire_u32(wire, &position->column);
	wire_text(wire, &position->source_line);
}

static bool wire_version(struct wire *wire)
{
	return wire_constant(wire, BUNDLE_MAGIC) && wire_constant(wire, BUNDLE_VERSION);
}

/* Only a timed bundle goes on after the fields of the first release. */
static void wire_timing(struct wire *wire, struct bundle *bundle)
{
	if (!wire->to)
		bundle->is_timed = wire->left;
	if (!bundle->is_timed)
		return;
	wire_bool(wire, &bundle->times_in_ns);
	wire_bool(wire, &bundle->times_to_stderr);
	VEC_FOR_EACH(site, &bundle->sites) {
		wire_optional_text(wire, &site->position);
		wire_optional_text(wire, &site->derivation);
	}
}

static void wire_bundle(struct wire *wire, struct bundle *bundle)
{
	wire_bytes(wire, &bundle->image, &bundle->image_size);
	wire_limits(wire, &bundle->limits);
	wire_u32(wire, &bundle->needs);
	wire_bool(wire, &bundle->prints_lines);
	WIRE_VEC(wire, &bundle->targets, wire_target);
	WIRE_VEC(wire, &bundle->sites, wire_site);
	WIRE_VEC(wire, &bundle->positions, wire_position);
	WIRE_VEC(wire, &bundle->module_patterns, wire_text);
	wire_timing(wire, bundle);
}

void bundle_serialize(const struct bundle *bundle, struct buffer *to)
{
	struct wire wire = wire_writer(to);

	wire_version(&wire);
	wire_bundle(&wire, (struct bundle *)bundle);
}

/* A site that has an address needs a target of its own world. */
static bool target_suits(const struct bundle *bundle, const struct bundle_site *site)
{
	bool in_user = site->kind == TC_SITE_USER_ADDRESS || site->kind == TC_SITE_USER_RETURN;
	bool in_kernel = site->kind == TC_SITE_KERNEL_ENTRY ||
			 site->kind == TC_SITE_KERNEL_ADDRESS ||
			 site->kind == TC_SITE_KERNEL_RETURN;

	if (site->target == BUNDLE_NO_TARGET)
		return !in_user && !in_kernel;
	if (site->target >= bundle->targets.count)
		return false;
	return bundle->targets.items[site->target].kind == TARGET_FILE ? !in_kernel : !in_user;
}

int bundle_parse(const void *data, size_t size, struct bundle **ret, struct error *error)
{
	AUTO(bundle_freep) struct bundle *bundle = NEW(struct bundle);
	struct wire wire = wire_reader(&bundle->arena, data, size);

	if (!wire_version(&wire))
		return error_set(error, -EPROTO, "not a bundle of version %d", BUNDLE_VERSION);
	wire_bundle(&wire, bundle);
	if (!wire_finish(&wire))
		return error_set(error, -EBADMSG, "the bundle is damaged near byte %zu",
				 size - wire.left);

	for (size_t i = 0; i < bundle->sites.count; i++)
		if (!target_suits(bundle, &bundle->sites.items[i]))
			return error_set(error, -EBADMSG,
					 "site %zu of the bundle has no suitable target", i);

	*ret = MOVE(bundle);
	return 0;
}
