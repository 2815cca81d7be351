/* What a guest and the recorder agree on. docs/tracing.md describes the exchange.
 *
 * Records are versioned by RING_VERSION and carry their length. A type may gain fields at its end, and
 * the recorder skips types that it does not know. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#define RING_SOCKET_VARIABLE "GPUTALLY_SOCKET"          /* the name of the recorder's local channel */
#define RING_INJECTION_VARIABLE "CUDA_INJECTION64_PATH" /* the guest, for the driver */
#define RING_NVTX_VARIABLE "NVTX_INJECTION64_PATH"      /* and for NVTX */
#define RING_GUEST_VARIABLE "GPUTALLY_GUEST"            /* on Windows, for libgputally */
#define RING_LAYERS_VARIABLE "OPENCL_LAYERS"            /* for an OpenCL loader that has layers */
#define RING_ICDS_VARIABLE "OCL_ICD_FILENAMES"          /* and for one that has none */
#define RING_COPY_PREFIX "GPUTALLY_"                    /* before the name of either, for a copy of it */
#define RING_CALIBRATE_VARIABLE "GPUTALLY_CALIBRATE_MS" /* how long to pause in all */
#define RING_API_VARIABLE "GPUTALLY_API_TRACE"          /* "1": record every API call */
#define RING_OPERATORS_VARIABLE "GPUTALLY_OPERATORS"    /* "1": PyTorch's operators are ranges */
#define RING_RANGES_VARIABLE "GPUTALLY_RANGES"          /* "0": record no ranges */
#define RING_STACKS_VARIABLE "GPUTALLY_STACKS"          /* "0", "1" or "no-reading" */
#define RING_GRAPHS_VARIABLE "GPUTALLY_WHOLE_GRAPHS"    /* "1": a record for a graph, not for each node */
#define RING_TURNS_VARIABLE "GPUTALLY_TURNS"            /* "1": trace only in the turns that are ordered */
#define RING_PINNING_VARIABLE "GPUTALLY_PINNING"        /* "0": keeping a thread to a CPU would kill */
#define RING_CUPTI_VARIABLE "GPUTALLY_CUPTI"            /* the user's choice of libcupti */
#define RING_CANDIDATES_VARIABLE "GPUTALLY_CUPTI_FOUND" /* libcuptis on this machine, separated by ':' */

/* The names of the memfd. With no recorder to connect to, a guest is dormant: it keeps its ring open, for a
 * reader to find in /proc/PID/fd. */
#define RING_NAME_CONNECTED "gputally-ring"
#define RING_NAME_DORMANT "gputally-dormant"

enum {
    RING_MAGIC = 0x474e5254,
    RING_VERSION = 1,
    RING_CONTROL_BYTES = 4096,
    RING_DATA_BYTES = 32 << 20,
    RING_MAX_NAME_BYTES = 16384,
    RING_MAX_RECORD_BYTES = RING_MAX_NAME_BYTES + 64,
    RING_NAME_SLOTS = 16384,
    RING_FIRST_OPENCL_DEVICE = 64,
    RING_MAX_DEVICES = 96,
    RING_LOCATION_SLOTS = 16384,
    RING_MAX_DEPTH = 1024,
};

/* A turn of some length begins this long after its order. */
enum { RING_TURN_LEAD_NS = 20000000 };

enum ring_state { RING_STARTING, RING_TRACING, RING_FINISHED, RING_UNTRACED };
enum ring_order { RING_ORDER_STOP = 1, RING_ORDER_NO_STACKS = 2, RING_ORDER_NO_RANGES = 4 };

/* The first page of the shared memory. Times are CLOCK_REALTIME, as CUPTI's are. */
struct ring_control {
    uint32_t magic, version;
    /* Written by the guest. */
    _Alignas(64) _Atomic uint64_t head;
    _Atomic uint64_t dropped_by_ring, dropped_by_cupti;
    _Atomic int64_t flushed_ns; /* when CUPTI last had no record left */
    _Atomic int64_t cpu_ns;     /* spent on forwarding records */
    _Atomic uint32_t state;
    _Atomic uint32_t call_cost_ns, range_cost_ns; /* what recording one costs a thread; 0 until measured */
    _Atomic uint32_t served_reader;               /* the ring's records from the tail on are for this one */
    /* Written by the recorder. */
    _Alignas(64) _Atomic uint64_t tail;
    _Atomic uint32_t orders;
    _Atomic int64_t cadence_ns; /* of the power sensor; 0 if it is not known */
    /* For a guest that traces in turns. A new number in `turn` ends the last and, unless 0, begins one. */
    _Atomic uint32_t reader, turn;
    _Atomic int64_t turn_ns;   /* how long it is to last; 0 for as long as it is wanted */
    _Atomic uint32_t doorbell; /* a futex; it moves with each order, and all the while the reader lives */
};

enum ring_type {
    RING_PADDING,
    RING_NAME,
    RING_ACTIVITY,
    RING_DEVICE,
    RING_CONTEXT,
    RING_STATUS,
    RING_CALIBRATION,
    RING_PAGING,
    RING_NOTICE,
    RING_LOCATION,
    RING_STACK,
    RING_STACK_STATUS,
    RING_TURN
};

