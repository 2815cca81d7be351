/* Where each GPU's time went. */
#pragma once

#include "analysis/telemetry.h"

struct ledger_gpu {
    double busy_s, idle_s, switch_s, unattributed_s;
    const char *method; /* "traced" or "sampled"; NULL if the busy time is unknown */
    struct bins busy;   /* the share of each of the telemetry's bins in which work ran */
    int64_t traced_ns, traced_until_ns;
};

struct ledger {
    ARRAY(struct ledger_gpu) gpus;
};

/* Told of each event that starts in the window, with the time for which it really worked. */
struct work_listener {
    bool (*hear)(void *context, const struct event *event, int64_t worked_ns);
    void *context;
};

int ledger_build(struct timeline *timeline, const struct telemetry *telemetry, struct work_listener listener,
                 struct ledger *ledger, struct error *error);
void ledger_free(struct ledger *ledger);
