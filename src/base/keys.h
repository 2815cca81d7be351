/* Gives each distinct key of four integers a dense id, in order of first use. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct key {
    int32_t part[4];
};

struct keys {
    struct key_entry *index;
    struct key_entry **recent; /* a direct-mapped cache that spares hot paths the hashing */
    size_t count;
};

/* Returns the id, or -1 when memory runs out. A new key gets the id `count` had before the call. */
int32_t keys_intern(struct keys *keys, struct key key);
void keys_free(struct keys *keys);
