#include "cli/common/risk_option.h"

#include "trace/cuda_support.h"

static bool accepted;

const struct option_spec risk_option[] = {
    {"risk-crash", 0, OPTION_FLAG, &accepted, NULL,
     "Allow tracing to be turned on and off in a running job. That has crashed some jobs that use CUDA "
     "graphs",
     .needs_whole_name = true},
    {0},
};

bool risk_accepted(void)
{
    return accepted && cuda_is_traceable;
}

int risk_check(const char *option, struct error *error)
{
    if (cuda_check(option, error))
        return error->code;
    return accepted
               ? 0
               : fail(error, ERROR_ARGUMENT,
                      "%s turns tracing on and off in a running job, which has crashed some jobs that use "
                      "CUDA graphs; add --risk-crash to accept that",
                      option);
}
