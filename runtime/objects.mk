# SPDX-License-Identifier: GPL-2.0-or-later
#
# The language runtime's share of the module.

runtime-objects := \
	runtime/aggregate.o runtime/array.o runtime/builtins/decimal.o runtime/builtins/float.o \
	runtime/builtins/info.o runtime/builtins/messages.o runtime/builtins/numbers.o \
	runtime/builtins/quote.o runtime/builtins/strings.o runtime/each.o runtime/format.o \
	runtime/hash.o runtime/histogram.o runtime/image.o runtime/lock.o runtime/lower/emit.o \
	runtime/lower/flow.o runtime/lower/frame.o runtime/lower/globals.o runtime/lower/insns.o \
	runtime/lower/lower.o runtime/lower/operands.o runtime/lower/shortcuts.o \
	runtime/match.o runtime/output.o \
	runtime/plan.o runtime/pool.o runtime/program.o runtime/run.o runtime/text.o \
	runtime/dump.o runtime/twins.o runtime/verify.o
