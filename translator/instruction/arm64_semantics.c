// SPDX-License-Identifier: GPL-2.0-or-later
/* What arm64's instructions do to registers and memory, by the groups of its table of encodings. */
#include "translator/instruction/arm64.h"

#define WORD 8
#define ZERO_REGISTER 31

struct decoder {
	u32 word;
	struct semantics *semantics;
	u8 d, n, m; /* the usual fields for registers */
	u8 size;    /* of a general register, by the top bit */
};

static u32 bits(const struct decoder *decoder, u32 low, u32 width)
{
	return field(decoder->word, low, width);
}

static bool is(const struct decoder *decoder, u32 mask, u32 value)
{
	return (decoder->word & mask) == value;
}

/* Where number 31 is not the stack pointer. */
static struct transfer_operand general(u8 number, u8 size)
{
	return number == ZERO_REGISTER ? constant_operand(0) : register_operand(number, size);
}

static struct transfer_operand vector(u8 number, u8 size)
{
	return register_operand(FIRST_VECTOR + number, size);
}

static struct transfer_operand part(struct transfer_operand whole, u32 offset, u32 size)
{
	if (whole.kind == OPERAND_REGISTER) {
		whole.offset = offset;
		whole.size = size;
	}
	return whole;
}

static void add(struct decoder *decoder, enum transfer_op op, struct transfer_operand to,
		struct transfer_operand left, struct transfer_operand right)
{
	semantics_add(decoder->semantics,
		      (struct transfer){ .op = op, .to = to, .left = left, .right = right });
}

static void copy(struct decoder *decoder, struct transfer_operand to, struct transfer_operand from)
{
	add(decoder, TRANSFER_COPY, to, from, (struct transfer_operand){ 0 });
}

static void insert(struct decoder *decoder, struct transfer_operand to,
		   struct transfer_operand from)
{
	semantics_add(decoder->semantics,
		      (struct transfer){ .to = to, .left = from, .keeps_rest = true });
}

static void use(struct decoder *decoder, struct transfer_operand operand)
{
	decoder->semantics->read |=
		operand.kind == OPERAND_REGISTER ? register_bit(operand.number) : 0;
}

/* Something that is not followed: to depends on from. */
static void compute(struct decoder *decoder, struct transfer_operand to,
		    struct transfer_operand from)
{
	use(decoder, from);
	copy(decoder, to, (struct transfer_operand){ 0 });
}

static void move(struct decoder *decoder, bool is_load, bool is_signed,
		 struct transfer_operand held, struct transfer_operand memory)
{
	if (is_load)
		add(decoder, is_signed ? TRANSFER_COPY_SIGNED : TRANSFER_COPY, held, memory,
		    (struct transfer_operand){ 0 });
	else
		copy(decoder, memory, part(held, 0, memory.size));
}

static void describe_pair(struct decoder *decoder)
{
	enum { POST_INDEX = 1, PRE_INDEX = 3 };
	bool is_vector = bits(decoder, 26, 1), is_load = bits(decoder, 22, 1);
	u32 opc = bits(decoder, 30, 2), mode = bits(decoder, 23, 2);
	u8 size = is_vector ? 4 << opc : opc == 2 ? WORD : 4;
	s64 offset = (s64)signed_field(decoder->word, 15, 7) * size;

	for (u32 i = 0; i < 2; i++) {
		u8 number = i ? bits(decoder, 10, 5) : decoder->d;

		move(decoder, is_load, !is_vector && opc == 1,
		     is_vector ? vector(number, size) : general(number, WORD),
		     memory_operand(decoder->n, (mode == POST_INDEX ? 0 : offset) + (s64)i * size,
				    size));
	}
	if (mode == POST_INDEX || mode == PRE_INDEX)
		semantics_advance(decoder->semantics, decoder->n, WORD, offset);
}

static void describe_single(struct decoder *decoder)
{
	enum { POST_INDEX = 1, BY_REGISTER = 2, PRE_INDEX = 3 };
	bool is_vector = bits(decoder, 26, 1), is_scaled = bits(decoder, 24, 1);
	u32 opc = bits(decoder, 22, 2), mode = is_scaled ? 0 : bits(decoder, 10, 2);
	u8 size = is_vector && opc & 2 ? VECTOR_SIZE : 1 << bits(decoder, 30, 2);
	s64 offset = is_scaled ? (s64)bits(decoder, 10, 12) * size :
				 (s64)signed_field(decoder->word, 12, 9);
	struct transfer_operand held =
		is_vector ? vector(decoder->d, size) : general(decoder->d, WORD);
	struct transfer_operand memory =
		memory_operand(decoder->n, mode == POST_INDEX ? 0 : offset, size);
	bool is_indexed = !is_scaled && bits(decoder, 21, 1);

	use(decoder, register_operand(decoder->n, WORD));
	if (is_indexed) {
		use(decoder, general(decoder->m, WORD));
		memory.number = TC_NO_REGISTER;
	}
	if (is_indexed && mode != BY_REGISTER) /* atomic */
		copy(decoder, held, memory);
	else if (is_vector || size != WORD || opc != 2) /* no prefetch */
		move(decoder, is_vector ? opc & 1 : opc, !is_vector && opc & 2, held, memory);
	if (!is_indexed && (mode == POST_INDEX || mode == PRE_INDEX))
		semantics_advance(decoder->semantics, decoder->n, WORD, offset);
}

