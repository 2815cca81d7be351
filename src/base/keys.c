#include "base/keys.h"

#include "base/hash.h"

enum { RECENT_BITS = 12 };

struct key_entry {
    struct key key;
    int32_t id;
    UT_hash_handle hh;
};

static unsigned mix(const struct key *key)
{
    uint64_t mixed = 0;
    for (int i = 0; i < 4; i++)
        mixed = (mixed + (uint32_t)key->part[i]) * 0x9e3779b97f4a7c15U;
    return (unsigned)(mixed >> 32);
}

static struct key_entry *find_or_add(struct keys *keys, const struct key *key, unsigned hash)
{
    struct key_entry *entry;
    HASH_FIND_BYHASHVALUE(hh, keys->index, key, sizeof *key, hash, entry);
    if (entry)
        return entry;
    entry = calloc(1, sizeof *entry);
    if (!entry)
        return NULL;
    entry->key = *key;
    entry->id = (int32_t)keys->count;
    HASH_ADD_BYHASHVALUE(hh, keys->index, key, sizeof *key, hash, entry);
    if (!hash_added(entry)) {
        free(entry);
        return NULL;
    }
    keys->count++;
    return entry;
}

int32_t keys_intern(struct keys *keys, struct key key)
{
    if (!keys->recent)
        keys->recent = calloc(1U << RECENT_BITS, sizeof(struct key_entry *));
    if (!keys->recent)
        return -1;
    unsigned hash = mix(&key);
    struct key_entry **slot = &keys->recent[hash >> (32 - RECENT_BITS)];
    if (!*slot || memcmp(&(*slot)->key, &key, sizeof key) != 0)
        *slot = find_or_add(keys, &key, hash);
    return *slot ? (*slot)->id : -1;
}

void keys_free(struct keys *keys)
{
    hash_free_all(keys->index);
    free(keys->recent);
    *keys = (struct keys){0};
}
