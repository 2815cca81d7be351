#include "guest/settings.h"

#include "base/array.h"
#include "os/environment.h"
#include "ring/protocol.h"

#include <string.h>

static struct {
    const char *variable, *value;
} settings[] = {{RING_SOCKET_VARIABLE},     {RING_API_VARIABLE},    {RING_RANGES_VARIABLE},
                {RING_STACKS_VARIABLE},     {RING_TURNS_VARIABLE},  {RING_CUPTI_VARIABLE},
                {RING_CANDIDATES_VARIABLE}, {RING_GRAPHS_VARIABLE}, {RING_PINNING_VARIABLE}};

void settings_read(void)
{
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        const char *value = environment_get(settings[i].variable);
        settings[i].value = value ? strdup(value) : NULL;
    }
}

const char *settings_text(const char *variable)
{
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        if (strcmp(settings[i].variable, variable) == 0)
            return settings[i].value;
    return NULL;
}

bool settings_equal(const char *variable, const char *value)
{
    const char *text = settings_text(variable);
    return text && strcmp(text, value) == 0;
}
