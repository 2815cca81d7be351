#include "trace/cupti_search.h"

#include "base/array.h"
#include "base/text.h"

#include <glob.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

const char cupti_advice[] = "Get one with `pip install nvidia-cuda-cupti` (for CUDA 12: "
                            "nvidia-cuda-cupti-cu12) or the CUDA toolkit, or name one with --cupti.";

static const char *const below_prefix[] = {
    "lib/python3*/site-packages/nvidia/{cu1?,cuda_cupti}/lib",
    "lib/python3*/dist-packages/nvidia/{cu1?,cuda_cupti}/lib",
    "{lib,lib64,extras/CUPTI/lib64}",
};

static void search_prefix(const char *prefix, char *found, size_t size)
{
    for (size_t i = 0; prefix && *prefix && i < COUNT_OF(below_prefix); i++) {
        char pattern[PATH_MAX], path[PATH_MAX];
        glob_t matches;
        snprintf(pattern, sizeof pattern, "%.3900s/%s/libcupti.so.{13,12,11.8}", prefix, below_prefix[i]);
        if (glob(pattern, GLOB_BRACE, NULL, &matches) != 0)
            continue;
        for (size_t match = 0; match < matches.gl_pathc; match++) {
            const char *resolved = realpath(matches.gl_pathv[match], path);
            if (resolved && !strstr(found, resolved) && strlen(found) + strlen(resolved) + 2 < size)
                text_append(found, size, "%s%s", *found ? ":" : "", resolved);
        }
        globfree(&matches);
    }
}

/* A link is not followed: a virtual environment's python points out of the environment. */
static void search_around(const char *program, char *found, size_t size)
{
    char prefix[PATH_MAX];
    const char *slash = strrchr(program, '/');
    if (slash) {
        snprintf(prefix, sizeof prefix, "%.*s/..", (int)(slash - program), program);
        search_prefix(prefix, found, size);
        return;
    }
    for (const char *at = getenv("PATH"); at && *at; at += *at == ':') {
        int length = (int)strcspn(at, ":");
        snprintf(prefix, sizeof prefix, "%.*s/%s", length, at, program);
        if (access(prefix, X_OK) == 0) {
            snprintf(prefix, sizeof prefix, "%.*s/..", length, at);
            search_prefix(prefix, found, size);
            return;
        }
        at += length;
    }
}

void cupti_search(const char *command, char *found, size_t size)
{
    static const char *const variables[] = {"VIRTUAL_ENV", "CONDA_PREFIX", "CUDA_HOME", "CUDA_PATH"};
    char user_prefix[PATH_MAX] = "";
    if (getenv("HOME"))
        snprintf(user_prefix, sizeof user_prefix, "%s/.local", getenv("HOME"));
    found[0] = '\0';
    if (command)
        search_around(command, found, size);
    for (size_t i = 0; i < COUNT_OF(variables); i++)
        search_prefix(getenv(variables[i]), found, size);
    search_around("nvcc", found, size);
    search_prefix("/usr/local/cuda", found, size);
    search_around("python3", found, size);
    search_prefix(user_prefix, found, size);
    search_prefix("/usr/local", found, size);
    search_prefix("/usr/local/cuda-*", found, size);
}
