/* The few calls that the guest makes to the CUDA driver. None of them makes a context. */
#pragma once

#include <stdbool.h>

/* Binds to the driver that loaded us, and returns its CUDA version, such as 13000, or 0. */
int driver_bind(void);
/* Tells the recorder, once, which card each ordinal is. False until the driver has finished starting. */
bool driver_describe_devices(void);
/* For a new reader. */
void driver_forget_described(void);
/* Makes one harmless call that CUPTI records. */
void driver_probe(void);
/* Makes an empty graph, has the driver write it to a file in Graphviz's language, and destroys it. */
bool driver_draw_new_graph(const char *path);
