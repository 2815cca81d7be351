/* The files named on a command line, as one timeline. */
#pragma once

#include "model/timeline.h"

int sources_open(int count, char **paths, struct timeline **timeline, struct error *error);
