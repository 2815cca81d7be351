#include "cuda.h"

#include "world.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define UNUSED __attribute__((unused))

enum {
    NOT_INITIALIZED = 3,
    QUEUE_NS = 20000000,
    MAX_NODES = 1024,
    GRAPH_ID = 2,
    CALL_IDS = 512,
    FAULT_BYTES = 64 << 10
};

/* Each is read with atomic_load, since GCC 12 calls through an atomic pointer with a plain load. */
static fake_listener *_Atomic listener;
static fake_hook *_Atomic call_hook;
static int64_t (*_Atomic call_clock)(void) = world_now;
static struct {
    const char *name;
    int64_t duration_ns;
} nodes[MAX_NODES];
static size_t node_count;
static bool capturing;
static _Atomic unsigned graphs_made;
static _Atomic pid_t graph_updater;
static _Atomic bool initialised;
static _Atomic uint32_t correlation;
static int visible[WORLD_GPUS], visible_count;
static struct world_context *contexts[WORLD_GPUS];
static int current;
static _Atomic int64_t queued_until_ns;
static _Atomic int launching;
static _Thread_local bool launches;

void fake_listen(fake_listener *new_listener)
{
    listener = new_listener;
}

void fake_emit(const void *record, size_t size, int64_t ready_ns)
{
    if (listener)
        atomic_load (&listener)(record, size, ready_ns);
}

void fake_time_calls(int64_t (*clock)(void))
{
    call_clock = clock;
}

void fake_hook_calls(fake_hook *hook)
{
    call_hook = hook;
}

static struct fake_call begin_call(uint32_t kind, uint32_t id, const char *symbol)
{
    struct fake_call call = {kind, id, ++correlation, symbol};
    call.hooked = call_hook && atomic_load(&call_hook)(&call, PTI_ENTER);
    return call;
}

static void end_call(struct fake_call call)
{
    if (call.hooked)
        atomic_load (&call_hook)(&call, PTI_ENTER + 1);
}

static struct fake_call enter(uint32_t id, const char *symbol)
{
    struct fake_call call = begin_call(PTI_KIND_DRIVER, id, symbol);
    launches = true;
    launching++;
    return call;
}

static void leave(struct fake_call call)
{
    launching--;
    launches = false;
    end_call(call);
}

bool fake_others_launch(void)
{
    return launching > launches;
}

bool fake_has_context(void)
{
    return contexts[current];
}

bool fake_has_graph(void)
{
    return node_count;
}

const char *fake_call_name(uint32_t kind, uint32_t id)
{
    static const char *const names[2][CALL_IDS] = {
        {[CALL_DEVICE_COUNT] = "cuDeviceGetCount",
         [CALL_DRIVER_ALLOCATE] = "cuMemAlloc_v2",
         [CALL_DRIVER_LAUNCH] = "cuLaunchKernel",
         [CALL_BEGIN_CAPTURE] = "cuStreamBeginCapture_v2",
         [CALL_END_CAPTURE] = "cuStreamEndCapture",
         [CALL_GRAPH_LAUNCH] = "cuGraphLaunch",
         [CALL_PROFILER_START] = "cuProfilerStart",
         [CALL_PROFILER_STOP] = "cuProfilerStop",
         "cuModuleLoadData",
         "cuMemCreate"},
        {[CALL_ALLOCATE] = "cudaMalloc_v3020",
         "cudaFree_v3020",
         "cudaMemcpy_v3020",
         "cudaEventQuery_v3020",
         "cudaGetLastError_v3020",
         "cudaSetDevice_v3020",
         [CALL_SYNCHRONIZE] = "cudaDeviceSynchronize_v3020",
         [CALL_ALLOCATE_MANAGED] = "cudaMallocManaged_v6000",
         [CALL_LAUNCH] = "cudaLaunchKernel_v7000",
         [CALL_RUNTIME_GRAPH_LAUNCH] = "cudaGraphLaunch_v10000"},
    };
    return id < CALL_IDS ? names[kind - PTI_KIND_DRIVER][id] : NULL;
}

