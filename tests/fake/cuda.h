/* A fake libcuda.so.1: the real driver's calls that gputally makes, and a few of its own for
 * test programs. */
#pragma once

#include "guest/linux/cuda/cupti_abi.h"

#include <stdbool.h>
#include <sys/types.h>

enum {
    CALL_DEVICE_COUNT = 4,
    CALL_ALLOCATE = 20,
    CALL_SYNCHRONIZE = 165,
    CALL_ALLOCATE_MANAGED = 206,
    CALL_LAUNCH = 211,
    CALL_DRIVER_ALLOCATE = 243,
    CALL_PROFILER_START = 308,
    CALL_PROFILER_STOP = 309,
    CALL_DRIVER_LAUNCH = 307,
    CALL_RUNTIME_GRAPH_LAUNCH = 311,
    CALL_BEGIN_CAPTURE = 492,
    CALL_END_CAPTURE = 494,
    CALL_GRAPH_LAUNCH = 504
};

/* How the fake CUPTI hears of a record. It may hand it out from `ready_ns` on. */
typedef void fake_listener(const void *record, size_t size, int64_t ready_ns);

struct fake_call {
    uint32_t kind, id, correlation;
    const char *symbol;
    bool hooked;
};

/* And of a call's entry and, if it returned true for that, of its exit. */
typedef bool fake_hook(const struct fake_call *call, int site);

#pragma GCC visibility push(default)
int cuInit(unsigned flags);
int cuDriverGetVersion(int *version);
int cuDeviceGetCount(int *count);
int cuDeviceGet(int *device, int ordinal);
int cuDeviceGetUuid_v2(uint8_t uuid[16], int device);
int cuDeviceGetName(char *name, int size, int device);
int cuGraphCreate(void **graph, unsigned flags);
int cuGraphDebugDotPrint(void *graph, const char *path, unsigned flags);
int cuGraphDestroy(void *graph);
int cuDevicePrimaryCtxRetain(void **context, int device);
int cuDevicePrimaryCtxRelease_v2(int device);
int cuCtxSetCurrent(void *context);
int cuCtxSynchronize(void);
int cuProfilerStart(void);
int cuProfilerStop(void);
int cuMemAlloc_v2(uint64_t *pointer, size_t bytes);
int cuModuleLoadData(void **module, const void *image);
int cuModuleGetFunction(void **function, void *module, const char *name);
int cuLaunchKernel(void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                   unsigned block_y, unsigned block_z, unsigned shared_bytes, void *stream, void **arguments,
                   void **extra);

void fake_listen(fake_listener *listener);
void fake_emit(const void *record, size_t size, int64_t ready_ns);
/* CUPTI reads its own clock as a call begins and ends, on the caller's thread. */
void fake_time_calls(int64_t (*clock)(void));
void fake_hook_calls(fake_hook *hook);
/* A kernel whose name starts with "light" draws no power. */
void fake_launch(const char *name, int64_t duration_ns);
/* From now on the calling thread is taken to update a graph whenever it runs. */
void fake_update_graphs(void);
pid_t fake_graph_updater(void); /* or 0 */
/* In between, launches run nothing and make a graph. */
void fake_begin_capture(void);
void fake_end_capture(void);
void fake_launch_graph(void);
bool fake_has_context(void);
bool fake_has_graph(void);
/* Whether a thread but the caller's is between a launch's entry and its exit. */
bool fake_others_launch(void);
void fake_copy(uint64_t bytes, int64_t duration_ns);
/* A call of the runtime, or of the driver if the name says so, that only returns this. */
void fake_call(const char *name, uint32_t result);
/* The name that CUPTI gives a call, or NULL. */
const char *fake_call_name(uint32_t kind, uint32_t id);
/* A kernel that spends its time on faults, by which it brings this much memory in from the host. */
void fake_launch_faulting(const char *name, int64_t duration_ns, uint64_t bytes);
/* The host touches unified memory that is on the GPU. */
void fake_page_out(uint64_t bytes);
#pragma GCC visibility pop
