/* The one CSV reader and writer (RFC 4180). */
#pragma once

#include "base/array.h"
#include "base/error.h"

#include <stdio.h>

enum { CSV_MAX_ROW_BYTES = 1 << 20, CSV_MAX_COLUMNS = 4096 };

struct csv_reader {
    FILE *in;
    const char *path; /* for messages */
    char separator;
    long line; /* where the current row starts */
    long lines_read;
    bool unterminated;    /* the current row ends with the file, and no newline */
    ARRAY(char *) fields; /* of the current row; none at the end of the file */
    ARRAY(char) text;
};

/* Opens a file and recognises a byte order mark, and a comma, semicolon or tab as its separator. */
int csv_open(struct csv_reader *reader, const char *path, struct error *error);
/* Reads the next row that is not blank. White space around unquoted fields is dropped. */
int csv_next(struct csv_reader *reader, struct error *error);
void csv_close(struct csv_reader *reader);

/* Writes one field of text. A leading apostrophe keeps a spreadsheet from running it as a formula,
 * and control codes other than white space become '?'. */
void csv_write_text(FILE *out, const char *text);
