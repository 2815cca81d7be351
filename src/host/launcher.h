/* What Slurm, an MPI launcher or torchrun says of this process, in its environment. */
#pragma once

#include <stdint.h>

/* NULL if there is none. */
const char *launcher_job(void);
/* -1 if there is none. */
int32_t launcher_rank(void);
