/* A power sensor, and what it would read of some work. It looks at the board's power on a steady beat, keeps
 * a recursive average of the looks, and a reading is that average a little earlier. A sensor whose beat is
 * not known is taken to look all the time. */
#pragma once

#include "analysis/sensor/readings.h"
#include "stats/quad.h"

struct sensor {
    bool has_beat;
    double hz;      /* looks a second; without a beat, only how finely time is cut */
    double shift_s; /* of all looks, beyond each excerpt's phase */
    /* A look is a Gaussian of this deviation, and a share of it is smeared over an exponential tail. */
    double aperture_s, tail_share, tail_s;
    double lag_s; /* the average's time constant */
    double delay_s;
    double window_s; /* a reading is the mean over this long, centred on the delay */
};

/* `width` values for each look around an excerpt. A zeroed one is empty, and one may be used again. */
struct looks {
    ARRAY(float) values;
    size_t count, width;
    double first; /* the position of the first */
};

/* A sensor's looks at the whole power, and what each of three small changes of its looks would add to them.
 */
enum { LOOK_CHANGES = 3, POWER_WIDTH = 1 + LOOK_CHANGES };

/* What is wanted of the looks at an excerpt. Either of the two results may be NULL. */
struct look_request {
    double lead_s;          /* how long before the first reading they begin */
    struct looks *shares;   /* of each look that each column fills */
    const int32_t *columns; /* by part */
    size_t width;
    size_t edged; /* so many columns after the first also get what the first two changes add, in pairs that
                     end the width */
    struct looks *powers;                       /* POWER_WIDTH wide */
    const float *powers_w;                      /* by part */
    const struct sensor *changed[LOOK_CHANGES]; /* in the shift and the shape of a look; or NULL */
};

/* The piece of an excerpt's phase that a time lies in, or beyond; and how far along it. */
static inline int phase_piece(double time_s, double *along)
{
    double place = time_s * (PHASE_PIECES / WORK_BLOCK_S);
    int piece = MIN(MAX((int)place, 0), PHASE_PIECES - 1);
    *along = place - piece;
    return piece;
}

/* A time as a count of looks: they fall on the whole numbers. */
static inline double sensor_position(const struct sensor *sensor, const struct excerpt *excerpt,
                                     double time_s)
{
    double along, position = sensor->hz * (time_s - WORK_BLOCK_S / 2 - sensor->shift_s);
    const double *knots = excerpt->beat.knots + phase_piece(time_s, &along);
    return sensor->has_beat ? position + knots[0] + along * (knots[1] - knots[0]) : position;
}

/* The share of a look's difference by which the average moves. */
double sensor_gain(const struct sensor *sensor);
/* The lag of the nearest gain that is a power of two. */
double sensor_round_lag_s(const struct sensor *sensor);
/* How far back a reading remembers. */
double sensor_memory_s(const struct sensor *sensor);

/* These return false when memory runs out. */
bool looks_take(const struct sensor *sensor, const struct excerpt *excerpt,
                const struct look_request *request);
/* The average after each look. The two may be the same. */
bool looks_average(struct looks *averages, const struct looks *looks, const struct sensor *sensor);
/* Gives the averages' `width` values for each reading, in rows that begin `stride` values apart. */
void looks_read(const struct looks *averages, const struct sensor *sensor, const struct excerpt *excerpt,
                float *rows, size_t stride);
void looks_free(struct looks *looks);
