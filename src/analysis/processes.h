/* The report's rows for each process on each GPU. */
#pragma once

#include "analysis/report.h"

/* False when memory runs out. */
bool processes_list(struct report *report);
