#include "base/array.h"
#include "base/text.h"
#include "cli/cli.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdarg.h>
#include <string.h>
#include <unistd.h>

static const struct command *running;

void cli_warn(const char *text)
{
    fputs("gputally: ", stderr);
    text_print(stderr, text, -1);
    fputc('\n', stderr);
    fflush(stderr);
}

int cli_fail(const struct error *error)
{
    cli_warn(error->message);
    if (running && running->runs_a_program)
        return EXIT_OWN_FAILURE;
    return error->code == ERROR_ARGUMENT ? EXIT_USAGE : EXIT_FAILURE;
}

int cli_usage(const char *format, ...)
{
    struct error error = {.code = ERROR_ARGUMENT};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error.message, sizeof error.message, format, arguments);
    va_end(arguments);
    text_append(error.message, sizeof error.message, "; see `gputally %s%s--help`",
                running ? running->name : "", running ? " " : "");
    return cli_fail(&error);
}

static int print_help(void)
{
    puts("Usage: gputally COMMAND [OPTIONS]\n\nWhat the GPU did, for whom, and at what cost in time and "
         "energy.\n\nCommands:");
    for (size_t i = 0; commands[i]; i++)
        if (commands[i]->name)
            printf("  %-9s %s\n", commands[i]->name, commands[i]->summary);
    puts("\n`gputally COMMAND --help` tells more.\n\nExample:\n  gputally run -- python train.py");
    return EXIT_SUCCESS;
}

static const struct command *find_command(const char *name)
{
    for (size_t i = 0; commands[i]; i++)
        if (commands[i]->name && strcmp(commands[i]->name, name) == 0)
            return commands[i];
    return NULL;
}

static int dispatch(int argc, char **argv)
{
    if (strcmp(program_invocation_short_name, nvprof_command.name) == 0) {
        running = &nvprof_command;
        return running->run(argc - 1, argv + 1);
    }
    if (argc < 2 && status_print)
        return status_print();
    bool wants_help = argc < 2 || strcmp(argv[1], "help") == 0 || strcmp(argv[1], "--help") == 0 ||
                      strcmp(argv[1], "-h") == 0;
    if (wants_help && argc <= 2)
        return print_help();
    if (strcmp(argv[1], "--version") == 0)
        return puts("gputally " GPUTALLY_VERSION) < 0;
    int name = wants_help ? 2 : 1, first = 0;
    running = find_command(argv[name]);
    if (!running)
        return cli_usage("there is no command '%s'", argv[name]);
    if (running->parses_itself && !wants_help)
        return running->run(argc - name - 1, argv + name + 1);
    struct error error;
    if (options_parse(running, argc - name, argv + name, &first, &wants_help, &error))
        return cli_usage("%s", error.message);
    if (!wants_help)
        return running->run(argc - name - first, argv + name + first);
    options_print_help(running, stdout);
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    /* A closed standard stream must not lend its number to one of our files. The program finds it closed. */
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDWR | O_CLOEXEC);
    setvbuf(stderr, NULL, _IOLBF, BUFSIZ);
    int status = dispatch(argc, argv);
    /* A reader that has seen enough, such as head, is no failure. */
    struct pollfd output = {.fd = STDOUT_FILENO};
    if ((fflush(stdout) == 0 && !ferror(stdout)) || poll(&output, 1, 0) == 1)
        return status;
    struct error error;
    error_set(&error, ERROR_IO, "cannot write the output: %s", strerror(errno));
    return cli_fail(&error);
}
