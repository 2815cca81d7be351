/* The fit's design matrix: for each reading, what a watt of each column adds to it, and what it would gain
 * from each doubt about the sensor and the clock. */
#pragma once

#include "analysis/fit/columns.h"
#include "analysis/sensor/sensor.h"
#include "os/thread_pool.h"

/* An unknown that costs no energy: a change of one of the sensor's constants, or power that goes with the
 * clock or the chip's warmth. */
struct term {
    enum { TERM_OF_EDGES, TERM_OF_LOOKS, TERM_OF_READING, TERM_OF_WARMTH, TERM_OF_CLOCK } kind;
    size_t constant;         /* its offset in struct sensor */
    double step;             /* the change that a value of 1 stands for */
    double expected, spread; /* of its value, before the readings speak */
    double least, most;      /* of the constant; equal where the term never changes the sensor */
    double farthest;         /* that its value is followed at once */
};

/* Of a sensor with a beat, after those of the edges. */
enum { SHIFT_TERM, DELAY_TERM, LAG_TERM };
/* The doubt about a lag that is free, as a share of it. */
#define FREE_LAG 0.5
enum { LAG_STEPS = 100 }; /* of its term, in the whole lag */

/* The rows of one excerpt. */
struct design_piece {
    size_t first, end;
    bool through_beat;
    double stretch;
};

struct design_scratch {
    struct looks shares, powers, averages;
    ARRAY(quad) plain, changed;
};

/* A zeroed one is ready for its first fields. */
struct design {
    const struct parts *parts;
    const struct columns *columns;
    double cadence_s, spread_w;
    bool throttled, warms;
    bool rounds_gain;            /* the gain is expected at the nearest power of two; otherwise it is free */
    struct thread_pool *threads; /* may be NULL */
    /* The rest is set by design_build. */
    struct term terms[MAX_UNKNOWNS];
    size_t edge_terms, term_count, count, width; /* a row has the columns, and then the terms */
    bool has_beat;
    double prior_cost; /* of the sensor's constants, as a negative log-likelihood */
    double stretch;    /* the sum of the logarithms of what each row's residual has been scaled by */
    struct design_piece pieces[WORK_LOG_MAX_BLOCKS];
    size_t piece_count;
    ARRAY(float) rows;
    ARRAY(double) readings_w;
    ARRAY(uint8_t) lateness;
    ARRAY(int32_t) part_columns;
    ARRAY(float) part_powers_w, usual_s;
    struct design_scratch scratch[POOL_THREADS];
};

/* Gives each part its column's power above idle. These return false when memory runs out. */
bool design_set_powers(struct design *design, const double *powers_w);
/* The terms are made of those powers. Each reading still holds a part of the one before, and of its noise;
 * the rows are what is left without that, and so independent. */
bool design_build(struct design *design, const struct sensor *sensor, struct excerpt *const *excerpts,
                  size_t count);
/* Gives each reading its residual, from those of the rows. */
void design_leave_residuals(const struct design *design, const struct sensor *sensor,
                            struct excerpt *const *excerpts, size_t count, const double *residuals_w);
/* What the card's warmth adds in a solution, as a share of the work's power above idle. */
double design_leak(const struct design *design, const double *values);
/* Changes the sensor by its terms' values. */
void design_apply_terms(const struct design *design, const double *values, struct sensor *sensor);
void design_free(struct design *design);