struct ring_header {
    uint32_t size; /* of the whole record; a multiple of 8 */
    uint32_t type;
};

/* Gives a slot its text, until the next record for the same slot. The terminated text follows. */
struct ring_name {
    struct ring_header header;
    uint32_t slot, unused;
};

enum ring_kind {
    RING_KERNEL,
    RING_MEMCPY,
    RING_MEMSET,
    RING_API,
    RING_RANGE,
    RING_LOAD,
    RING_SWITCH_IN,
    RING_SWITCH_OUT,
    RING_KIND_COUNT
};

enum ring_range_role { RING_NESTED, RING_UNNESTED, RING_MODULE, RING_OPERATOR, RING_BACKWARD };

struct ring_activity {
    struct ring_header header;
    int64_t start_ns, end_ns;
    uint64_t bytes;
    int32_t name_slot; /* -1: none */
    int32_t device;    /* the process's own CUDA ordinal; -1: none */
    uint32_t context, stream, thread, correlation, graph;
    uint32_t shared_bytes, dynamic_shared_bytes; /* the first includes the second */
    uint32_t grid[3];
    uint16_t block[3], registers;
    uint8_t kind, copy_kind, source_memory, target_memory;
    uint16_t detail; /* of a call, its result; of a range, its enum ring_range_role */
};

struct ring_device {
    struct ring_header header;
    uint32_t ordinal; /* CUDA's. OpenCL's count from RING_FIRST_OPENCL_DEVICE. */
    uint8_t uuid[16]; /* under MIG, the instance's; all zeros if it has none */
    char name[100];
};

struct ring_context {
    struct ring_header header;
    uint32_t context, device;
};

enum ring_calibration_state {
    RING_CALIBRATION_WAITING,
    RING_CALIBRATION_BEGUN,
    RING_CALIBRATION_DONE,
    RING_CALIBRATION_CUT,
    RING_CALIBRATION_REFUSED
};

struct ring_calibration {
    struct ring_header header;
    int64_t start_ns, end_ns; /* a start of 0 is none yet */
    uint32_t state, graph_launches;
};

/* What unified memory's paging did since the last such record. */
struct ring_paging {
    struct ring_header header;
    int64_t start_ns, end_ns;
    uint32_t faults, fault_us;
    uint64_t in_bytes, out_bytes;
};

enum ring_notice_code {
    RING_RANGES_LOST,
    RING_OPERATORS_ABSENT,  /* they were asked for, and the hook never ran */
    RING_OPERATORS_YIELDED, /* to another profiler */
    RING_MODULES_YIELDED,   /* to torch.compile */
    RING_OPENCL_UNTIMED,    /* commands of a queue that has no profiling */
    RING_OPENCL_LATE,       /* commands from after the guest's exit handler */
    RING_NOTICE_COUNT
};

/* Something that the report's reader must be told. */
struct ring_notice {
    struct ring_header header;
    uint32_t code, count;
};

enum ring_turn_stage {
    RING_TURN_BEGUN,   /* what is launched from now on has a record */
    RING_TURN_ENDED,   /* and from now on none; records of earlier launches may follow */
    RING_TURN_FINISHED /* nothing follows. A turn that was refused has only this. */
};

struct ring_turn {
    struct ring_header header;
    int64_t time_ns;
    uint32_t turn, stage;
};

enum ring_status_code {
    RING_CUPTI_READY,
    RING_CUPTI_ABSENT,
    RING_CUPTI_REFUSED,
    RING_CUPTI_TAKEN,
    RING_CUPTI_IN_USE,    /* another profiler had it before a turn */
    RING_CUPTI_NO_PAUSE,  /* some thread was always inside a CUDA call, so a turn could not begin */
    RING_CUPTI_FORBIDDEN, /* to this user of a Jetson */
    RING_OPENCL_READY,
    RING_CUPTI_CAPTURING, /* the program kept capturing graphs, so a turn could not begin */
    RING_CUPTI_NOT_ALONE  /* it has graphs, and its threads could not be held for the first turn */
};

struct ring_status {
    struct ring_header header;
    uint32_t code;
    uint32_t detail; /* CUPTI's version, or its error code when refused */
    char path[512];
};

/* Gives a slot its place in the program, until the next record for the same slot. Three terminated texts
 * follow: the file, the function, and what is called there. */
struct ring_location {
    struct ring_header header;
    uint64_t address; /* of native code, within the file; 0 for Python */
    uint32_t slot;
    int32_t line;
};

/* `depth` slots of locations follow, of 16 bits each, the outermost first. See struct stack_sample. */
struct ring_stack {
    struct ring_header header;
    int64_t time_ns, duration_ns;
    uint32_t thread;
    uint16_t depth, looks;
    uint8_t collecting;
};

enum ring_stacks_code {
    RING_STACKS_SAMPLING,
    RING_STACKS_REFUSED,
    RING_STACKS_UNKNOWN,
    RING_STACKS_FORBIDDEN /* from outside */
};

struct ring_stack_status {
    struct ring_header header;
    uint64_t taken, dropped; /* so far */
    uint32_t code;
    uint32_t detail; /* in the codes' order: the limit on threads if it was met, errno, Python's minor
                        version, errno */
};
