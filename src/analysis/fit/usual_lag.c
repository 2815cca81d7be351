#include "analysis/fit/usual_lag.h"

#include "analysis/fit/play_off.h"
#include "analysis/sensor/response_search.h"

#include <math.h>
#include <string.h>

enum { ROUNDS = 3 };
/* Half the way from one round gain to the next. */
static const double same_lag = M_SQRT2;

static bool is_near(double a_s, double b_s)
{
    return fmax(a_s / b_s, b_s / a_s) < same_lag;
}

bool usual_lag_weigh(struct fitting *fitting, struct beat *beat, const struct fit *smooth,
                     const struct selection *sample, struct other_lag *other)
{
    struct selection all = fitting_select_all(fitting);
    struct beat usual = *beat;
    usual.sensor.lag_s = sensor_without_beat(fitting->design.cadence_s).lag_s;
    other->doubt = 0;
    if (!fitting->solved || smooth->sensor.lag_s != usual.sensor.lag_s ||
        is_near(beat->sensor.lag_s, usual.sensor.lag_s))
        return true;
    usual.sensor.lag_s = sensor_round_lag_s(&usual.sensor);
    double strayed_cost = solver_cost(&fitting->solver);
    memcpy(other->powers_w, fitting->solver.values, sizeof other->powers_w);
    if (!refine_beat(fitting, &usual, sample, false, ROUNDS) ||
        !refine_beat(fitting, &usual, &all, false, 1) ||
        (fitting->solved && !fitting_solve(fitting, &all, 2)))
        return false;
    double excess = fitting->solved ? solver_cost(&fitting->solver) - strayed_cost : INFINITY;
    if (!play_off_comes_near(excess, fitting->design.count))
        return fitting_restart(fitting, other->powers_w) && refine_beat(fitting, beat, &all, false, 0) &&
               fitting_solve(fitting, &all, 2);
    other->doubt = play_off_doubt_of_same_beat(-excess, fitting->design.count);
    *beat = usual;
    return true;
}
