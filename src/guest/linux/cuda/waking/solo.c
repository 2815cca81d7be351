#include "guest/linux/cuda/waking/solo.h"

#include "base/array.h"
#include "os/clock.h"
#include "os/thread.h"

#include <dirent.h>
#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* A thread that has just slept has a whole time slice before it. */
#define REST_NS (50 * MICROSECOND)
/* A task takes its parent's CPUs as its making begins, and is listed within this. */
#define BIRTH_NS (5 * MILLISECOND)
#define RACE_NS (2 * MILLISECOND)
/* Threads that take turns see each other move once in a time slice, and others thousands of times. */
enum { MOST_MOVES_IN_TURN = 50, MOST_ROUNDS = 8 };

struct task {
    pid_t id;
    bool is_thread;    /* of this process */
    bool is_new_child; /* a process that descends from it, and was born meanwhile */
    cpu_set_t cpus;    /* its own */
};

struct solo {
    ARRAY(struct task) tasks;
    cpu_set_t one, all;
    bool has_begun, has_failed;
};

struct race {
    int cpu;
    _Atomic int runners;
    _Atomic long strides, moves;
};

static void *run_race(void *argument)
{
    struct race *race = argument;
    if (!thread_pin(race->cpu))
        return NULL;
    race->runners++;
    for (int64_t end_ns = monotonic_ns() + 50 * RACE_NS; race->runners < 2 && monotonic_ns() < end_ns;)
        sched_yield();
    long last = 0, moves = 0;
    for (int64_t end_ns = monotonic_ns() + RACE_NS; monotonic_ns() < end_ns;) {
        long stride = ++race->strides;
        moves += stride != last + 1;
        last = stride;
    }
    race->moves += moves;
    return NULL;
}

/* A sandbox may accept the request for one CPU, and ignore it. */
static bool threads_take_turns(void)
{
    struct race race = {sched_getcpu()};
    pthread_t threads[2];
    size_t started = 0;
    while (race.cpu >= 0 && started < COUNT_OF(threads) &&
           !thread_start(&threads[started], "gputally-race", run_race, &race, &(struct error){0}))
        started++;
    while (started)
        pthread_join(threads[--started], NULL);
    return race.runners == 2 && race.moves <= MOST_MOVES_IN_TURN;
}

static const struct task *find_task(const struct solo *solo, pid_t id)
{
    array_each (task, &solo->tasks)
        if (task->id == id)
            return task;
    return NULL;
}

static void note_task(struct solo *solo, struct task task)
{
    if (task.id <= 0 || find_task(solo, task.id))
        return;
    if (sched_getaffinity(task.id, sizeof task.cpus, &task.cpus) != 0) {
        solo->has_failed |= task.is_thread && errno != ESRCH;
        return;
    }
    if (solo->has_begun && CPU_EQUAL(&task.cpus, &solo->one))
        task.cpus = solo->all;
    if (task.is_thread)
        CPU_OR(&solo->all, &solo->all, &task.cpus);
    solo->has_failed |= !array_push(&solo->tasks, task);
}

static void note_children(struct solo *solo, pid_t process, pid_t thread)
{
    char text[64];
    snprintf(text, sizeof text, "/proc/%d/task/%d/children", (int)process, (int)thread);
    FILE *file = fopen(text, "re");
    if (!file)
        return;
    while (fscanf(file, "%15s", text) == 1)
        note_task(solo, (struct task){(pid_t)strtol(text, NULL, 10), .is_new_child = solo->has_begun});
    fclose(file);
}

static void note_new_tasks(struct solo *solo, pid_t process, bool with_children)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/task", (int)process);
    bool is_own = process == getpid();
    DIR *folder = opendir(path);
    solo->has_failed |= is_own && !folder;
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        pid_t id = (pid_t)strtol(entry->d_name, NULL, 10);
        note_task(solo, (struct task){id, is_own});
        if (id && with_children)
            note_children(solo, process, id);
    }
    closedir(folder);
}

