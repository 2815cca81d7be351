/* A CUDA program for the fake driver. Its arguments are steps, each a word and its values; see `steps`. */
#include "cuda.h"
#include "nvtx.h"
#include "ring/protocol.h"
#include "world.h"

#include <dlfcn.h>
#include <locale.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define UNUSED __attribute__((unused))

static long number(const char *text)
{
    return strtol(text, NULL, 10);
}

static void use_device(char **values)
{
    void *context;
    cuInit(0);
    cuDevicePrimaryCtxRetain(&context, (int)number(values[0]));
    cuCtxSetCurrent(context);
}

static void launch(char **values)
{
    for (long i = number(values[1]); i > 0; i--)
        fake_launch(values[0], (int64_t)(strtod(values[2], NULL) * 1000));
}

static void *launch_and_end(void *values)
{
    launch(values);
    return NULL;
}

static void launch_from_thread(char **values)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, launch_and_end, values) != 0 || pthread_join(thread, NULL) != 0)
        abort();
}

static void *launch_for_ever(void *argument)
{
    char **values = argument;
    for (;;) {
        fake_launch(values[0], number(values[1]) * 1000);
        world_sleep_until(world_now() + number(values[2]) * 1000);
    }
    return NULL;
}

static void launch_in_background(char **values)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, launch_for_ever, values) != 0)
        abort();
}

static void *wait_for_ever(void *argument)
{
    char **values = argument;
    for (;;) {
        fake_launch(values[0], number(values[1]) * 1000);
        cuCtxSynchronize();
    }
    return NULL;
}

static void wait_in_background(char **values)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, wait_for_ever, values) != 0)
        abort();
}

static void begin_capture(char **values UNUSED)
{
    fake_begin_capture();
}

static void end_capture(char **values UNUSED)
{
    fake_end_capture();
}

static void update_graphs(char **values UNUSED)
{
    fake_update_graphs();
}

static void launch_graph(char **values)
{
    for (long i = number(values[0]); i > 0; i--)
        fake_launch_graph();
}

static void push(char **values)
{
    nvtx_push(NULL, values[0]);
}

static void push_in(char **values)
{
    nvtx_push(values[0], values[1]);
}

static void pop(char **values UNUSED)
{
    nvtx_pop(NULL);
}

static void pop_in(char **values)
{
    nvtx_pop(values[0]);
}

static void push_wide(char **values)
{
    wchar_t name[64];
    if (!setlocale(LC_CTYPE, "C.UTF-8") || mbstowcs(name, values[0], 64) >= 64 || !setlocale(LC_CTYPE, "C"))
        abort();
    nvtx_push_wide(name);
}

static void push_numbered(char **values)
{
    static int count;
    char name[64];
    snprintf(name, sizeof name, "%s%d", values[0], count++);
    nvtx_push(NULL, name);
}

static uint64_t started[8];

static void push_payload(char **values)
{
    nvtx_open_payload(TX_PUSH_PAYLOAD, values[0]);
}

static void pop_payload(char **values UNUSED)
{
    nvtx_pop_payload();
}

static void start_payload(char **values)
{
    started[number(values[0]) % 8] = nvtx_open_payload(TX_START_PAYLOAD, values[1]);
}

static void end_payload(char **values)
{
    nvtx_end_payload(started[number(values[0]) % 8]);
}

static void call(char **values)
{
    fake_call(values[0], (uint32_t)number(values[1]));
}

static void launch_faulting(char **values)
{
    fake_launch_faulting(values[0], number(values[1]) * 1000, (uint64_t)number(values[2]) << 20);
}

static void page_out(char **values)
{
    fake_page_out((uint64_t)number(values[0]) << 20);
}

static void tell_time(char **values UNUSED)
{
    printf("%lld\n", (long long)world_now());
}

static void synchronize(char **values UNUSED)
{
    cuCtxSynchronize();
}

static void start_profiler(char **values UNUSED)
{
    cuProfilerStart();
}

static void stop_profiler(char **values UNUSED)
{
    cuProfilerStop();
}

static void copy(char **values)
{
    fake_copy((uint64_t)number(values[0]), number(values[1]) * 1000);
}

static void allocate(char **values)
{
    uint64_t pointer;
    cuMemAlloc_v2(&pointer, (size_t)number(values[0]) << 20);
}

static void compile(char **values UNUSED)
{
    void *module;
    cuModuleLoadData(&module, "");
}

static void rest(char **values)
{
    world_sleep_until(world_now() + number(values[0]) * 1000000);
}

/* Works for a share of every 10 ms. */
static void duty(char **values)
{
    int64_t start_ns = world_now();
    for (long period = 1; period <= number(values[1]) / 10; period++) {
        fake_launch("duty", number(values[0]) * 100000);
        world_sleep_until(start_ns + period * 10000000);
    }
    cuCtxSynchronize();
}

static void format_value(char **values)
{
    puts(values[0]);
    fflush(stdout);
}

static void await_input(char **values UNUSED)
{
    getchar();
}

static void end_at_once(char **values)
{
    _exit((int)number(values[0]));
}

static void crash(char **values UNUSED)
{
    raise(SIGKILL);
}

static void fork_and_exit(char **values UNUSED)
{
    int status = 0;
    if (fork() == 0)
        exit(0);
    if (wait(&status) < 0 || status != 0)
        abort();
}

static void fork_worker(char **values UNUSED)
{
    if (fork() == 0)
        _exit(pause());
}

