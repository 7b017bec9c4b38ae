/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The files that were opened for a trace's translator. Later translations and sites need them. */
#pragma once

#include "daemon/host/watches.h"

struct trace;

struct script_file {
	const char *name;	     /* as the translator asked for it */
	const char *path;	     /* absolute */
	int fd;			     /* or -1, if it is to be opened again by its path */
	struct file_version version; /* of one with probes in it; zero until it is known */
};

typedef VEC(struct script_file *) script_file_list;

struct script_file *script_file_find(const script_file_list *files, const char *name);
/* A script or a file of macros, rather than something that is probed. */
bool script_file_is_source(const struct script_file *file);
/* What is read has no descriptor. */
void wire_script_file(struct wire *wire, struct script_file **entry);

/* Takes over the descriptor. */
void trace_keep_file(struct trace *trace, const char *name, int fd);
