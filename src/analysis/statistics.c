#include "analysis/statistics.h"

#include "base/array.h"

#include <math.h>

static int compare_values(const void *a, const void *b)
{
    return COMPARE(*(const double *)a, *(const double *)b);
}

double quantile(double *values, size_t count, double fraction)
{
    if (!count)
        return NAN;
    qsort(values, count, sizeof *values, compare_values);
    double rank = fraction * (double)(count - 1);
    double below = values[(size_t)floor(rank)], above = values[(size_t)ceil(rank)];
    return below + (above - below) * (rank - floor(rank));
}

double median(double *values, size_t count)
{
    return quantile(values, count, 0.5);
}