void fake_call(const char *name, uint32_t result)
{
    uint32_t kind = strncmp(name, "cuda", strlen("cuda")) == 0 ? PTI_KIND_RUNTIME : PTI_KIND_DRIVER, id = 0;
    for (const char *known; !(known = fake_call_name(kind, id)) || strncmp(known, name, strlen(name)) != 0;)
        if (++id == CALL_IDS)
            abort();
    uint64_t start_ns = (uint64_t)world_now();
    struct pti_api call = {kind,          id,    start_ns, start_ns + 1, 0, (uint32_t)syscall(SYS_gettid),
                           ++correlation, result};
    fake_emit(&call, sizeof call, 0);
}

static uint32_t emit_call_as(uint32_t kind, uint32_t id, int64_t start_ns, uint32_t number)
{
    static _Thread_local uint32_t thread;
    thread = thread ? thread : (uint32_t)syscall(SYS_gettid);
    struct pti_api call = {kind,
                           id,
                           (uint64_t)start_ns,
                           (uint64_t)atomic_load(&call_clock)() + 1,
                           .thread = thread,
                           .correlation = number};
    fake_emit(&call, sizeof call, 0);
    return number;
}

static uint32_t emit_call(uint32_t kind, uint32_t id, int64_t start_ns)
{
    return emit_call_as(kind, id, start_ns, ++correlation);
}

static void close_contexts(void)
{
    for (int device = 0; device < visible_count; device++)
        if (contexts[device] && contexts[device]->pid == getpid())
            cuDevicePrimaryCtxRelease_v2(device);
}

int cuInit(unsigned flags UNUSED)
{
    if (initialised)
        return 0;
    char *list = getenv("CUDA_VISIBLE_DEVICES");
    for (; list ? *list != '\0' : visible_count < world_gpu_count(); visible_count++) {
        visible[visible_count] = list ? (int)strtol(list, &list, 10) : visible_count;
        list = list && *list ? list + 1 : list;
    }
    atexit(close_contexts);
    const char *injection = getenv("CUDA_INJECTION64_PATH");
    void *guest = injection ? dlopen(injection, RTLD_NOW) : NULL;
    int (*initialise)(void) = guest ? dlsym(guest, "InitializeInjection") : NULL;
    if (initialise)
        initialise();
    initialised = true;
    return 0;
}

int cuDriverGetVersion(int *version)
{
    *version = (int)fault_value("cuda", 13000);
    return 0;
}

int cuDeviceGetCount(int *count)
{
    if (!initialised)
        return NOT_INITIALIZED;
    *count = visible_count;
    struct fake_call call = begin_call(PTI_KIND_DRIVER, CALL_DEVICE_COUNT, NULL);
    emit_call_as(PTI_KIND_DRIVER, CALL_DEVICE_COUNT, world_now(), call.correlation);
    end_call(call);
    return 0;
}

int cuDeviceGet(int *device, int ordinal)
{
    *device = ordinal;
    return 0;
}

int cuDeviceGetUuid_v2(uint8_t uuid[16], int device)
{
    world_uuid(visible[device] + (fault("mig") ? WORLD_GPUS : 0), uuid);
    return 0;
}

int cuDeviceGetName(char *name, int size, int device UNUSED)
{
    snprintf(name, (size_t)size, "Fake H100");
    return 0;
}

int cuDevicePrimaryCtxRetain(void **context, int device)
{
    *context = &contexts[device];
    if (contexts[device])
        return 0;
    contexts[device] = &world()->contexts[world()->context_count++];
    contexts[device]->gpu = visible[device];
    contexts[device]->opened_ns = world_now();
    contexts[device]->memory_bytes = 512 << 20;
    contexts[device]->pid = getpid();
    fake_emit(&(struct pti_context){PTI_KIND_CONTEXT, (uint32_t)device + 1, (uint32_t)device},
              sizeof(struct pti_context), 0);
    return 0;
}

int cuDevicePrimaryCtxRelease_v2(int device)
{
    contexts[device]->closed_ns = world_now();
    contexts[device] = NULL;
    return 0;
}

int cuCtxSetCurrent(void *context)
{
    current = (int)((struct world_context **)context - contexts);
    return 0;
}

