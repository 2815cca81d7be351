/* Writes any timeline as a recording. */
#pragma once

#include "model/timeline.h"

int timeline_save(struct timeline *timeline, const char *path, bool overwrite, struct error *error);