static void describe_memory(struct decoder *decoder)
{
	bool is_vector = bits(decoder, 26, 1);
	struct transfer_operand held =
		is_vector ? vector(decoder->d, VECTOR_SIZE) : general(decoder->d, WORD);
	bool is_literal = is(decoder, 0x3b000000, 0x18000000);

	decoder->semantics->bases = is_literal ? 0 : 1U << decoder->n;
	if (is(decoder, 0x38000000, 0x28000000)) {
		describe_pair(decoder);
	} else if (is(decoder, 0x38000000, 0x38000000)) {
		describe_single(decoder);
	} else if (is_literal) {
		copy(decoder, held, (struct transfer_operand){ 0 });
	} else { /* exclusive, ordered, or of up to four vectors */
		use(decoder, register_operand(decoder->n, WORD));
		if (!bits(decoder, 22, 1))
			use(decoder, held);
		for (u32 i = 0; is_vector && bits(decoder, 22, 1) && i < 4; i++)
			decoder->semantics->written |=
				register_bit(FIRST_VECTOR + (decoder->d + i) % 32);
		if (is_vector)
			decoder->semantics->written |= (u64)bits(decoder, 23, 1) << decoder->n;
		else if (bits(decoder, 22, 1))
			copy(decoder, held, (struct transfer_operand){ 0 });
		if (!is_vector)
			copy(decoder, general(decoder->m, WORD), (struct transfer_operand){ 0 });
	}
}

/* A run of ones, rotated, and repeated to fill the word. */
static s64 logical_immediate(const struct decoder *decoder)
{
	u32 imms = bits(decoder, 10, 6), marks = bits(decoder, 22, 1) << 6 | (~imms & 0x3f);
	u32 width = 1U << (31 - __builtin_clz(marks | 1));
	u32 rotation = bits(decoder, 16, 6) & (width - 1);
	u64 ones = U64_MAX >> (63 - (imms & (width - 1))), pattern = ones;

	if (rotation)
		pattern = (ones >> rotation | ones << (width - rotation)) & U64_MAX >> (64 - width);
	for (; width < 64; width *= 2)
		pattern |= pattern << width;
	return (s64)pattern;
}

/* Shifts, extensions and insertions are all moves of a bit field. */
static void describe_bit_field(struct decoder *decoder)
{
	enum { SIGNED, INSERT, UNSIGNED };
	u32 kind = bits(decoder, 29, 2), r = bits(decoder, 16, 6), s = bits(decoder, 10, 6);
	u32 all = 8 * decoder->size;
	u32 from = s >= r ? r : 0, to = s >= r ? 0 : all - r, width = s + 1 - from;
	struct transfer_operand result = general(decoder->d, decoder->size);
	struct transfer_operand source = general(decoder->n, decoder->size);
	bool is_sound = r < all && s < all;

	if (is_sound && kind == UNSIGNED && (s + 1 == all || s + 1 == r))
		add(decoder, to ? TRANSFER_SHIFT_LEFT : TRANSFER_SHIFT_RIGHT, result, source,
		    constant_operand(to ?: from));
	else if (!is_sound || from % 8 || to % 8 || width % 8)
		compute(decoder, result, source);
	else if (kind == INSERT)
		insert(decoder, part(result, to / 8, width / 8), part(source, from / 8, width / 8));
	else
		add(decoder, kind == SIGNED ? TRANSFER_COPY_SIGNED : TRANSFER_COPY,
		    part(result, to / 8, decoder->size - to / 8), part(source, from / 8, width / 8),
		    (struct transfer_operand){ 0 });
}