static void lend_foreign(uint8_t **buffer, size_t *size, size_t *max_records)
{
    static _Alignas(8) uint8_t memory[8][1 << 20];
    static int lent;
    *buffer = memory[lent++ % 8];
    *size = sizeof memory[0];
    *max_records = 0;
}

static void ignore_buffer(void *context UNUSED, uint32_t stream UNUSED, uint8_t *buffer UNUSED,
                          size_t size UNUSED, size_t valid_size UNUSED)
{
}

static void take_cupti(char **values UNUSED)
{
    int (*register_callbacks)(pti_request_function *, pti_complete_function *) =
        dlsym(dlopen("libcupti.so.13", RTLD_NOW), "cuptiActivityRegisterCallbacks");
    register_callbacks(lend_foreign, ignore_buffer);
}

/* Calls a function of CUPTI that takes one number or none, as another profiler might. */
static void call_cupti(char **values)
{
    int (*function)(int) = dlsym(dlopen("libcupti.so.13", RTLD_NOW), values[0]);
    function((int)number(values[1]));
}

static void ignore_call(void *context UNUSED, int domain UNUSED, uint32_t id UNUSED,
                        const struct pti_callback *call UNUSED)
{
}

static void subscribe(char **values UNUSED)
{
    void *subscriber;
    int (*function)(void **, pti_callback_function *, void *) =
        dlsym(dlopen("libcupti.so.13", RTLD_NOW), "cuptiSubscribe");
    printf("%d\n", function(&subscriber, ignore_call, NULL));
    fflush(stdout);
}

/* What a wild pointer would do to the guest's shared memory. */
static void scribble(char **values)
{
    char line[512] = "";
    void *start = NULL;
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof line, maps) && !strstr(line, "/memfd:gputally-"))
        continue;
    fclose(maps);
    if (sscanf(line, "%p", &start) != 1)
        abort();
    struct ring_control *control = start;
    memset((char *)start + RING_CONTROL_BYTES + control->head, (int)number(values[0]), 4096);
    control->head += 4096;
}

static const struct {
    const char *word;
    int value_count;
    void (*run)(char **values);
} steps[] = {
    {"device", 1, use_device}, /* ORDINAL */
    {"launch", 3, launch},     /* NAME COUNT MICROSECONDS */
    {"thread-launch", 3, launch_from_thread},
    {"background", 3, launch_in_background}, /* NAME MICROSECONDS PAUSE */
    {"waiting", 2, wait_in_background},      /* NAME MICROSECONDS */
    {"begin-capture", 0, begin_capture},
    {"end-capture", 0, end_capture},
    {"update-graphs", 0, update_graphs},
    {"graph", 1, launch_graph}, /* COUNT */
    {"push", 1, push},          /* NAME */
    {"pop", 0, pop},
    {"push-in", 2, push_in},             /* DOMAIN NAME */
    {"pop-in", 1, pop_in},               /* DOMAIN */
    {"push-wide", 1, push_wide},         /* NAME */
    {"push-numbered", 1, push_numbered}, /* PREFIX */
    {"push-payload", 1, push_payload},   /* NAME */
    {"pop-payload", 0, pop_payload},
    {"start-payload", 2, start_payload},     /* SLOT NAME */
    {"end-payload", 1, end_payload},         /* SLOT */
    {"call", 2, call},                       /* NAME RESULT */
    {"launch-faulting", 3, launch_faulting}, /* NAME MICROSECONDS MIB */
    {"page-out", 1, page_out},               /* MIB */
    {"time", 0, tell_time},
    {"sync", 0, synchronize},
    {"copy", 2, copy},         /* BYTES MICROSECONDS */
    {"allocate", 1, allocate}, /* MIB */
    {"profiler-start", 0, start_profiler},
    {"profiler-stop", 0, stop_profiler},
    {"compile", 0, compile},
    {"sleep", 1, rest}, /* MILLISECONDS */
    {"duty", 2, duty},  /* PERCENT MILLISECONDS */
    {"say", 1, format_value},
    {"await-input", 0, await_input},
    {"_exit", 1, end_at_once},
    {"crash", 0, crash},
    {"fork", 0, fork_and_exit},
    {"fork-worker", 0, fork_worker},
    {"take-cupti", 0, take_cupti},
    {"cupti", 2, call_cupti}, /* FUNCTION NUMBER */
    {"subscribe", 0, subscribe},
    {"scribble", 1, scribble}, /* BYTE */
};

int main(int argc, char **argv)
{
    /* The steps between "repeat COUNT" and "again" are repeated. */
    long repeats = 0;
    for (int at = 1, loop = 0; at < argc;) {
        if (strcmp(argv[at], "repeat") == 0 && at + 1 < argc) {
            repeats = number(argv[at + 1]);
            loop = at += 2;
            continue;
        }
        if (strcmp(argv[at], "again") == 0) {
            at = --repeats > 0 ? loop : at + 1;
            continue;
        }
        size_t step = 0, count = sizeof steps / sizeof *steps;
        while (step < count && strcmp(steps[step].word, argv[at]) != 0)
            step++;
        if (step == count || at + steps[step].value_count >= argc) {
            fprintf(stderr, "bad step: %s\n", argv[at]);
            return 2;
        }
        steps[step].run(argv + at + 1);
        at += 1 + steps[step].value_count;
    }
    return 0;
}
