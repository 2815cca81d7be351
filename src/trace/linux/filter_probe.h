/* Tries a system call in a child, before any guest does: a seccomp filter may answer it with a kill. */
#pragma once

#include <stdbool.h>

/* Whether process_vm_readv, or sched_setaffinity, would kill this process, and so its future children. */
bool reading_memory_kills(void);
bool pinning_kills(void);
