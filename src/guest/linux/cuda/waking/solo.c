#include "guest/linux/cuda/waking/solo.h"

#include "base/array.h"
#include "os/clock.h"
#include "os/thread.h"

#include <dirent.h>
#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>

/* A thread that has just slept has a whole time slice before it. */
#define REST_NS (50 * MICROSECOND)
/* A task takes its parent's CPUs as its making begins, and is listed within this. */
#define BIRTH_NS (5 * MILLISECOND)
#define RACE_NS (2 * MILLISECOND)
/* Threads that take turns see each other move once in a time slice, and others thousands of times. */
enum { MOST_MOVES_IN_TURN = 50, MOST_ROUNDS = 8 };

struct task {
    pid_t id;
    bool is_thread; /* or else a child process */
    cpu_set_t cpus; /* its own */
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

bool solo_is_enforced(void)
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

static void note_task(struct solo *solo, pid_t id, bool is_thread)
{
    struct task task = {id, is_thread};
    if (id <= 0 || find_task(solo, id))
        return;
    if (sched_getaffinity(id, sizeof task.cpus, &task.cpus) != 0) {
        solo->has_failed |= is_thread && errno != ESRCH;
        return;
    }
    if (solo->has_begun && CPU_EQUAL(&task.cpus, &solo->one))
        task.cpus = solo->all;
    if (is_thread)
        CPU_OR(&solo->all, &solo->all, &task.cpus);
    solo->has_failed |= !array_push(&solo->tasks, task);
}

static void note_children(struct solo *solo, pid_t thread)
{
    char text[64];
    snprintf(text, sizeof text, "/proc/self/task/%d/children", (int)thread);
    FILE *file = fopen(text, "re");
    if (!file)
        return;
    while (fscanf(file, "%15s", text) == 1)
        note_task(solo, (pid_t)strtol(text, NULL, 10), false);
    fclose(file);
}

static void note_new_tasks(struct solo *solo, bool with_children)
{
    DIR *folder = opendir("/proc/self/task");
    solo->has_failed |= !folder;
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        pid_t id = (pid_t)strtol(entry->d_name, NULL, 10);
        note_task(solo, id, true);
        if (id && with_children)
            note_children(solo, id);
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
        note_new_tasks(solo, false);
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
        note_new_tasks(solo, true);
    }
}

bool solo_call(void (*call)(void))
{
    struct solo solo = {0};
    int cpu = sched_getcpu();
    note_new_tasks(&solo, true);
    /* The /proc of another namespace has other numbers. */
    solo.has_failed |= cpu < 0 || !find_task(&solo, (pid_t)thread_id());
    array_each (task, &solo.tasks)
        solo.has_failed |= task->is_thread && is_real_time(task->id);
    bool is_alone = false;
    if (!solo.has_failed) {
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
