/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What all fuzz targets share. docs/testing.md says how to run them and how to add one. */
#pragma once

#include "base/buffer.h"
#include "base/cleanup.h"
#include "runtime/platform.h"
#include "translator/files/opener.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size);

/* A property of the code under test. libFuzzer keeps the input that breaks it. */
#define require(condition, ...)                                      \
	do {                                                         \
		if (!(condition))                                    \
			property_failed(#condition, "" __VA_ARGS__); \
	} while (0)

_Noreturn void property_failed(const char *condition, const char *detail, ...);

/* Takes size bytes off the input's front; where it runs out, they are zero. */
void take_bytes(const u8 **data, size_t *left, void *ret, size_t size);

/* Reads a text to its end, so that the sanitizer sees whether it has one. */
void touch_text(const char *text);

/* A descriptor of a file with these contents. */
int file_holding(const void *data, size_t size);

/* Finds no file at all, so that no input can make a target read the machine's. */
extern const struct opener empty_opener;
