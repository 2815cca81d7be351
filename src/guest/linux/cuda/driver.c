#include "guest/linux/cuda/driver.h"

#include "guest/channel.h"

#include <dlfcn.h>

static int (*get_count)(int *count);
static int (*get_device)(int *device, int ordinal);
static int (*get_uuid)(uint8_t uuid[16], int device);
static int (*get_name)(char *name, int size, int device);
static int (*create_graph)(void **graph, unsigned flags);
static int (*draw_graph)(void *graph, const char *path, unsigned flags);
static int (*destroy_graph)(void *graph);
static _Atomic bool described;

int driver_bind(void)
{
    static int version;
    if (get_count)
        return version;
    void *library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    if (!library)
        return 0;
    int (*get_version)(int *version) = dlsym(library, "cuDriverGetVersion");
    get_count = dlsym(library, "cuDeviceGetCount");
    get_device = dlsym(library, "cuDeviceGet");
    get_name = dlsym(library, "cuDeviceGetName");
    create_graph = dlsym(library, "cuGraphCreate");
    draw_graph = dlsym(library, "cuGraphDebugDotPrint");
    destroy_graph = dlsym(library, "cuGraphDestroy");
    get_uuid = dlsym(library, "cuDeviceGetUuid_v2");
    if (!get_uuid)
        get_uuid = dlsym(library, "cuDeviceGetUuid");
    return get_version && get_version(&version) == 0 ? version : 0;
}

bool driver_describe_devices(void)
{
    if (described || !get_count || !get_device || !get_name || !get_uuid)
        return true;
    int count = 0;
    if (get_count(&count) != 0)
        return false;
    for (int ordinal = 0; ordinal < count && ordinal < RING_FIRST_OPENCL_DEVICE; ordinal++) {
        struct ring_device record = {.ordinal = (uint32_t)ordinal};
        int device;
        if (get_device(&device, ordinal) != 0 || get_uuid(record.uuid, device) != 0)
            return false;
        get_name(record.name, sizeof record.name - 1, device);
        channel_lock();
        channel_send(RING_DEVICE, &record, sizeof record);
        channel_unlock();
    }
    described = true;
    return true;
}

void driver_forget_described(void)
{
    described = false;
}

void driver_probe(void)
{
    int count;
    if (get_count)
        get_count(&count);
}

bool driver_draw_new_graph(const char *path)
{
    void *graph;
    if (!create_graph || !draw_graph || !destroy_graph || create_graph(&graph, 0) != 0)
        return false;
    bool drawn = draw_graph(graph, path, 0) == 0;
    destroy_graph(graph);
    return drawn;
}
