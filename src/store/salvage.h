/* Finds chunks in the raw pages of a damaged recording. SQLite reaches a row only through the pages above it,
 * which are written later than it, and so are the first to go when a file is cut. */
#pragma once

#include "store/chunk.h"

#include <sqlite3.h>

/* A row of the table `chunks`, but for its data. */
struct chunk_row {
    int64_t id, stream, row_count, first_ns, last_ns, data_bytes;
    int64_t cell; /* where it lies in the file, if it was salvaged; otherwise 0 */
};

/* Returns false to end the search. */
typedef bool chunk_row_visitor(void *context, const struct chunk_row *row);

/* May give a row more than once, and rows that were deleted. */
void salvage_search(sqlite3 *database, int64_t file_bytes, chunk_row_visitor *visit, void *context);
/* False if some of the data is gone. */
bool salvage_read(sqlite3 *database, int64_t cell, byte_array *data);
