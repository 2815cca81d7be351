/* Records a job that is already running, for a while. */
#pragma once

#include "launch/linux/stack_reader.h"
#include "os/path.h"
#include "record/recorder.h"
#include "trace/collector.h"

struct attach_options {
    pid_t pid;       /* with its descendants */
    const char *job; /* or Slurm's id */
    int64_t duration_ns;
    const char *path; /* expanded; NULL keeps the recording only until attach_close */
    enum path_policy policy;
    bool no_trace; /* all are watched from outside */
    struct wake_options wake;
    bool (*sleep_until)(int64_t deadline_ns); /* false ends the recording early */
};

struct attach_target {
    pid_t pid;
    int64_t start_ticks;
    struct stack_reader reader;  /* of one without a guest */
    bool has_guest, lacks_guest; /* it lacks one only if it has the driver */
};

struct attachment {
    struct recorder *recorder;
    ARRAY(struct attach_target) targets;
    char temporary[PATH_MAX];
};

/* This process must have one thread. On success recorder_result tells of the job. Close it after a failure
 * too. */
int attach_record(struct attachment *attachment, const struct attach_options *options, struct error *error);
void attach_close(struct attachment *attachment);
