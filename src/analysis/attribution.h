/* Shares each GPU's energy out among kernels, ranges and processes. docs/energy.md gives the method. */
#pragma once

#include "analysis/report.h"

/* NULL when memory runs out. */
struct attribution *attribution_create(const struct catalog *catalog, struct span window);
/* Takes every event from the ledger, whatever a filter says: the fit needs them all. `listed` ones are those
 * that the report's activities count. False when memory runs out. */
bool attribution_hear(struct attribution *attribution, const struct event *event, int64_t worked_ns,
                      bool listed);
/* Fills in the energy of the report's GPUs, processes and activities, before those are finished. */
int attribution_finish(struct attribution *attribution, struct timeline *timeline, struct report *report,
                       struct error *error);
void attribution_free(struct attribution *attribution);
