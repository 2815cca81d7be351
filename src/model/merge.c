#include "model/merge.h"

int timelines_merge(const struct merge_part *parts, size_t count, struct timeline **merged,
                    struct error *error)
{
    if (count == 1) {
        *merged = parts[0].timeline;
        return 0;
    }
    for (size_t part = 0; part < count; part++)
        parts[part].timeline->close(parts[part].timeline);
    return fail(error, ERROR_ARGUMENT, "name one recording");
}
