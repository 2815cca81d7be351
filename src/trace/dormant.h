/* Finds the ring that a dormant guest keeps open. It is reached through /proc/PID/fd, so the kernel lets only
 * the process's owner and root have it, in whatever container the process runs. */
#pragma once

#include <sys/types.h>

enum guest_search {
    GUEST_FOUND,
    GUEST_ABSENT,
    GUEST_DENIED,
    GUEST_HELD,     /* another reader has it */
    GUEST_UNDER_RUN /* it is not dormant, but gives its trace to a `run` */
};

/* With GUEST_FOUND, `fd` is the ring, and is this reader's alone until it is closed. */
enum guest_search dormant_open(pid_t pid, int *fd);
