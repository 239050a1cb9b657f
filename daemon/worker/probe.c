/* Finds out which build of a package is installed. */
#include <fcntl.h>
#include <glob.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/text.h"
#include "common/definitions.h"
#include "format/apk/distribution.h"
#include "format/bundle/bundle.h"
#include "staging/record.h"
#include "worker/privileges.h"
#include "worker/worker.h"

#define PREINSTALLED                                                                               \
    "{system,system_ext,product,vendor,odm,oem,system/system_ext,system/product,apex/*}/"          \
    "{app,priv-app}/{*,*/*}.apk"

struct candidate {
    const char *path;
    int fd;
    struct timespec modified;
};

struct probe {
    const Patchd__ProbeJob *job;
    glob_t paths;
    ARRAY_OF(struct candidate) candidates;
    struct error first_error;

    Patchd__Install install;
    Patchd__InstalledApk apks[MAX_SPLITS];
    Patchd__InstalledApk *apk_pointers[MAX_SPLITS];
    Patchd__Stamp stamps[MAX_SPLITS];
    Patchd__Stamp *stamp_pointers[MAX_SPLITS];
    char splits[MAX_SPLITS][PACKAGE_NAME_SIZE];
    uint8_t identities[MAX_SPLITS][BASE_IDENTITY_SIZE];
    uint8_t build_identities[MAX_SPLITS][BASE_IDENTITY_SIZE];
};

static struct candidate open_candidate(const char *path)
{
    struct candidate candidate = {path, .fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC)};
    struct stat status;
    if (candidate.fd >= 0 && fstat(candidate.fd, &status) == 0)
        candidate.modified = status.st_ctim;
    return candidate;
}

static bool open_candidates(struct probe *probe, struct error *error)
{
    const Patchd__ProbeJob *job = probe->job;
    if (!job->n_directories)
        glob(PREINSTALLED, GLOB_BRACE, nullptr, &probe->paths);
    for (size_t i = 0; i < job->n_directories; i++) {
        char pattern[DEVICE_PATH_SIZE];
        text_format(pattern, sizeof pattern, "%s/*.apk", job->directories[i]);
        glob(pattern, i ? GLOB_APPEND : 0, nullptr, &probe->paths);
    }
    for (size_t i = 0; i < probe->paths.gl_pathc; i++)
        array_push(&probe->candidates, open_candidate(probe->paths.gl_pathv[i]));
    return array_check(&probe->candidates, error);
}

static void close_apk(struct apk *apk)
{
    struct span mapping = apk->zip.bytes;
    apk_close(apk);
    file_unmap(&mapping);
}

static bool open_apk(const struct candidate *candidate, struct apk *apk, struct error *error)
{
    struct span mapping;
    if (candidate->fd < 0)
        return FAIL(error, ERROR_SYSTEM, "cannot open /%s", candidate->path);
    if (!file_map_fd(candidate->fd, &mapping, candidate->path, error))
        return false;
    if (apk_open(mapping, apk, error))
        return true;
    file_unmap(&mapping);
    return FAIL_IN(error, "/%s", candidate->path);
}

/* Returns 0 unless this is the package's base APK, 2 if its version is the listed one, else 1. */
static int score_candidate(struct probe *probe, const struct candidate *candidate)
{
    struct apk apk;
    struct error error;
    if (!open_apk(candidate, &apk, &error)) {
        if (probe->job->n_directories && !probe->first_error.code)
            probe->first_error = error;
        return 0;
    }
    bool is_base = text_equal(apk.package, probe->job->package) && !*apk.split;
    bool is_listed = apk.version_code == probe->job->listed_version || !probe->job->listed_version;
    close_apk(&apk);
    return is_base ? 1 + is_listed : 0;
}

static bool is_newer(const struct candidate *a, const struct candidate *b)
{
    return a->modified.tv_sec != b->modified.tv_sec ? a->modified.tv_sec > b->modified.tv_sec
                                                    : a->modified.tv_nsec > b->modified.tv_nsec;
}