int cuCtxSynchronize(void)
{
    struct fake_call call = begin_call(PTI_KIND_RUNTIME, CALL_SYNCHRONIZE, NULL);
    int64_t start_ns = atomic_load(&call_clock)();
    world_sleep_until(queued_until_ns);
    emit_call_as(PTI_KIND_RUNTIME, CALL_SYNCHRONIZE, start_ns, call.correlation);
    end_call(call);
    return 0;
}

int cuProfilerStart(void)
{
    emit_call(PTI_KIND_DRIVER, CALL_PROFILER_START, world_now());
    return 0;
}

int cuProfilerStop(void)
{
    emit_call(PTI_KIND_DRIVER, CALL_PROFILER_STOP, world_now());
    return 0;
}

int cuMemAlloc_v2(uint64_t *pointer, size_t bytes)
{
    int64_t start_ns = world_now();
    *pointer = atomic_fetch_add(&contexts[current]->memory_bytes, bytes) + bytes;
    world_sleep_until(start_ns + 100000);
    emit_call(PTI_KIND_DRIVER, CALL_DRIVER_ALLOCATE, start_ns + 1000);
    emit_call(PTI_KIND_RUNTIME, CALL_ALLOCATE, start_ns);
    return 0;
}

int cuModuleLoadData(void **module, const void *image UNUSED)
{
    *module = contexts;
    struct pti_overhead compiling = {PTI_KIND_OVERHEAD, PTI_OVERHEAD_COMPILER, PTI_OBJECT_THREAD,
                                     .start = (uint64_t)world_now()};
    compiling.end = compiling.start + 2000000;
    world_sleep_until((int64_t)compiling.end);
    fake_emit(&compiling, sizeof compiling, 0);
    return 0;
}

int cuModuleGetFunction(void **function, void *module UNUSED, const char *name)
{
    *function = (void *)name;
    return 0;
}

static int64_t enqueue(int64_t duration_ns, bool hot)
{
    world_sleep_until(queued_until_ns - QUEUE_NS);
    int64_t start_ns = world_run(visible[current], duration_ns, hot);
    queued_until_ns = start_ns + duration_ns;
    return start_ns;
}

static void run_kernel(const char *name, int64_t duration_ns, uint32_t id, uint32_t graph)
{
    int64_t start_ns = enqueue(duration_ns, strncmp(name, "light", strlen("light")) != 0);
    struct pti_kernel kernel = {PTI_KIND_KERNEL,
                                .registers = 32,
                                .start = (uint64_t)start_ns,
                                .end = (uint64_t)(start_ns + duration_ns),
                                .device = (uint32_t)current,
                                .context = (uint32_t)current + 1,
                                .stream = 7,
                                .grid = {264, 2, 1},
                                .block = {256, 1, 1},
                                .static_shared = 1024,
                                .dynamic_shared = 2048,
                                .correlation = id,
                                .name = name,
                                .graph = graph};
    fake_emit(&kernel, sizeof kernel, start_ns + duration_ns);
}

void fake_launch(const char *name, int64_t duration_ns)
{
    struct fake_call call = enter(CALL_DRIVER_LAUNCH, name);
    int64_t start_ns = world_now();
    uint32_t id = emit_call_as(PTI_KIND_DRIVER, CALL_DRIVER_LAUNCH, start_ns + 1, call.correlation);
    emit_call_as(PTI_KIND_RUNTIME, CALL_LAUNCH, start_ns, id);
    if (!capturing) {
        run_kernel(name, duration_ns, id, 0);
    } else if (node_count < MAX_NODES) {
        nodes[node_count].name = name;
        nodes[node_count++].duration_ns = duration_ns;
    }
    leave(call);
}

