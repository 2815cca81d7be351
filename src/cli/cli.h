/* What the subcommands share. */
#pragma once

#include "cli/options.h"

enum { EXIT_OWN_FAILURE = 125, EXIT_CANNOT_EXECUTE = 126, EXIT_NOT_FOUND = 127 };

extern const struct command run_command, report_command, import_command;

/* Prints one line on standard error. */
void cli_warn(const char *text);
/* Prints the error, and returns the running command's exit status for it. */
int cli_fail(const struct error *error);
/* The same for bad usage. */
int cli_usage(const char *format, ...) __attribute__((format(printf, 1, 2)));
