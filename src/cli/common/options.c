#include "cli/common/options.h"

#include "cli/common/suggestion.h"
#include "text/parse.h"
#include "text/text.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>

enum { FIRST_CODE = 256, HELP_COLUMN = 28, HELP_WIDTH = 100 };

size_t options_list(const struct command *command, const struct option_spec *specs[MAX_OPTIONS])
{
    static const struct option_spec help = {"help", 'h', OPTION_FLAG, NULL, NULL, "Show this help"};
    size_t count = 0;
    for (int table = 0; table < MAX_OPTION_TABLES; table++)
        for (const struct option_spec *spec = command->options[table];
             spec && spec->name && count + 1 < MAX_OPTIONS; spec++)
            specs[count++] = spec;
    specs[count++] = &help;
    return count;
}

static int extend_list(const char **list, const char *text, struct error *error)
{
    char *joined;
    if (asprintf(&joined, "%s%s%s", *list ? *list : "", *list ? "," : "", text) < 0)
        return fail_memory(error);
    free((char *)*list);
    *list = joined;
    return 0;
}

static int assign(const struct option_spec *spec, const char *text, struct error *error)
{
    const char *expected = NULL;
    if (spec->type == OPTION_LIST)
        return extend_list(spec->target, text, error);
    if (spec->type == OPTION_FLAG)
        *(bool *)spec->target = true;
    else if (spec->type == OPTION_TEXT)
        *(const char **)spec->target = text;
    else if (spec->type == OPTION_COUNT && !parse_integer(text, 1, INT32_MAX, spec->target))
        expected = "a whole number above 0";
    else if (spec->type == OPTION_NUMBER && !(parse_number(text, spec->target) &&
                                              *(double *)spec->target > 0 && *(double *)spec->target <= 1e9))
        expected = "a number above 0";
    else if (spec->type == OPTION_SECONDS &&
             !(parse_number(text, spec->target) && *(double *)spec->target >= 0))
        expected = "a number of seconds";
    else if (spec->type == OPTION_SIZE && !parse_size(text, spec->target))
        expected = "a size such as 500M or 2G";
    return expected ? fail(error, ERROR_ARGUMENT, "--%s needs %s, not '%s'", spec->name, expected, text) : 0;
}

/* Says what is wrong with the word at which getopt stopped. */
static int refuse(const struct option_spec **specs, size_t count, const char *word, struct error *error)
{
    char name[64];
    bool is_long = text_starts_with(word, "--");
    text_copy(name, sizeof name, word + (is_long ? 2 : 1));
    name[strcspn(name, "=")] = '\0';
    if (is_long && optopt)
        return fail(error, ERROR_ARGUMENT, "--%s takes no value", name);
    struct suggestion suggestion = {.typed = name};
    for (size_t i = 0; i < count; i++)
        suggestion_consider(&suggestion, specs[i]->name);
    if (is_long)
        error_set(error, ERROR_ARGUMENT, "there is no option --%s", name);
    else
        error_set(error, ERROR_ARGUMENT, "there is no option -%c", optopt);
    if (suggestion.best)
        text_append(error->message, sizeof error->message, " (did you mean --%s?)", suggestion.best);
    return ERROR_ARGUMENT;
}

int options_parse(const struct command *command, int argc, char **argv, int *first, bool *wants_help,
                  struct error *error)
{
    const struct option_spec *specs[MAX_OPTIONS];
    size_t count = options_list(command, specs);
    struct option longs[MAX_OPTIONS + 1] = {{0}};
    char letters[2 * MAX_OPTIONS + 3];
    text_copy(letters, sizeof letters, command->runs_a_program ? "+:" : ":");
    for (size_t i = 0; i < count; i++) {
        bool has_value = specs[i]->type != OPTION_FLAG;
        longs[i] = (struct option){specs[i]->name, has_value, NULL,
                                   specs[i]->letter ? specs[i]->letter : FIRST_CODE + (int)i};
        if (specs[i]->letter)
            text_append(letters, sizeof letters, "%c%s", specs[i]->letter, has_value ? ":" : "");
    }
    opterr = 0;
    for (int code, word = 1; (code = getopt_long(argc, argv, letters, longs, NULL)) != -1; word = optind) {
        /* The parser passes over arguments on its way to an option. */
        while (argv[word][0] != '-' || !argv[word][1])
            word++;
        size_t i = 0;
        while (i < count && longs[i].val != code)
            i++;
        if (code == ':')
            return fail(error, ERROR_ARGUMENT, "%s needs a value", argv[optind - 1]);
        if (i == count)
            return refuse(specs, count, argv[word], error);
        if (!specs[i]->target)
            *wants_help = true;
        else if (assign(specs[i], optarg, error))
            return error->code;
    }
    *first = optind;
    return 0;
}

void options_print_help(const struct command *command, FILE *out)
{
    const struct option_spec *specs[MAX_OPTIONS];
    size_t count = options_list(command, specs);
    fprintf(out, "Usage: gputally %s [OPTIONS]%s%s\n\n%s.\n\nOptions:\n", command->name,
            *command->arguments ? " " : "", command->arguments, command->summary);
    for (size_t i = 0; i < count; i++) {
        char left[96] = "      ";
        if (specs[i]->letter)
            snprintf(left, sizeof left, "  -%c, ", specs[i]->letter);
        text_append(left, sizeof left, "--%s %s", specs[i]->name,
                    specs[i]->value_name ? specs[i]->value_name : "");
        if (strlen(left) < HELP_COLUMN)
            fprintf(out, "%-*s", HELP_COLUMN, left);
        else
            fprintf(out, "%s\n%*s", left, HELP_COLUMN, "");
        text_print_wrapped(out, specs[i]->help, HELP_COLUMN, HELP_WIDTH);
    }
    fprintf(out, "\nExample:\n  %s\n", command->example);
}
