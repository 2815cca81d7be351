/* uthash, set to report a failed allocation instead of exiting. */
#pragma once

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

#define hash_added(entry) ((entry)->hh.tbl != NULL)

#define hash_free_all(head)                                                                                  \
    do {                                                                                                     \
        __typeof__(head) doomed = (head);                                                                    \
        HASH_CLEAR(hh, head);                                                                                \
        while (doomed) {                                                                                     \
            void *following = doomed->hh.next;                                                               \
            free(doomed);                                                                                    \
            doomed = following;                                                                              \
        }                                                                                                    \
    } while (0)
