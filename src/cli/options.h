/* A command is one table of options, which gives both its parsing and its help. */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

enum { EXIT_USAGE = 2 };

enum option_type {
    OPTION_FLAG,   /* bool */
    OPTION_TEXT,   /* const char * */
    OPTION_LIST,   /* const char *; repeats are joined by commas */
    OPTION_COUNT,  /* int64_t, above 0 */
    OPTION_NUMBER, /* double, above 0 */
    OPTION_SIZE,   /* int64_t bytes */
};

/* A table ends with a row that has no name. */
struct option_spec {
    const char *name;
    char letter;
    enum option_type type;
    void *target;
    const char *value_name, *help;
};

enum { MAX_OPTION_TABLES = 6 };

struct command {
    const char *name, *summary, *arguments, *example;
    const struct option_spec *options[MAX_OPTION_TABLES];
    bool runs_a_program; /* options end at the first other word, and bad usage exits with 125 */
    bool parses_itself;  /* `run` gets every word after the command's name */
    int (*run)(int count, char **arguments);
};

/* Fills the options' targets, and leaves the other words from `*first` on. */
int options_parse(const struct command *command, int argc, char **argv, int *first, bool *wants_help,
                  struct error *error);
void options_print_help(const struct command *command, FILE *out);
