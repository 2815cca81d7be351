/* The power readings that fall in a work log's blocks, at the times when they were really taken. */
#pragma once

#include "analysis/sensor/work_log.h"

/* Stamps are late for several reasons, and for some of them the reading was taken late too. */
enum { LATENESS_CLASSES = 6 };

struct power_reading {
    int64_t stamp_ns; /* shifted as the log's times are */
    double time_s;    /* from the start of its excerpt */
    double power_w;
    double residual_w; /* what the latest fit left of it */
    float warmth_w;    /* the mean power of the last moments, beyond the least such mean */
    uint8_t lateness;  /* 0 if its stamp is punctual, and one more for each doubling of how late it is */
    bool spoiled;      /* by untraced work */
};

enum { PHASE_PIECES = 4, PHASE_KNOTS };

/* Where the sensor's beat stands in one block. */
struct beat_phase {
    bool locked;
    double knots[PHASE_KNOTS]; /* in looks, from the start of the block to its end; it is straight between
                                  them */
    double delay_s;            /* beyond the sensor's: the clocks of the trace and the driver drift apart */
};

/* One block of the log, with its readings. */
struct excerpt {
    const struct work_block *blocks[3]; /* the one before or NULL, its own, and the one after or NULL */
    struct power_reading *readings;
    size_t count;
    double busy_s;
    struct beat_phase beat;
};

struct readings {
    ARRAY(struct power_reading) rows;
    ARRAY(struct excerpt) excerpts;
    double cadence_s;
};

/* Takes the readings in order, once the log is complete. These return false when memory runs out. */
bool readings_add(struct readings *readings, const struct work_log *log, int64_t stamp_ns, double power_w,
                  bool spoiled);
/* Evens out their stamps, and makes excerpts of those that can tell of the work. */
bool readings_finish(struct readings *readings, const struct work_log *log);
void readings_free(struct readings *readings);