/* During an update both the old and the new directory exist. Prefers the best score, then ctime. */
static const struct candidate *find_base(struct probe *probe)
{
    bool preinstalled = !probe->job->n_directories;
    FOR_EACH (candidate, &probe->candidates)
        if (preinstalled && text_equal(candidate->path, probe->job->last_base) &&
            score_candidate(probe, candidate) == 2)
            return candidate;
    const struct candidate *best = nullptr;
    int best_score = 0;
    FOR_EACH (candidate, &probe->candidates) {
        int score = score_candidate(probe, candidate);
        if (score > best_score || (best && score == best_score && is_newer(candidate, best))) {
            best = candidate;
            best_score = score;
        }
    }
    return best;
}

/* An update of a preinstalled app is a system app too. */
static bool is_system_app(struct probe *probe)
{
    if (!probe->job->n_directories)
        return true;
    glob_t paths = {};
    glob(PREINSTALLED, GLOB_BRACE, nullptr, &paths);
    bool found = false;
    for (size_t i = 0; !found && i < paths.gl_pathc; i++) {
        struct candidate candidate = open_candidate(paths.gl_pathv[i]);
        found = score_candidate(probe, &candidate);
        file_close(&candidate.fd);
    }
    globfree(&paths);
    return found;
}

static bool add_apk(struct probe *probe, const struct candidate *candidate, struct error *error)
{
    Patchd__Install *install = &probe->install;
    size_t index = install->n_apks;
    struct apk apk;
    if (index == MAX_SPLITS)
        return FAIL(error, ERROR_LIMIT, "the app has more than %d APKs", MAX_SPLITS);
    if (!open_apk(candidate, &apk, error))
        return false;
    bool belongs = !index || (text_equal(apk.package, probe->job->package) && *apk.split);
    bool ok = !belongs || stamp_compute(apk.zip.bytes, &probe->stamps[index], error);
    if (ok && belongs) {
        Patchd__InstalledApk *installed = probe->apk_pointers[index] = &probe->apks[index];
        patchd__installed_apk__init(installed);
        installed->path = (char *)candidate->path;
        installed->split = memcpy(probe->splits[index], apk.split, sizeof apk.split);
        installed->identity = (ProtobufCBinaryData){BASE_IDENTITY_SIZE, probe->identities[index]};
        apk_compute_identity(&apk, probe->identities[index]);
        installed->build_identity =
            (ProtobufCBinaryData){BASE_IDENTITY_SIZE, probe->build_identities[index]};
        apk_compute_build_identity(&apk, probe->build_identities[index]);
        probe->stamp_pointers[index] = &probe->stamps[index];
        install->n_stamps = ++install->n_apks;
    }
    if (!index) {
        install->version_code = apk.version_code;
        install->direct_boot_aware = apk.direct_boot_aware;
        /* Android ignores the attribute in other apps. */
        install->defaults_to_device_protected =
            apk.defaults_to_device_protected && is_system_app(probe);
    }
    close_apk(&apk);
    return ok;
}

static bool is_same_directory(const char *a, const char *b)
{
    size_t length = (size_t)(strrchr(a, '/') - a) + 1;
    return strncmp(a, b, length) == 0 && !strchr(b + length, '/');
}

bool worker_probe_apks(const Patchd__ProbeJob *job, Patchd__JobResult *result, struct error *error)
{
    static struct probe probe;
    probe.job = job;
    if (!open_candidates(&probe, error) || !privileges_drop(NOBODY_UID, error))
        return false;
    const struct candidate *base = find_base(&probe);
    if (!base && probe.first_error.code) {
        *error = probe.first_error;
        return FAIL_IN(error, "cannot read the installed APK of %s", job->package);
    }
    if (!base)
        return FAIL(error, ERROR_NOT_FOUND,
                    "%s is in packages.list, but its APK is not in /data/app or among the "
                    "preinstalled apps that patchd may read (vendor apps need direct mode)",
                    job->package);

    patchd__install__init(&probe.install);
    probe.install.apks = probe.apk_pointers;
    probe.install.stamps = probe.stamp_pointers;
    if (!add_apk(&probe, base, error))
        return false;
    FOR_EACH (candidate, &probe.candidates)
        if (candidate != base && is_same_directory(base->path, candidate->path) &&
            !add_apk(&probe, candidate, error))
            return false;
    result->install = &probe.install;
    return true;
}