static bool has_cpus(pid_t id, const cpu_set_t *cpus)
{
    cpu_set_t present;
    return sched_getaffinity(id, sizeof present, &present) == 0 && CPU_EQUAL(&present, cpus);
}

/* It would take the CPU from the caller, and might keep it. */
static bool is_real_time(pid_t id)
{
    int policy = sched_getscheduler(id) & ~SCHED_RESET_ON_FORK;
    return policy == SCHED_FIFO || policy == SCHED_RR;
}

/* These two return whether the task's CPUs changed. */
static bool confine(struct solo *solo, const struct task *task)
{
    if (!task->is_thread || task->id == (pid_t)thread_id() || solo->has_failed ||
        has_cpus(task->id, &solo->one))
        return false;
    bool is_moved = sched_setaffinity(task->id, sizeof solo->one, &solo->one) == 0;
    solo->has_failed |= !is_moved && errno != ESRCH;
    return is_moved;
}

/* A task that had all of its cpuset asks for every CPU, and so goes on following that set as it grows. One
 * that the program has moved meanwhile stays there. */
static bool release(const struct solo *solo, const struct task *task)
{
    if (CPU_EQUAL(&task->cpus, &solo->one) || !has_cpus(task->id, &solo->one))
        return false;
    cpu_set_t every;
    memset(&every, 0xff, sizeof every);
    if (sched_setaffinity(task->id, sizeof every, &every) != 0 || !has_cpus(task->id, &task->cpus))
        sched_setaffinity(task->id, sizeof task->cpus, &task->cpus);
    return true;
}

/* The caller comes last, so that it does not queue behind those that it has moved. */
static bool gather(struct solo *solo, int cpu)
{
    solo->has_begun = true;
    for (int round = 0; round < MOST_ROUNDS; round++) {
        bool has_moved = false;
        array_each (task, &solo->tasks)
            has_moved |= confine(solo, task);
        if (!has_moved)
            return !solo->has_failed && thread_pin(cpu);
        note_new_tasks(solo, getpid(), false);
    }
    return false;
}

static void scatter(struct solo *solo)
{
    for (int round = 0; round < MOST_ROUNDS; round++) {
        bool has_moved = false;
        array_each (task, &solo->tasks)
            has_moved |= release(solo, task);
        if (!has_moved)
            return;
        sleep_until(monotonic_ns() + BIRTH_NS);
        note_new_tasks(solo, getpid(), true);
        for (size_t i = 0; i < solo->tasks.count; i++)
            if (solo->tasks.items[i].is_new_child)
                note_new_tasks(solo, solo->tasks.items[i].id, true);
    }
}

/* Lists what there is at first, and returns whether it may be moved. */
static bool survey(struct solo *solo)
{
    char own[32] = "";
    /* The /proc of another namespace has other numbers. */
    if (readlink("/proc/self", own, sizeof own - 1) < 0 || strtol(own, NULL, 10) != getpid())
        return false;
    note_new_tasks(solo, getpid(), true);
    array_each (task, &solo->tasks)
        solo->has_failed |= task->is_thread && is_real_time(task->id);
    return !solo->has_failed;
}

bool solo_is_possible(void)
{
    struct solo solo = {0};
    bool is_possible = survey(&solo) && threads_take_turns();
    array_free(&solo.tasks);
    return is_possible;
}

bool solo_call(void (*call)(void))
{
    struct solo solo = {0};
    int cpu = sched_getcpu();
    bool is_alone = false;
    if (cpu >= 0 && survey(&solo)) {
        CPU_SET(cpu, &solo.one);
        is_alone = gather(&solo, cpu);
        if (is_alone) {
            sleep_until(monotonic_ns() + REST_NS);
            call();
        }
        scatter(&solo);
    }
    array_free(&solo.tasks);
    return is_alone;
}
