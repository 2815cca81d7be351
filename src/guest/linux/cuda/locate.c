#include "guest/linux/cuda/locate.h"

#include "base/array.h"
#include "base/list.h"
#include "guest/settings.h"
#include "ring/cupti_names.h"
#include "ring/protocol.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <string.h>

/* Where libcupti lies from libcudart: a wheel of 13 or conda, a wheel of 11 or 12, and two
 * toolkit layouts. */
static const char *const from_runtime[] = {".", "../../cuda_cupti/lib", "../extras/CUPTI/lib64",
                                           "../../../extras/CUPTI/lib64"};

struct loaded {
    const char *prefix;
    char path[PATH_MAX];
};

static int match_loaded(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    struct loaded *wanted = context;
    const char *slash = strrchr(info->dlpi_name, '/');
    if (!slash || strncmp(slash + 1, wanted->prefix, strlen(wanted->prefix)) != 0)
        return 0;
    snprintf(wanted->path, sizeof wanted->path, "%s", info->dlpi_name);
    return 1;
}

/* A library stays loaded even if it is refused: CUPTI hooks the driver and cannot be unloaded safely. */
static bool try_path(const char *path, locate_visitor *visit)
{
    void *library = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
    if (!library)
        return false;
    struct cupti cupti;
    cupti.set_thread_id_type = dlsym(library, "cuptiSetThreadIdType");
    cupti.configure_paging = dlsym(library, "cuptiActivityConfigureUnifiedMemoryCounter");
    cupti.timestamp = dlsym(library, "cuptiGetTimestamp");
    cupti.list_domains = dlsym(library, "cuptiSupportedDomains");
    cupti.subscribe = dlsym(library, "cuptiSubscribe");
    cupti.unsubscribe = dlsym(library, "cuptiUnsubscribe");
    cupti.enable_domain = dlsym(library, "cuptiEnableDomain");
    cupti.enable_callback = dlsym(library, "cuptiEnableCallback");
    cupti.enable_driver_call = dlsym(library, "cuptiActivityEnableDriverApi");
    cupti.enable_runtime_call = dlsym(library, "cuptiActivityEnableRuntimeApi");
    return (cupti.get_version = dlsym(library, "cuptiGetVersion")) &&
           (cupti.register_callbacks = dlsym(library, "cuptiActivityRegisterCallbacks")) &&
           (cupti.enable = dlsym(library, "cuptiActivityEnable")) &&
           (cupti.disable = dlsym(library, "cuptiActivityDisable")) &&
           (cupti.flush_all = dlsym(library, "cuptiActivityFlushAll")) &&
           (cupti.next_record = dlsym(library, "cuptiActivityGetNextRecord")) &&
           (cupti.dropped_records = dlsym(library, "cuptiActivityGetNumDroppedRecords")) &&
           (cupti.callback_name = dlsym(library, "cuptiGetCallbackName")) && visit(&cupti, path);
}

static bool try_beside_runtime(const char *soname, locate_visitor *visit)
{
    struct loaded runtime = {.prefix = "libcudart"};
    if (!dl_iterate_phdr(match_loaded, &runtime))
        return false;
    *strrchr(runtime.path, '/') = '\0';
    for (size_t i = 0; i < COUNT_OF(from_runtime); i++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%.4000s/%s/%s", runtime.path, from_runtime[i], soname);
        if (try_path(path, visit))
            return true;
    }
    return false;
}

static bool try_recorders_list(int driver_version, locate_visitor *visit)
{
    char path[PATH_MAX];
    for (const char *list = settings_text(RING_CANDIDATES_VARIABLE);
         list_next(&list, ':', path, sizeof path);)
        if (*path && cupti_fits_driver(path, driver_version) && try_path(path, visit))
            return true;
    return false;
}

void locate_cupti(int driver_version, locate_visitor *visit)
{
    /* Two CUPTIs in one process fight over the driver, so a loaded one is the only choice. */
    struct loaded own = {.prefix = "libcupti"};
    const char *chosen = settings_text(RING_CUPTI_VARIABLE);
    if (dl_iterate_phdr(match_loaded, &own))
        chosen = own.path;
    if (chosen && *chosen) {
        try_path(chosen, visit);
        return;
    }
    for (size_t i = 0; i < COUNT_OF(cupti_sonames); i++)
        if (cupti_fits_driver(cupti_sonames[i], driver_version) &&
            try_beside_runtime(cupti_sonames[i], visit))
            return;
    if (try_recorders_list(driver_version, visit))
        return;
    for (size_t i = 0; i < COUNT_OF(cupti_sonames); i++)
        if (cupti_fits_driver(cupti_sonames[i], driver_version) && try_path(cupti_sonames[i], visit))
            return;
}
