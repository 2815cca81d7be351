/* Quantities as people read them. Each function returns its text by value; unknown (NaN) is "-". */
#pragma once

struct phrase {
    char text[48];
};

enum unit {
    UNIT_NONE,
    UNIT_COUNT,
    UNIT_ID,
    UNIT_SECOND,
    UNIT_JOULE,
    UNIT_WATT,
    UNIT_BYTE,
    UNIT_BYTE_PER_SECOND,
    UNIT_PERCENT,
    UNIT_CELSIUS,
    UNIT_MEGAHERTZ,
};

/* A value with a fitting multiple of its unit, such as "1.25 ms" or "3.20 GiB". */
struct phrase say(double value, enum unit unit);
/* The unscaled unit: "W", "MHz". Empty for counts. */
const char *unit_symbol(enum unit unit);
