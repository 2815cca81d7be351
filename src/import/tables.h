/* Reads a folder of the plain tables that docs/tables.md describes. */
#pragma once

#include "import/importer.h"

int tables_import(struct importer *importer, const char *folder, struct error *error);
