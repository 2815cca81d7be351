/* The one writer of Prometheus's text format. A family's heading is written with its first sample, so a
 * family of which nothing is known is absent. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

struct exposition {
    FILE *out;
    char name[96], help[256];
    const char *type;
    bool headed;
};

/* A list ends with a label that has no name. One without a value is left out. */
struct label {
    const char *name, *value;
};

#define LABELS(...) ((const struct label[]){__VA_ARGS__, {NULL, NULL}})

/* `type` is "counter" or "gauge", and `help` is our own text. */
void exposition_family(struct exposition *page, const char *name, const char *type, const char *help);
/* Writes nothing for NaN. `labels` may be NULL. */
void exposition_sample(struct exposition *page, const struct label *labels, double value);
