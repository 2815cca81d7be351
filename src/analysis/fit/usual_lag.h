/* A job that was already running shows no step from idle, and its ripple gives little but the sensor's gain
 * times the kernels' differences. A free fit then drifts to a quicker sensor and kernels that are more alike,
 * since the model's own errors shrink with them. */
#pragma once

#include "analysis/fit/refinement.h"

/* A fit with another lag, which the readings do not rule out. */
struct other_lag {
    double doubt; /* from 0, for none, to 1 */
    double powers_w[MAX_UNKNOWNS];
};

/* Takes a solution on all the excerpts. If its lag has strayed from the usual one, though no step spoke
 * against that, the usual one is fitted too; and is kept unless the readings rule it out. False when memory
 * runs out. */
bool usual_lag_weigh(struct fitting *fitting, struct beat *beat, const struct fit *smooth,
                     const struct selection *sample, struct other_lag *other);
