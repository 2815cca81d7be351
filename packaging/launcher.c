/* The command that a wheel puts on the PATH. It becomes the real one, which lies in the Python package with
 * its libraries. A launcher in Python or sh would hand the measured program other signals and variables. */
#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { EXIT_OWN_FAILURE = 125 };

#define IN_PACKAGES "gputally-" GPUTALLY_VERSION ".dist-info/../gputally/bin/gputally"

/* From the folder of scripts: an environment or the user's own packages, and then `pip install --target`. */
static const char *const places[] = {"../lib*/p*/*-packages/" IN_PACKAGES, "../" IN_PACKAGES};

static void escape_for_glob(const char *text, char *escaped)
{
    for (; *text; text++) {
        if (strchr("\\*?[", *text))
            *escaped++ = '\\';
        *escaped++ = *text;
    }
    *escaped = '\0';
}

int main(int argc, char **argv)
{
    (void)argc;
    char folder[PATH_MAX], escaped[2 * PATH_MAX], pattern[3 * PATH_MAX];
    if (!realpath("/proc/self/exe", folder)) {
        perror("gputally: cannot find itself through /proc");
        return EXIT_OWN_FAILURE;
    }
    *strrchr(folder, '/') = '\0';
    escape_for_glob(folder, escaped);
    for (size_t i = 0; i < sizeof places / sizeof *places; i++) {
        glob_t found;
        snprintf(pattern, sizeof pattern, "%s/%s", escaped, places[i]);
        if (glob(pattern, 0, NULL, &found) != 0)
            continue;
        execv(found.gl_pathv[0], argv);
        fprintf(stderr, "gputally: cannot run %s: %s\n", found.gl_pathv[0], strerror(errno));
        globfree(&found);
        return EXIT_OWN_FAILURE;
    }
    fprintf(stderr, "gputally: its Python package is not installed beside %s: install it again\n", folder);
    return EXIT_OWN_FAILURE;
}
