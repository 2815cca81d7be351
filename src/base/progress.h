/* How long work tells its caller how far it is. */
#pragma once

/* Gets a fraction from 0 to 1, often. Wherever one is taken it may be NULL. */
typedef void progress_function(double fraction);