static void describe_immediate(struct decoder *decoder)
{
	enum { AND, OR, XOR, AND_WITH_FLAGS };
	u32 opc = bits(decoder, 29, 2), shift = 16 * bits(decoder, 21, 2);
	u64 half = (u64)bits(decoder, 5, 16) << shift;
	struct transfer_operand result = general(decoder->d, decoder->size);
	struct transfer_operand or_sp = register_operand(decoder->d, decoder->size);
	struct transfer_operand source = general(decoder->n, decoder->size);

	switch (bits(decoder, 23, 3)) {
	case 2: /* add, sub */
		add(decoder, opc & 2 ? TRANSFER_SUBTRACT : TRANSFER_ADD, opc & 1 ? result : or_sp,
		    register_operand(decoder->n, decoder->size),
		    constant_operand(bits(decoder, 10, 12) << 12 * bits(decoder, 22, 1)));
		break;
	case 4:
		if (opc == XOR)
			compute(decoder, or_sp, source);
		else
			add(decoder, opc == OR ? TRANSFER_OR : TRANSFER_AND,
			    opc == AND_WITH_FLAGS ? result : or_sp, source,
			    constant_operand(logical_immediate(decoder)));
		break;
	case 5: /* movn, movz, movk */
		if (opc == 3)
			insert(decoder, part(result, shift / 8, 2),
			       constant_operand(bits(decoder, 5, 16)));
		else
			copy(decoder, result, constant_operand((s64)(opc ? half : ~half)));
		break;
	case 6:
		describe_bit_field(decoder);
		break;
	case 7: /* extr */
		use(decoder, general(decoder->m, WORD));
		compute(decoder, result, source);
		break;
	default: /* adr, adrp */
		copy(decoder, result, (struct transfer_operand){ 0 });
	}
}

static void describe_registers(struct decoder *decoder)
{
	struct transfer_operand result = general(decoder->d, decoder->size);
	struct transfer_operand left = general(decoder->n, decoder->size);
	struct transfer_operand right = general(decoder->m, decoder->size);

	if (is(decoder, 0x5fe0fc00, 0x0a000000)) { /* and, orr, with no shift */
		add(decoder, bits(decoder, 29, 1) ? TRANSFER_OR : TRANSFER_AND, result, left,
		    right);
	} else if (is(decoder, 0xbfe0fc00, 0x8b206000)) { /* add, sub, where 31 is sp */
		add(decoder, bits(decoder, 30, 1) ? TRANSFER_SUBTRACT : TRANSFER_ADD,
		    register_operand(decoder->d, WORD), register_operand(decoder->n, WORD), right);
	} else if (is(decoder, 0x3fe00000, 0x0b200000)) { /* the same, extending */
		use(decoder, right);
		compute(decoder, register_operand(decoder->d, WORD), left);
	} else if (is(decoder, 0x1fe00000, 0x1a400000)) { /* ccmp, ccmn */
		use(decoder, left);
		if (!bits(decoder, 11, 1))
			use(decoder, right);
	} else {
		if (!is(decoder, 0x5fe00000, 0x5ac00000)) /* with one source */
			use(decoder, right);
		if (is(decoder, 0x1f000000, 0x1b000000)) /* with three */
			use(decoder, general(bits(decoder, 10, 5), WORD));
		compute(decoder, result, left);
	}
}

static void describe_float(struct decoder *decoder)
{
	enum { FROM_SIGNED = 2, FROM_UNSIGNED, MOVE_OUT = 6, MOVE_IN };
	static const u8 sizes[] = { 4, WORD, WORD, 2 };
	u32 type = bits(decoder, 22, 2), opcode = bits(decoder, 16, 3), size = sizes[type];
	/* Type 2 is the upper half, in a move. */
	struct transfer_operand result = part(vector(decoder->d, 0), type == 2 ? WORD : 0, size);
	struct transfer_operand source = part(vector(decoder->n, 0), type == 2 ? WORD : 0, size);
	bool converts = !bits(decoder, 24, 1) && (!bits(decoder, 21, 1) || !bits(decoder, 10, 6));

	if (converts && opcode == MOVE_IN && type == 2) {
		insert(decoder, result, general(decoder->n, WORD));
	} else if (converts && opcode == MOVE_IN) {
		copy(decoder, result, general(decoder->n, size));
	} else if (converts && opcode == MOVE_OUT) {
		copy(decoder, general(decoder->d, WORD), source);
	} else if (converts && (opcode == FROM_SIGNED || opcode == FROM_UNSIGNED)) {
		compute(decoder, result, general(decoder->n, WORD));
	} else if (converts) {
		compute(decoder, general(decoder->d, WORD), source);
	} else if (is(decoder, 0xff3ffc00, 0x1e204000)) { /* fmov */
		copy(decoder, result, source);
	} else if (is(decoder, 0x01001c00, 0x00001000)) { /* of a constant */
		copy(decoder, result, (struct transfer_operand){ 0 });
	} else if (is(decoder, 0x01003c00, 0x00002000) || is(decoder, 0x01000c00, 0x00000400)) {
		use(decoder, source); /* comparisons, of which one is with zero */
		if (!is(decoder, 0x00000c08, 0x00000008))
			use(decoder, vector(decoder->m, size));
	} else {
		if (bits(decoder, 24, 1) || bits(decoder, 11, 1))
			use(decoder, vector(decoder->m, size));
		if (bits(decoder, 24, 1))
			use(decoder, vector(bits(decoder, 10, 5), size));
		compute(decoder, result, source);
	}
}

