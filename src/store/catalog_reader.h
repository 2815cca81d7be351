/* Loads a recording's plain tables. */
#pragma once

#include "model/catalog.h"

#include <sqlite3.h>

/* For each metric id in the file, the catalog's id of the same name. */
typedef ARRAY(int32_t) metric_map;

/* Reads what it can, and stops a table at its first bad row. Returns false if any was cut short. */
bool catalog_read(sqlite3 *database, struct catalog *catalog, metric_map *metrics);
