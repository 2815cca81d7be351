/* Order statistics of small arrays. Each sorts its array, and gives NaN for an empty one. */
#pragma once

#include <stddef.h>

double quantile(double *values, size_t count, double fraction);
double median(double *values, size_t count);
