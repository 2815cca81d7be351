/* The part of CUPTI's interface that the guest uses, valid from CUDA 10.0 to 13.x. Each record is the
 * prefix that all its versions share, except that `graph` is there only from 11.1.
 * tests/cli/test_declarations.py checks this file against NVIDIA's headers. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
    PTI_SUCCESS = 0,
    PTI_NOT_SUPPORTED = 27,
    PTI_ALREADY_SUBSCRIBED = 39,
    PTI_FLUSH_FORCED = 1,
    PTI_SYSTEM_THREAD_IDS = 1,
    PTI_DOMAIN_DRIVER = 1,
    PTI_DOMAIN_RUNTIME = 2,
    PTI_OBJECT_THREAD = 2,
    PTI_SWITCH_START = 1,
    PTI_SWITCH_END = 2,
    PTI_ENTER = 0,
    PTI_MAX_CALLBACK_ID = 2048,
    PTI_VERSION_11_1 = 14,
    PTI_VERSION_11_8 = 18,
    PTI_VERSION_13_1 = 130100,
};

enum {
    PTI_KIND_MEMCPY = 1,
    PTI_KIND_MEMSET = 2,
    PTI_KIND_DRIVER = 4,
    PTI_KIND_RUNTIME = 5,
    PTI_KIND_CONTEXT = 9,
    PTI_KIND_KERNEL = 10, /* the concurrent kind; kind 3 serialises the program */
    PTI_KIND_OVERHEAD = 17,
    PTI_KIND_PEER_COPY = 22,
    PTI_KIND_PAGING = 25,
    PTI_KIND_WHOLE_GRAPH = 51,
    PTI_KIND_SWITCH = 57,
};

enum {
    PTI_OVERHEAD_COMPILER = 1,
    PTI_OVERHEAD_MODULE_LOADING = 4 << 16,
    PTI_OVERHEAD_FUNCTION_LOADING = 5 << 16
};

enum { PTI_PAGING_ALL_DEVICES = 2 };
enum { PTI_PAGED_IN = 1, PTI_PAGED_OUT = 2, PTI_GPU_FAULTS = 4 };

struct pti_kernel {
    uint32_t kind;
    uint8_t unused_1[2];
    uint16_t registers;
    uint32_t unused_2[2];
    uint64_t start, end, completed;
    uint32_t device, context, stream;
    int32_t grid[3], block[3], static_shared, dynamic_shared;
    uint32_t unused_3[2], correlation;
    int64_t grid_id;
    const char *name;
    uint64_t unused_4[5];
    uint32_t unused_5, graph;
};

struct pti_memcpy {
    uint32_t kind;
    uint8_t copy_kind, source_memory, target_memory, flags;
    uint64_t bytes, start, end;
    uint32_t device, context, stream, correlation;
    uint64_t unused[3];
    uint32_t graph;
};

struct pti_peer_copy {
    uint32_t kind;
    uint8_t copy_kind, source_memory, target_memory, flags;
    uint64_t bytes, start, end;
    uint32_t device, context, stream, unused_1[4], correlation;
    uint64_t unused_2[2];
    uint32_t graph;
};

struct pti_memset {
    uint32_t kind, value;
    uint64_t bytes, start, end;
    uint32_t device, context, stream, correlation;
    uint16_t flags, memory;
    uint64_t unused[2];
    uint32_t graph;
};

struct pti_graph {
    uint32_t kind, correlation;
    uint64_t start, end;
    uint32_t device, graph, context, stream;
};

struct pti_api {
    uint32_t kind, callback_id;
    uint64_t start, end;
    uint32_t process, thread, correlation, result;
};

struct pti_overhead {
    uint32_t kind, overhead_kind, object_kind, process, thread, unused;
    uint64_t start, end;
};

struct pti_context {
    uint32_t kind, context, device;
};

struct pti_switch {
    uint32_t kind, context;
    uint64_t time;
    uint32_t operation;
};

struct pti_paging {
    uint32_t kind, counter;
    uint64_t value, start, end;
};

struct pti_paging_config {
    uint32_t scope, counter, device, enable;
};

struct pti_callback {
    int32_t site;
    const char *function;
    const void *parameters;
    const int *result;
    const char *symbol;
    void *context;
    uint32_t context_id;
    uint64_t *correlation_data;
    uint32_t correlation;
};

typedef void pti_callback_function(void *context, int domain, uint32_t callback_id,
                                   const struct pti_callback *call);
typedef void pti_request_function(uint8_t **buffer, size_t *size, size_t *max_records);
typedef void pti_complete_function(void *context, uint32_t stream, uint8_t *buffer, size_t size,
                                   size_t valid_size);

struct cupti {
    int (*get_version)(uint32_t *version);
    int (*register_callbacks)(pti_request_function *request, pti_complete_function *complete);
    int (*enable)(int kind);
    int (*disable)(int kind);
    int (*flush_all)(uint32_t flags);
    int (*next_record)(uint8_t *buffer, size_t valid_size, void **record);
    int (*dropped_records)(void *context, uint32_t stream, size_t *dropped);
    int (*callback_name)(int domain, uint32_t callback_id, const char **name);
    /* These may be absent. */
    int (*set_thread_id_type)(int type);
    int (*configure_paging)(struct pti_paging_config *config, uint32_t count);
    int (*timestamp)(uint64_t *time_ns);
    int (*list_domains)(size_t *count, int **domains);
    int (*subscribe)(void **subscriber, pti_callback_function *callback, void *context);
    int (*unsubscribe)(void *subscriber);
    int (*enable_domain)(uint32_t enable, void *subscriber, int domain);
    int (*enable_callback)(uint32_t enable, void *subscriber, int domain, uint32_t callback_id);
    int (*enable_driver_call)(uint32_t callback_id, uint8_t enable);
    int (*enable_runtime_call)(uint32_t callback_id, uint8_t enable);
};
