/* libpatchd: gets the patch to load from patchd, and reports the outcome. See libpatchd(3).
 *
 * No function exits, prints, raises SIGPIPE or blocks past its timeout. Those that return int
 * return an enum patchd_code, and fill in `error` unless it is NULL. A required pointer that is
 * NULL, or an unknown outcome, is PATCHD_ERROR_MALFORMED. */
#ifndef PATCHD_H
#define PATCHD_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define PATCHD_API __attribute__((visibility("default")))

enum patchd_code {
    PATCHD_OK = 0,
    PATCHD_ERROR_SYSTEM = 1,
    PATCHD_ERROR_MALFORMED = 2,
    PATCHD_ERROR_UNSUPPORTED = 3,
    PATCHD_ERROR_LIMIT = 4,
    PATCHD_ERROR_UNTRUSTED = 5,
    PATCHD_ERROR_DENIED = 6,
    PATCHD_ERROR_WRONG_BASE = 7,
    PATCHD_ERROR_REFUSED = 8,
    PATCHD_ERROR_NOT_FOUND = 9,
    PATCHD_ERROR_TIMEOUT = 10,
    PATCHD_ERROR_UNREACHABLE = 11
};

struct patchd_error {
    char message[768];
};

/* Not the main process: select the patch of the app's running processes, if still permitted. */
#define PATCHD_SECONDARY_PROCESS 1U
/* Tinker's loader runs the patch: only update tinker/. patchd_patch returns NULL. */
#define PATCHD_STAGE_ONLY 2U
/* In a running process: stage and lock the patch of the next cold start, but count no start. */
#define PATCHD_LOOK_AHEAD 4U

/* The calling app, from its ApplicationInfo. No pointer is retained after a call returns. */
struct patchd_app {
    const char *package;
    const char *data_dir;             /* the credential-protected data directory */
    const char *device_protected_dir; /* may be NULL if the app is not direct-boot aware */
    const char *const *apks;          /* sourceDir, then splitSourceDirs */
    size_t apk_count;
    unsigned flags;
    int timeout_ms;     /* for each call; 0 selects the defaults in libpatchd(3) */
    const char *socket; /* for tests on a host; NULL is /dev/socket/patchd. Ignored on Android. */
};

enum patchd_role {
    PATCHD_DEX = 0,       /* goes on the class path, ahead of the installed APKs */
    PATCHD_CODE = 1,      /* replaces its split on the class path, followed by its RESOURCES */
    PATCHD_RESOURCES = 2, /* replaces its split in the AssetManager */
    PATCHD_LIBRARY = 3,   /* <directory>/lib/<abi>/<name> */
    PATCHD_INSTANT = 5    /* methods that the Java loader replaces in a running process */
};

struct patchd_file {
    const char *path; /* absolute */
    enum patchd_role role;
    const char *split; /* "" for the base APK */
};

struct patchd_patch {
    uint64_t number;
    const char *directory;
    const struct patchd_file *files; /* in class path order */
    size_t file_count;
};

/* One process's run of the app, with or without a patch. Every function accepts NULL, the result of
 * a failed patchd_start, as an unpatched run that records nothing. */
struct patchd_run;

/* Call once, as early as possible. Stages the patches that the daemon assigns, selects one and
 * locks it against removal. If the daemon is absent or hung, selects among the staged patches. A
 * process that ends with neither PATCHD_CONFIRMED nor patchd_close can count as a failed start. On
 * an error, sets `*run` to NULL, and the app should run unpatched. */
PATCHD_API int patchd_start(const struct patchd_app *app, struct patchd_run **run,
                            struct patchd_error *error);

/* Returns the patch to load, or NULL for the installed code. Valid until patchd_close. */
PATCHD_API const struct patchd_patch *patchd_patch(const struct patchd_run *run);
/* Returns the message of a non-fatal error in patchd_start, for the app's log; or "". */
PATCHD_API const char *patchd_note(const struct patchd_run *run);

enum patchd_outcome {
    PATCHD_LOADED = 0,    /* the patch is in use */
    PATCHD_CONFIRMED = 1, /* the start was healthy; report this for unpatched runs too */
    PATCHD_FAILED = 2,    /* the process is crashing */
    PATCHD_UNLOADABLE = 3 /* the patch could not be loaded; the process runs unpatched */
};

/* Writes `outcome` to disk, then sends it to the daemon if that is reachable. `reason` may be NULL.
 * Thread-safe. */
PATCHD_API int patchd_report(struct patchd_run *run, enum patchd_outcome outcome,
                             const char *reason, struct patchd_error *error);

enum patchd_instant_outcome {
    PATCHD_INSTANT_TRYING = 0,  /* later failures of the process count against the patch */
    PATCHD_INSTANT_APPLIED = 1, /* its methods are replaced */
    PATCHD_INSTANT_NONE = 2     /* applying failed, or the replacements were withdrawn */
};

/* Records the outcome of applying the instant part of the patch of `source`, which is `run` or a
 * PATCHD_LOOK_AHEAD run. With PATCHD_INSTANT_NONE, `reason` is the cause; after a withdrawal,
 * `source` and `reason` are NULL. An instant-only patch that fails to apply is blocked, so that the
 * previous patch runs. */
PATCHD_API int patchd_report_instant(struct patchd_run *run, const struct patchd_run *source,
                                     enum patchd_instant_outcome outcome, const char *reason,
                                     struct patchd_error *error);

/* Makes fatal signals count as PATCHD_FAILED, unless the process survives them. Earlier handlers
 * still run. Without this call, a native crash cannot be distinguished from a kill. */
PATCHD_API void patchd_catch_crashes(struct patchd_run *run);

/* Kills the app's other processes that run a different patch. Returns the number killed. */
PATCHD_API unsigned patchd_end_siblings(const struct patchd_run *run);

/* Ends the run without counting a failure, unlocks the patch and frees `run`. */
PATCHD_API void patchd_close(struct patchd_run *run);

/* Uploads a bundle or a signed command for this app from `fd`, a regular file. Returns once the
 * daemon has stored and applied it. After PATCHD_ERROR_TIMEOUT, another call resumes the upload. */
PATCHD_API int patchd_submit(const struct patchd_app *app, int fd, struct patchd_error *error);

/* Blocks until the number of the patch for the next cold start differs from `known` (0 for none),
 * and stores it in `next`. Returns PATCHD_ERROR_TIMEOUT after `timeout_ms` without a change. */
PATCHD_API int patchd_wait(const struct patchd_app *app, uint64_t known, int timeout_ms,
                           uint64_t *next, struct patchd_error *error);

#ifdef __cplusplus
}
#endif

#endif
