/* Loads a recording's plain tables, and checks its rows against them. */
#pragma once

#include "model/timeline.h"

#include <sqlite3.h>

/* How the ids in a file's rows lead to those of the catalog. */
struct file_ids {
    ARRAY(int32_t) metrics;
    int32_t lost_name, lost_process; /* the last of their tables, which stand for lost ones; or NONE */
};

/* Fills an initialised catalog. Returns false if a table is damaged; what could be read of it is kept. */
bool catalog_read(sqlite3 *database, int64_t file_bytes, struct catalog *catalog, struct file_ids *ids);
/* Keeps the decoded rows that are in order from `first_ns` on, could be true and refer only to what exists.
 * Returns their number. */
size_t catalog_keep_valid(const struct catalog *catalog, const struct file_ids *ids, enum stream stream,
                          int64_t first_ns, void *rows, size_t count);
