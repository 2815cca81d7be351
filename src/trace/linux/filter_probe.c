#include "trace/linux/filter_probe.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

static void read_memory(void)
{
    char source = 0, target;
    process_vm_readv(getpid(), &(struct iovec){&target, 1}, 1, &(struct iovec){&source, 1}, 1, 0);
}

static void pin(void)
{
    sched_setaffinity(0, sizeof(cpu_set_t), &(cpu_set_t){0});
}

static int try_call(void *argument)
{
    void (*const *call)(void) = argument;
    prctl(PR_SET_DUMPABLE, 0);
    signal(SIGSYS, SIG_DFL);
    (*call)();
    _exit(0);
}

static bool kills(void (*call)(void))
{
    if (prctl(PR_GET_SECCOMP) == 0)
        return false;
    /* A child with no exit signal can be waited for even where SIGCHLD is ignored. */
    _Alignas(16) char stack[1 << 16];
    int status = 0;
    pid_t child = clone(try_call, stack + sizeof stack, 0, (void *)&call);
    while (child > 0 && waitpid(child, &status, (int)__WALL) < 0 && errno == EINTR)
        continue;
    return WIFSIGNALED(status);
}

bool reading_memory_kills(void)
{
    return kills(read_memory);
}

bool pinning_kills(void)
{
    return kills(pin);
}
