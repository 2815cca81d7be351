#include "base/array.h"

#include <string.h>

bool array_grow(void *items_pointer, size_t *capacity, size_t wanted, size_t item_size)
{
    size_t grown = MAX(MAX(wanted, *capacity * 2), 8);
    void *items;
    memcpy(&items, items_pointer, sizeof items);
    items = reallocarray(items, grown, item_size);
    if (!items)
        return false;
    memcpy(items_pointer, &items, sizeof items);
    *capacity = grown;
    return true;
}

bool array_splice(void *items_pointer, size_t *count, size_t *capacity, const void *source, size_t added,
                  size_t item_size)
{
    if (!added)
        return true;
    if (*count + added > *capacity && !array_grow(items_pointer, capacity, *count + added, item_size))
        return false;
    char *items;
    memcpy(&items, items_pointer, sizeof items);
    if (source)
        memcpy(items + *count * item_size, source, added * item_size);
    else
        memset(items + *count * item_size, 0, added * item_size);
    *count += added;
    return true;
}

void array_shift(void *items, size_t *count, size_t dropped, size_t item_size)
{
    if (!dropped)
        return;
    *count -= dropped;
    memmove(items, (char *)items + dropped * item_size, *count * item_size);
}
