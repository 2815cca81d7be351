/* What a fit is given, and what it gives. */
#pragma once

#include "analysis/fit/solver.h"

struct fit_problem {
    const struct parts *parts;
    const struct columns *columns;
    struct readings *readings;
    double idle_w;   /* NaN if the card was never seen idle */
    double spread_w; /* how far kernels' powers differ, before the readings are seen */
    bool throttled;  /* a limit held the clock down at some time */
    bool seeks_beat;
    bool warms; /* its temperature was seen to change */
};

struct fit {
    bool valid;
    struct sensor sensor;
    size_t count; /* of the columns */
    double powers_w[MAX_UNKNOWNS];
    struct covariances covariances;
    bool beat_is_unsure; /* another frequency does about as well, with much the same powers */
    double seen_s;       /* the time that the readings stand for */
    double residual_w, smooth_residual_w; /* the mean miss of a reading; and that without the beat */
};
