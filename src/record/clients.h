/* Follows the processes on one GPU: their holds, memory, CPU time and the driver's samples. */
#pragma once

#include "device/backend.h"
#include "model/feed.h"

struct open_hold {
    int64_t pid;
    int32_t process, hold;
};

struct client_watch {
    struct feed *feed;
    struct device *device;
    int32_t gpu;
    bool doubt_listed_pids, doubt_sampled_pids;
    int64_t sampled_until_ns, inspected_ns;
    double sampled_pct; /* the sum of the samples last read */
    ARRAY(struct open_hold) open;
    client_array listed;
    client_sample_array sampled;
};

enum reading_state clients_list(struct client_watch *watch, const struct backend *backend);
enum reading_state clients_sample(struct client_watch *watch, const struct backend *backend);
/* How busy the card was, according to the samples last read, which cover this long. */
double clients_sampled_util_pct(const struct client_watch *watch, int64_t covered_ns);
void clients_free(struct client_watch *watch);
