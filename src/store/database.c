#include "store/database.h"

#include "base/path.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

enum { WRITER_BUSY_MS = 400, READER_BUSY_MS = 10000, MAX_VALUE_BYTES = 16 << 20 };

int database_fail(sqlite3 *database, int result, const char *action, const char *path, struct error *error)
{
    int cause = database ? sqlite3_system_errno(database) : 0;
    /* A write that fails during COMMIT leaves its cause only with the file. */
    if (!cause && result == SQLITE_IOERR_WRITE)
        sqlite3_file_control(database, "main", SQLITE_FCNTL_LAST_ERRNO, &cause);
    bool from_system = (result & 0xff) == SQLITE_IOERR || (result & 0xff) == SQLITE_CANTOPEN;
    int code = ERROR_IO;
    if ((result & 0xff) == SQLITE_FULL ||
        (from_system && (cause == ENOSPC || cause == EDQUOT || cause == EFBIG)))
        code = ERROR_FULL;
    else if ((result & 0xff) == SQLITE_BUSY)
        code = ERROR_BUSY;
    return fail(error, code, "cannot %s %s: %s", action, path,
                from_system && cause ? strerror(cause) : sqlite3_errstr(result));
}

int database_integer(sqlite3 *database, const char *sql, int64_t *value)
{
    sqlite3_stmt *query;
    int result = sqlite3_prepare_v2(database, sql, -1, &query, NULL);
    if (result != SQLITE_OK)
        return result;
    result = sqlite3_step(query);
    *value = result == SQLITE_ROW ? sqlite3_column_int64(query, 0) : 0;
    sqlite3_finalize(query);
    return result == SQLITE_ROW ? SQLITE_OK : result;
}

/* Some network mounts refuse locks altogether. */
static const char *file_system_driver(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct flock probe = {.l_type = F_RDLCK, .l_len = 1};
    bool refused = fd >= 0 && fcntl(fd, F_GETLK, &probe) != 0;
    if (fd >= 0)
        close(fd);
    return refused ? "unix-none" : NULL;
}

static int open_file(const char *path, int flags, int busy_ms, sqlite3 **database)
{
    /* To SQLite, ":memory:" and "file:..." are not the names of files. */
    char literal[PATH_MAX + 2];
    snprintf(literal, sizeof literal, "%s%s", path[0] == '/' ? "" : "./", path);
    int result = sqlite3_open_v2(literal, database, flags, file_system_driver(path));
    if (result == SQLITE_OK) {
        sqlite3_extended_result_codes(*database, 1);
        sqlite3_busy_timeout(*database, busy_ms);
    }
    return result;
}

static int give_up(sqlite3 **database, int status)
{
    sqlite3_close(*database);
    *database = NULL;
    return status;
}

int database_open_for_writing(const char *path, sqlite3 **database, struct error *error)
{
    int result = open_file(path, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, WRITER_BUSY_MS, database);
    if (result == SQLITE_OK)
        result = sqlite3_exec(*database, "PRAGMA synchronous = NORMAL; PRAGMA secure_delete = OFF", NULL,
                              NULL, NULL);
    return result == SQLITE_OK ? 0
                               : give_up(database, database_fail(*database, result, "write", path, error));
}

static int open_untrusted(const char *path, int flags, sqlite3 **database)
{
    int result = open_file(path, flags, READER_BUSY_MS, database);
    if (result != SQLITE_OK)
        return result;
    sqlite3_db_config(*database, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
    sqlite3_db_config(*database, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
    sqlite3_db_config(*database, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    /* Without this, a file shorter than its header says gives no rows at all. */
    sqlite3_db_config(*database, SQLITE_DBCONFIG_WRITABLE_SCHEMA, 1, NULL);
    sqlite3_limit(*database, SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES);
    sqlite3_drop_modules(*database, NULL);
    int64_t tables;
    return database_integer(*database, "SELECT count(*) FROM sqlite_master", &tables);
}

static bool copy_file(const char *source_path, const char *target_path, int target_flags)
{
    int source = open(source_path, O_RDONLY | O_CLOEXEC);
    int target = open(target_path, O_WRONLY | O_CLOEXEC | target_flags, 0600);
    ssize_t copied = -1;
    while (source >= 0 && target >= 0 && (copied = sendfile(target, source, NULL, 1 << 30)) > 0)
        continue;
    if (source >= 0)
        close(source);
    return target >= 0 && close(target) == 0 && copied == 0;
}

/* Rolls back a killed writer's last commit in a private copy, which goes away when it is closed. */
static int open_recovered(const char *path, sqlite3 **database, struct error *error)
{
    char copy[PATH_MAX], journal[PATH_MAX + 16], copy_journal[PATH_MAX + 16];
    if (path_temporary(copy, error))
        return error->code;
    snprintf(journal, sizeof journal, "%s-journal", path);
    snprintf(copy_journal, sizeof copy_journal, "%s-journal", copy);
    int status = 0;
    if (!copy_file(path, copy, 0) || !copy_file(journal, copy_journal, O_CREAT | O_EXCL)) {
        status = fail(error, ERROR_IO, "%s was left in mid-write, and copying it to %s to mend it failed: %s",
                      path, copy, strerror(errno));
    } else {
        int result = open_untrusted(copy, SQLITE_OPEN_READWRITE, database);
        if (result != SQLITE_OK)
            status = give_up(database, database_fail(*database, result, "recover", path, error));
    }
    unlink(copy);
    unlink(copy_journal);
    return status;
}

int database_open_for_reading(const char *path, sqlite3 **database, struct error *error)
{
    struct stat status;
    *database = NULL;
    if (stat(path, &status) != 0 || access(path, R_OK) != 0)
        return fail(error, ERROR_IO, "cannot read %s: %s", path, strerror(errno));
    if (!S_ISREG(status.st_mode))
        return fail(error, ERROR_FORMAT, "%s is %s", path,
                    S_ISDIR(status.st_mode) ? "a folder: make a recording of it with `gputally import`"
                                            : "not a regular file");
    int result = open_untrusted(path, SQLITE_OPEN_READONLY, database);
    if (result == SQLITE_OK)
        return 0;
    if (result == SQLITE_READONLY_ROLLBACK) {
        give_up(database, 0);
        return open_recovered(path, database, error);
    }
    if (result == SQLITE_NOTADB)
        return give_up(database, fail(error, ERROR_FORMAT, "%s is not a gputally recording", path));
    return give_up(database, database_fail(*database, result, "read", path, error));
}
