/* Follows the processes on one GPU: their holds, memory, CPU time and the driver's samples. */
#pragma once

#include "device/backend.h"
#include "model/feed.h"

struct open_hold {
    int64_t pid;
    int32_t process, hold;
    bool from_start; /* it was there at the first look, and so perhaps long before */
};

struct client_watch {
    struct feed *feed;
    struct device *device;
    int32_t gpu;
    bool doubt_listed_pids, doubt_sampled_pids;
    int64_t sampled_until_ns, inspected_ns;
    double sampled_pct; /* how busy the card was, according to the samples last read */
    ARRAY(struct open_hold) open;
    client_array listed;
    client_sample_array sampled;
};

enum reading_state clients_list(struct client_watch *watch, const struct backend *backend);
enum reading_state clients_sample(struct client_watch *watch, const struct backend *backend);

void clients_free(struct client_watch *watch);
