/* Finds a libcupti for this process. */
#pragma once

#include "guest/linux/cuda/cupti_abi.h"

#include <stdbool.h>

/* Returns true to end the search. */
typedef bool locate_visitor(const struct cupti *cupti, const char *path);

/* Offers each library in order of preference: the one already loaded, the user's choice, one that came
 * with the program's CUDA runtime, the recorder's finds and the loader's. None is newer than the driver. */
void locate_cupti(int driver_version, locate_visitor *visit);
