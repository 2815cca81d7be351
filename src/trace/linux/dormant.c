#include "trace/dormant.h"

#include "host/process.h"
#include "os/linux/proc.h"
#include "ring/protocol.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define MEMFD(name) "/memfd:" name

static bool names_ring(int folder, const char *link)
{
    char target[sizeof MEMFD(RING_NAME_DORMANT)] = "";
    return readlinkat(folder, link, target, sizeof target - 1) > 0 &&
           strcmp(target, MEMFD(RING_NAME_DORMANT)) == 0;
}

/* The process may put a device under that number at any moment, so it is pinned before it is opened. */
static int open_ring(int folder, const char *link)
{
    char own[64];
    struct stat status;
    int pinned = openat(folder, link, O_PATH | O_CLOEXEC);
    if (pinned < 0)
        return -1;
    snprintf(own, sizeof own, "/proc/self/fd/%d", pinned);
    int fd = fstat(pinned, &status) == 0 && S_ISREG(status.st_mode) && names_ring(AT_FDCWD, own)
                 ? open(own, O_RDWR | O_CLOEXEC | O_NONBLOCK)
                 : -1;
    close(pinned);
    return fd;
}

enum guest_search dormant_open(pid_t pid, int *fd)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd", (int)pid);
    DIR *descriptors = opendir(path);
    if (!descriptors)
        return errno == ENOENT || errno == ESRCH ? GUEST_ABSENT : GUEST_DENIED;
    bool denied = false;
    *fd = -1;
    for (const struct dirent *entry; *fd < 0 && (entry = readdir(descriptors));) {
        errno = 0;
        *fd =
            names_ring(dirfd(descriptors), entry->d_name) ? open_ring(dirfd(descriptors), entry->d_name) : -1;
        denied |= errno == EACCES || errno == EPERM;
    }
    closedir(descriptors);
    if (*fd < 0)
        return denied                                          ? GUEST_DENIED
               : process_maps(pid, MEMFD(RING_NAME_CONNECTED)) ? GUEST_UNDER_RUN
                                                               : GUEST_ABSENT;
    /* A forked child has its parent's descriptor, but neither the mapping nor the guest. */
    enum guest_search result = !process_maps(pid, MEMFD(RING_NAME_DORMANT)) ? GUEST_ABSENT
                               : flock(*fd, LOCK_EX | LOCK_NB) != 0         ? GUEST_HELD
                                                                            : GUEST_FOUND;
    if (result != GUEST_FOUND)
        close(*fd);
    return result;
}
