/* Sums of figures of which some may be unknown. */
#pragma once

#include <math.h>

/* Adds what is known. The sum is NaN only if nothing is. */
static inline void add_known(double *sum, double value)
{
    if (!isnan(value))
        *sum = (isnan(*sum) ? 0 : *sum) + value;
}
