/* A command is one table of options, which gives its parsing, help, manual page and completions. */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

enum { EXIT_USAGE = 2 };

enum option_type {
    OPTION_FLAG,    /* bool */
    OPTION_TEXT,    /* const char * */
    OPTION_LIST,    /* const char *; repeats are joined by commas */
    OPTION_COUNT,   /* int64_t, above 0 */
    OPTION_NUMBER,  /* double, above 0 */
    OPTION_SECONDS, /* double, 0 or above */
    OPTION_SIZE,    /* int64_t bytes */
};

/* A table ends with a row that has no name. */
struct option_spec {
    const char *name;
    char letter;
    enum option_type type;
    void *target;
    const char *value_name; /* shells complete FILE, FIGURE, PATH, FOLDER and choices such as on|off */
    const char *help;
};

enum { MAX_OPTION_TABLES = 6, MAX_OPTIONS = 64 };

struct command {
    const char *name, *summary, *arguments, *example;
    const struct option_spec *options[MAX_OPTION_TABLES];
    bool runs_a_program;      /* options end at the first other word, and bad usage exits with 125 */
    bool parses_itself;       /* `run` gets every word after the command's name */
    const char *replace_flag; /* what overwrites a file; NULL is --force */
    int (*run)(int count, char **arguments);
};

/* Gathers the rows of all its tables, with --help last. Returns their number. */
size_t options_list(const struct command *command, const struct option_spec *specs[MAX_OPTIONS]);
/* Fills the options' targets, and leaves the other words from `*first` on. */
int options_parse(const struct command *command, int argc, char **argv, int *first, bool *wants_help,
                  struct error *error);
void options_print_help(const struct command *command, FILE *out);
