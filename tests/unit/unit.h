/* cmocka with the headers that it needs first, and seeded random numbers. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <math.h>

/* base/error.h has a `fail` of its own. */
#undef fail

#define TEST(name) static void name(void **state __attribute__((unused)))
#define assert_near(value, expected, tolerance)                                                              \
    assert_true(fabs((double)(value) - (double)(expected)) <= (tolerance))

/* From 0 to limit - 1. */
static inline int64_t random_below(uint64_t *seed, int64_t limit)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (int64_t)((*seed >> 16) % (uint64_t)limit);
}
