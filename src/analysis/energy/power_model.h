/* What a second of each kind of work cost on one GPU, so that the books balance against the card's total. */
#pragma once

#include "analysis/fit/fit.h"

/* What the ledger and the meter know. Unknown is NaN. */
struct measured_totals {
    double energy_j, idle_energy_j, idle_w, limit_w, lowest_w, highest_w;
    double uncertainty; /* of the energy, as a share of it */
    double idle_s, traced_s, switch_s, untraced_s;
};

struct power_model {
    struct parts parts;
    struct work_log log;
    struct readings readings;
    bool was_throttled, reached_power_cap;
    double first_c; /* its first temperature, or 0 */
    bool warms;     /* it has moved from that by more than its rounding */
    bool is_live;   /* it is made anew every second or so, and must be cheap */
    struct measured_totals totals;
    /* Where those are of a window: the whole recording's, which the fit is made of. */
    struct measured_totals whole;
    bool is_of_window;
    /* The rest is set by power_model_set. */
    struct columns columns;
    struct fit fit;
    double alone;        /* the traced time over the sum of the parts': below 1 where streams overlap */
    double busy_j;       /* all but the idle energy */
    double idle_doubt_j; /* of an idle energy that is only a guess, what may belong to the work */
    double untraced_w, least_w, most_w, spread_w;
};

static inline double power_model_busy_s(const struct power_model *model)
{
    return model->totals.traced_s + model->totals.switch_s + model->totals.untraced_s;
}

/* Gives each part its likely power, once the readings are in. It fills in the totals' idle energy where that
 * is unknown. False when memory runs out. */
bool power_model_set(struct power_model *model);
void power_model_free(struct power_model *model);
