/* Reads the plain tables that docs/tables.md describes. */
#pragma once

#include "import/importer.h"

int tables_import(struct importer *importer, const char *folder, struct error *error);

/* Whether a file has the header of one of the tables of readings or activities, whatever its name. */
bool table_recognise(const char *path, const char *name);
/* Reads such a file alone. `name` stands for it in messages. */
int table_import(struct importer *importer, const char *path, const char *name, struct error *error);