void fake_launch_faulting(const char *name, int64_t duration_ns, uint64_t bytes)
{
    fake_launch(name, duration_ns);
    uint64_t start_ns = (uint64_t)(queued_until_ns - duration_ns), end_ns = (uint64_t)queued_until_ns;
    /* As in a real batch, the records of two pages have the same times. */
    struct pti_paging records[] = {
        {PTI_KIND_PAGING, PTI_GPU_FAULTS, bytes / FAULT_BYTES / 2, start_ns, end_ns},
        {PTI_KIND_PAGING, PTI_GPU_FAULTS, bytes / FAULT_BYTES / 2, start_ns, end_ns},
        {PTI_KIND_PAGING, PTI_PAGED_IN, bytes, start_ns, end_ns}};
    for (size_t i = 0; i < sizeof records / sizeof *records; i++)
        fake_emit(&records[i], sizeof *records, queued_until_ns);
}

void fake_page_out(uint64_t bytes)
{
    uint64_t now_ns = (uint64_t)world_now();
    fake_emit(&(struct pti_paging){PTI_KIND_PAGING, PTI_PAGED_OUT, bytes, now_ns, now_ns},
              sizeof(struct pti_paging), 0);
}

int cuGraphCreate(void **graph, unsigned flags UNUSED)
{
    unsigned *number = *graph = malloc(sizeof *number);
    if (number)
        *number = ++graphs_made;
    return !number;
}

int cuGraphDebugDotPrint(void *graph, const char *path, unsigned flags UNUSED)
{
    unsigned number = *(unsigned *)graph;
    FILE *file = fopen(path, "w");
    if (!file)
        return 1;
    fprintf(file, "digraph dot {\nsubgraph cluster_%u {\nlabel=\"graph_%u\";\n}\n}\n", number, number);
    return fclose(file);
}

int cuGraphDestroy(void *graph)
{
    free(graph);
    return 0;
}

void fake_update_graphs(void)
{
    graph_updater = (pid_t)syscall(SYS_gettid);
}

pid_t fake_graph_updater(void)
{
    return graph_updater;
}

void fake_begin_capture(void)
{
    leave(enter(CALL_BEGIN_CAPTURE, NULL));
    capturing = true;
    graphs_made++;
}

void fake_end_capture(void)
{
    capturing = false;
    leave(enter(CALL_END_CAPTURE, NULL));
}

void fake_launch_graph(void)
{
    struct fake_call call = enter(CALL_GRAPH_LAUNCH, NULL);
    int64_t start_ns = world_now();
    uint32_t id = emit_call_as(PTI_KIND_DRIVER, CALL_GRAPH_LAUNCH, start_ns + 1, call.correlation);
    emit_call_as(PTI_KIND_RUNTIME, CALL_RUNTIME_GRAPH_LAUNCH, start_ns, id);
    struct pti_graph whole = {PTI_KIND_WHOLE_GRAPH,  id, .device = (uint32_t)current, GRAPH_ID,
                              (uint32_t)current + 1, 7};
    for (size_t node = 0; node < node_count; node++) {
        run_kernel(nodes[node].name, nodes[node].duration_ns, id, GRAPH_ID);
        whole.end = (uint64_t)queued_until_ns;
        whole.start = node ? whole.start : whole.end - (uint64_t)nodes[node].duration_ns;
    }
    fake_emit(&whole, sizeof whole, (int64_t)whole.end);
    leave(call);
}

void fake_copy(uint64_t bytes, int64_t duration_ns)
{
    int64_t start_ns = enqueue(duration_ns, true);
    struct pti_memcpy copy = {PTI_KIND_MEMCPY,
                              .copy_kind = 1,
                              .source_memory = 1,
                              .target_memory = 3,
                              .bytes = bytes,
                              .start = (uint64_t)start_ns,
                              .end = (uint64_t)queued_until_ns,
                              .device = (uint32_t)current,
                              .context = (uint32_t)current + 1,
                              .stream = 7};
    fake_emit(&copy, sizeof copy, queued_until_ns);
}

int cuLaunchKernel(void *function, unsigned grid_x UNUSED, unsigned grid_y UNUSED, unsigned grid_z UNUSED,
                   unsigned block_x UNUSED, unsigned block_y UNUSED, unsigned block_z UNUSED,
                   unsigned shared_bytes UNUSED, void *stream UNUSED, void **arguments UNUSED,
                   void **extra UNUSED)
{
    fake_launch(function, 1000000);
    return 0;
}
