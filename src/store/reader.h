/* A recording as a timeline. It may still be growing: the reader sees it as it was when opened.
 * What is damaged is left out, and leaves a "damaged" mark in the catalog. */
#pragma once

#include "model/timeline.h"

int reader_open(const char *path, struct timeline **timeline, struct error *error);
