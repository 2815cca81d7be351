/* Builds a recording from rows that come in any order. Each format's reader feeds one. */
#pragma once

#include "base/keys.h"
#include "store/writer.h"

struct importer {
    struct catalog catalog;
    struct writer *writer;
    struct keys processes, holds;
    size_t rows;
};

int importer_open(struct importer *importer, const char *path, const char *title, struct error *error);
/* Writes what is left if `status` is 0, frees the importer, and returns the outcome. */
int importer_finish(struct importer *importer, int status, struct error *error);

/* These find a row of the catalog, or add it. */
int importer_gpu(struct importer *importer, int64_t index, int16_t *gpu, struct error *error);
int importer_process(struct importer *importer, int64_t pid, int32_t *process, struct error *error);

int importer_add_event(struct importer *importer, struct event event, const char *name, struct error *error);
int importer_add_sample(struct importer *importer, const struct sample *sample, struct error *error);
/* Counts a row that is left out, under a mark of this kind. */
void importer_skip(struct importer *importer, const char *kind, const char *reason);
