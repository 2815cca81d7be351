/* The seam between gputally and a vendor's driver. Any call through it may hang, so only the sampler's
 * threads make them. A device is used by one thread at a time. Times are the wall clock's. */
#pragma once

#include "base/array.h"
#include "model/metric.h"

enum reading_state {
    READING_OK,
    READING_EMPTY,  /* nothing new yet */
    READING_FAILED, /* this time; the next read may work */
    READING_UNSUPPORTED,
    READING_DENIED,
    READING_LOST,
};

struct reading {
    double value;
    enum reading_state state;
};

struct driver_facts {
    char version[96];
    int device_count;
    /* Whether the driver gives PIDs as a container sees them, in its list and in its samples. */
    bool translates_listed_pids, translates_sampled_pids;
};

struct device_facts {
    char name[96], uuid[96], bus_id[32];
    char instances[1024]; /* the UUIDs of MIG instances, separated by spaces */
    bool mig;
    double memory_total_bytes;
};

struct power_sample {
    int64_t wall_ns;
    double power_w;
};

struct client {
    int64_t pid;
    bool compute, graphics, mps;
    double memory_bytes;
};

struct client_sample {
    int64_t wall_ns, pid;
    double util_pct, memory_util_pct;
};

typedef ARRAY(struct power_sample) power_sample_array;
typedef ARRAY(struct client) client_array;
typedef ARRAY(struct client_sample) client_sample_array;

struct device;

/* Values come as the driver gave them, in the metric table's units; the caller judges them. */
struct backend {
    int (*open)(struct driver_facts *facts, struct error *error);
    void (*close)(void);
    enum reading_state (*attach)(int index, struct device **device, struct device_facts *facts);
    void (*detach)(struct device *device);
    /* Reads any device metric but METRIC_POWER. Metrics of one `tick` may share a costly query. */
    struct reading (*read)(struct device *device, enum metric metric, int64_t tick);
    /* These replace the array's contents. */
    enum reading_state (*read_power)(struct device *device, int64_t since_wall_ns,
                                     power_sample_array *samples);
    enum reading_state (*list_clients)(struct device *device, client_array *clients);
    enum reading_state (*sample_clients)(struct device *device, int64_t since_wall_ns,
                                         client_sample_array *samples);
};

extern const struct backend nvml_backend;
