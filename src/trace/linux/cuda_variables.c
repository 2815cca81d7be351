#include "trace/linux/cuda_variables.h"

#include "ring/protocol.h"
#include "trace/cuda_support.h"
#include "trace/linux/cupti_search.h"
#include "trace/linux/filter_probe.h"
#include "trace/variables.h"

#include <stdlib.h>
#include <string.h>

const bool cuda_is_traceable = true;

/* NULL if the variable is empty, or names a guest of any installation. */
static const char *other_tool(const char *variable)
{
    const char *path = getenv(variable), *slash = path ? strrchr(path, '/') : NULL;
    return path && *path && strcmp(slash ? slash + 1 : path, GUEST_LIBRARY) != 0 ? path : NULL;
}

static void add(struct guest_variables *variables, const char *name, const char *value)
{
    if (value)
        variables->items[variables->count++] = (struct variable){name, value};
}

int cuda_variables_list(const struct trace_options *options, const char *command,
                        struct guest_variables *variables, struct error *error)
{
    const char *injected = other_tool(RING_INJECTION_VARIABLE);
    if (injected && !getenv(RING_SOCKET_VARIABLE))
        return fail(error, ERROR_STATE, "%s already names another tool, %s, and the driver loads only one",
                    RING_INJECTION_VARIABLE, injected);
    if (variables_find_file(GUEST_LIBRARY, variables->guest, error))
        return error->code;
    cupti_search(command, variables->cuptis, sizeof variables->cuptis);
    variables->count = 0;
    add(variables, RING_INJECTION_VARIABLE, variables->guest);
    add(variables, RING_NVTX_VARIABLE,
        options->no_ranges || other_tool(RING_NVTX_VARIABLE) ? NULL : variables->guest);
    add(variables, RING_STACKS_VARIABLE,
        options->no_stacks       ? "0"
        : reading_memory_kills() ? "no-reading"
                                 : "1");
    add(variables, RING_PINNING_VARIABLE, pinning_kills() ? "0" : NULL);
    add(variables, RING_CANDIDATES_VARIABLE, variables->cuptis);
    add(variables, RING_CUPTI_VARIABLE, options->cupti);
    return 0;
}