/* dup, ins, smov and umov. The lowest bit set in m gives an element's size. */
static void describe_element_move(struct decoder *decoder)
{
	enum { DUP_ELEMENT, DUP_GENERAL, INSERT_GENERAL = 3 };
	u32 log = __builtin_ctz(decoder->m | 8), size = 1U << log, kind = bits(decoder, 11, 4);
	u32 offset = decoder->m >> (log + 1) << log;
	struct transfer_operand to = part(vector(decoder->d, 0), offset, size);
	struct transfer_operand from = part(vector(decoder->n, 0), offset, size);

	if (bits(decoder, 29, 1))
		insert(decoder, to, part(from, kind >> log << log, size));
	else if (kind == DUP_ELEMENT && bits(decoder, 28, 1))
		copy(decoder, vector(decoder->d, size), from);
	else if (kind == DUP_ELEMENT || kind == DUP_GENERAL)
		compute(decoder, vector(decoder->d, VECTOR_SIZE),
			kind ? general(decoder->n, WORD) : from);
	else if (kind == INSERT_GENERAL)
		insert(decoder, to, general(decoder->n, size));
	else
		add(decoder, kind & 2 ? TRANSFER_COPY : TRANSFER_COPY_SIGNED,
		    general(decoder->d, WORD), from, (struct transfer_operand){ 0 });
}

static void describe_simd(struct decoder *decoder)
{
	u8 size = bits(decoder, 30, 1) ? VECTOR_SIZE : WORD;
	struct transfer_operand result = vector(decoder->d, size),
				source = vector(decoder->n, size);

	if (is(decoder, 0x5e000000, 0x1e000000)) {
		describe_float(decoder);
	} else if (is(decoder, 0x8fe08400, 0x0e000400)) {
		describe_element_move(decoder);
	} else if (is(decoder, 0xbfe0fc00, 0x0ea01c00) && decoder->n == decoder->m) { /* mov */
		copy(decoder, result, source);
	} else if (is(decoder, 0x9ff80400, 0x0f000400)) { /* of a constant */
		copy(decoder, result, (struct transfer_operand){ 0 });
	} else {
		if (is(decoder, 0x8f200400, 0x0e200400)) /* with two sources */
			use(decoder, vector(decoder->m, size));
		compute(decoder, result, source);
	}
}

static void describe_branch(struct decoder *decoder)
{
	if (is(decoder, 0x7c000000, 0x34000000) || is(decoder, 0xfff00000, 0xd5100000))
		use(decoder, general(decoder->d, WORD)); /* cbz, tbz, msr */
	else if (is(decoder, 0xfe000000, 0xd6000000))	 /* br, blr, ret */
		use(decoder, general(decoder->n, WORD));
	else if (is(decoder, 0xfff00000, 0xd5300000)) /* mrs */
		copy(decoder, general(decoder->d, WORD), (struct transfer_operand){ 0 });
	else if (is(decoder, 0xff000000, 0xd4000000)) /* svc */
		copy(decoder, general(0, WORD), (struct transfer_operand){ 0 });
}

void arm64_describe_semantics(u32 word, struct semantics *semantics)
{
	struct decoder decoder = { .word = word, .semantics = semantics };

	decoder.d = bits(&decoder, 0, 5);
	decoder.n = bits(&decoder, 5, 5);
	decoder.m = bits(&decoder, 16, 5);
	decoder.size = bits(&decoder, 31, 1) ? WORD : 4;

	if (is(&decoder, 0x1c000000, 0x10000000))
		describe_immediate(&decoder);
	else if (is(&decoder, 0x1c000000, 0x14000000))
		describe_branch(&decoder);
	else if (is(&decoder, 0x0a000000, 0x08000000))
		describe_memory(&decoder);
	else if (is(&decoder, 0x0e000000, 0x0a000000))
		describe_registers(&decoder);
	else if (is(&decoder, 0x0e000000, 0x0e000000))
		describe_simd(&decoder);
	else /* SVE and SME */
		semantics->written =
			register_bit(decoder.d) | register_bit(FIRST_VECTOR + decoder.d);
}
