/* A CSV file read as rows of named columns, with errors that name the file, the line and the cell. */
#pragma once

#include "base/csv.h"

#include <stdint.h>

enum { SHEET_MAX_COLUMNS = 24 };

struct sheet {
    struct csv_reader csv;
    const char *const *names; /* ends with NULL */
    int positions[SHEET_MAX_COLUMNS];
    size_t header_width;
};

/* Finds the header, under any title lines, by the first `required` names; the others may be absent.
 * An empty file is a sheet with no rows. */
int sheet_open(struct sheet *sheet, const char *path, const char *const *names, int required,
               struct error *error);
/* Sets `found` to false at the end of the file. Repeats of the header are passed over. */
int sheet_next(struct sheet *sheet, bool *found, struct error *error);
void sheet_close(struct sheet *sheet);

/* The cell under a name, by its place in `names`. An absent cell is empty. */
char *sheet_text(const struct sheet *sheet, int column);
int sheet_integer(const struct sheet *sheet, int column, int64_t max, int64_t *value, struct error *error);
/* As sheet_integer, but an empty cell is 0. */
int sheet_optional_integer(const struct sheet *sheet, int column, int64_t max, int64_t *value,
                           struct error *error);
/* An empty cell, or a word for a missing value such as [N/A], is NaN. */
int sheet_number(const struct sheet *sheet, int column, double *value, struct error *error);
/* Finds the cell among words, in any letter case. */
int sheet_choice(const struct sheet *sheet, int column, const char *const *words, int count, uint8_t *choice,
                 struct error *error);
int sheet_reject(const struct sheet *sheet, int column, const char *expected, struct error *error);
