#include "reconcile/steps.h"

#include "base/text.h"
#include "reconcile/event_log.h"
#include "reconcile/observed_state.h"
#include "reconcile/scheduler.h"
#include "reconcile/snapshot_loader.h"
#include "store/cache.h"
#include "worker/worker.h"

constexpr int PROBE_TIMEOUT_MS = 60000;
constexpr int REBUILD_TIMEOUT_MS = 600000;
constexpr int STAGE_TIMEOUT_MS = 10000;
constexpr int STAGE_BYTES_PER_MS = 2000;

struct running_step {
    struct package_state *package;
    struct job *job;
    enum step step;
    uint64_t number;
    uint32_t user;
    bool is_cancelled;
    bool in_app_data;      /* the rebuilt files may be in the user's directory, not the cache */
    uint64_t signature;    /* of the APKs before a probe */
    unsigned report_count; /* package->report_count when staging began */
    struct buffer head;    /* of the bundle being rebuilt */
    struct bundle bundle;
    size_t next_chunk;
};

/* For a reinstall under another uid, which invalidates the users' stored state. */
static bool delete_users(struct daemon *daemon, const struct package_snapshot *snapshot,
                         struct error *error)
{
    FOR_EACH (user, &snapshot->users)
        if (!store_set_user(daemon->store, snapshot->package, user->id, nullptr, error))
            return false;
    return true;
}

static bool record_install(struct running_step *running, const struct package_snapshot *snapshot,
                           const Patchd__Install *found, struct error *error)
{
    struct package_state *package = running->package;
    struct daemon *daemon = package->daemon;
    if (!snapshot->listed)
        return true;
    struct apk_index *apk_index = &daemon->device.apk_index;
    package->is_probed = apk_index_get_signature(apk_index, snapshot->listed, snapshot->install) ==
                         running->signature;
    package->apks_may_differ |= !package->is_probed;
    Patchd__Install install = found ? *found : (Patchd__Install)PATCHD__INSTALL__INIT;
    install.app_id = snapshot->listed->app_id;
    const Patchd__Install *new = found ? &install : nullptr;
    package->signature = apk_index_get_signature(apk_index, snapshot->listed, new);
    if (new)
        watcher_add_apks(&daemon->watcher, package, new->apks[0]->path);
    if (message_equal(snapshot->install, new))
        return true;
    if (new)
        retry_clear_all(package);
    package->checked.count = 0;
    bool reinstalled = snapshot->install && snapshot->install->app_id != install.app_id;
    return (!reinstalled || delete_users(daemon, snapshot, error)) &&
           store_set_install(daemon->store, package->name, new, error);
}

static bool record_user_state(struct running_step *running, const struct package_snapshot *snapshot,
                              const Patchd__UserState *observed, struct error *error)
{
    struct package_state *package = running->package;
    const struct user_snapshot *user = snapshot_find_user(snapshot, running->user);
    if (!user || !snapshot->listed)
        return true;
    watcher_add_app_data(&package->daemon->watcher, package, snapshot->listed, user->id,
                         plan_select_storage(snapshot, user));
    struct observed_state observation = {running->user, observed->record, observed->health,
                                         nullptr};
    /* The app's report is newer than the worker's result. */
    if (package->report_count != running->report_count && user->state)
        observation.health = user->state->health;
    bool changed;
    return observed_state_record(package->daemon, snapshot, &observation, &changed, error);
}

static bool record_result(struct running_step *running, const Patchd__JobResult *result,
                          struct error *error)
{
    if (running->step != STEP_PROBE && !result->observed)
        return true;
    if (result->install && !store_install_is_valid(result->install))
        return FAIL(error, ERROR_MALFORMED, "the worker's answer is not valid");
    CLEANUP(snapshot_free) struct package_snapshot snapshot = {};
    return snapshot_load(running->package->daemon, running->package->name, &snapshot, error) &&
           (running->step == STEP_PROBE
                ? record_install(running, &snapshot, result->install, error)
                : record_user_state(running, &snapshot, result->observed, error));
}

static void record_outcome(const struct running_step *running, const struct error *error)
{
    struct package_state *package = running->package;
    if (running->step == STEP_STAGE && !error)
        users_add(&package->verified, running->user);
    if (running->step == STEP_STAGE && error) {
        users_remove(&package->checked, running->user);
        if (error->code == ERROR_MALFORMED)
            cache_invalidate(package->name, running->number);
    }
    if (running->step == STEP_PROBE && error)
        package->is_probed = false;
    if (running->step == STEP_REBUILD && error && error->code == ERROR_WRONG_BASE)
        package->apks_may_differ = true;
    uint64_t subject = running->step == STEP_STAGE ? running->user : running->number;
    if (retry_record_result(package, running->step, subject, error) && error)
        event_log_add(package->daemon,
                      event_make_internal("failed", package->name, running->number), "%s",
                      error->message);
}

static void stage_prebuilt(const struct running_step *rebuild, const Patchd__Record *prebuilt);

/* Records the result and schedules the plan. The caller frees `running`. */
static void finish_step(struct running_step *running, const Patchd__JobResult *result,
                        const struct error *error)
{
    struct package_state *package = running->package;
    struct error record_error;
    /* A transient probe failure must not clear the stored install. */
    bool is_inconclusive = running->step == STEP_PROBE && error && error_may_pass(error);
    if (!running->is_cancelled) {
        bool ok = is_inconclusive || record_result(running, result, &record_error);
        record_outcome(running, ok || error ? error : &record_error);
    }
    bundle_close(&running->bundle);
    buffer_free(&running->head);
    package->running = nullptr;
    package->daemon->job_count--;
    scheduler_resume(package);
    /* The next staging uses or removes the files left in the app's directory. */
    if (running->step == STEP_REBUILD && running->in_app_data)
        users_remove(&package->checked, running->user);
}

static void on_done(void *context, const Patchd__JobResult *result, const struct error *error)
{
    struct running_step *running = context;
    finish_step(running, result, error);
    if (running->step == STEP_REBUILD && running->in_app_data && !running->is_cancelled && !error &&
        result->prebuilt)
        stage_prebuilt(running, result->prebuilt);
    free(running);
}

static bool feed_chunk(void *context, struct buffer *bytes, struct error *error)
{
    struct running_step *running = context;
    const Patchd__Patch *patch = bundle_get_patch(&running->bundle);
    if (running->next_chunk == chunk_get_count(patch))
        return true;
    size_t index = running->next_chunk++;
    return store_read_chunk(running->package->daemon->store, &running->bundle, index, bytes,
                            error) &&
           (bytes->size == chunk_get_size(patch, index) ||
            FAIL(error, ERROR_UNTRUSTED, STORE_DAMAGE_MESSAGE));
}

static struct running_step *create_step(struct package_state *package, enum step step)
{
    struct running_step *running = calloc(1, sizeof *running);
    if (!running) {
        scheduler_run_within(package, RETRY_MS);
        return nullptr;
    }
    running->package = package;
    running->step = step;
    package->running = running;
    package->daemon->job_count++;
    return running;
}

static void fail_step(struct running_step *running, const struct error *error)
{
    finish_step(running, &(Patchd__JobResult)PATCHD__JOB_RESULT__INIT, error);
    free(running);
}

static void start_job(struct running_step *running, Patchd__Job__BodyCase kind, void *body,
                      int timeout_ms)
{
    Patchd__Job job = PATCHD__JOB__INIT;
    job.body_case = kind;
    job.probe = body; /* every member of the union is a pointer */
    const struct package_state *package = running->package;
    bool rebuilds = running->step == STEP_REBUILD;
    bool needs_spare =
        rebuilds ? package->daemon->settings.direct
                 : running->step == STEP_PROBE && package_has_waiter(package, WAIT_PROBED);
    struct job_request request = {&job,    timeout_ms, rebuilds ? feed_chunk : nullptr,
                                  on_done, running,    needs_spare};
    struct error error;
    running->job = job_start(&package->daemon->job_runner, &request, &error);
    if (!running->job)
        fail_step(running, &error);
}

void step_start_probe(struct package_state *package, const struct package_snapshot *snapshot)
{
    struct running_step *running = create_step(package, STEP_PROBE);
    if (!running)
        return;
    struct apk_index *apk_index = &package->daemon->device.apk_index;
    running->signature = apk_index_get_signature(apk_index, snapshot->listed, snapshot->install);
    char *directories[MAX_APK_DIRECTORIES];
    Patchd__ProbeJob probe = PATCHD__PROBE_JOB__INIT;
    probe.package = package->name;
    probe.listed_version = snapshot->listed->version_code;
    probe.directories = directories;
    probe.n_directories = apk_index_find(apk_index, package->name, directories);
    if (snapshot->install)
        probe.last_base = snapshot->install->apks[0]->path;
    start_job(running, PATCHD__JOB__BODY_PROBE, &probe, PROBE_TIMEOUT_MS);
}

/* Verifies the signature again, in case the stored bytes are corrupt. */
static bool load_bundle(struct running_step *running, const struct patch_snapshot *patch,
                        struct error *error)
{
    struct package_state *package = running->package;
    if (!store_read_head(package->daemon->store, package->name, patch->number, &patch->key,
                         &running->head, error))
        return false;
    return (bundle_open(buffer_span(&running->head), &running->bundle, error) &&
            bundle_verify(&running->bundle, &patch->key, error) &&
            bundle_parse(&running->bundle, error) && bundle_get_patch(&running->bundle)) ||
           FAIL(error, ERROR_UNTRUSTED, STORE_DAMAGE_MESSAGE);
}

/* Returns the only user who lacks the patch, or nullptr. Also returns nullptr after any failed
 * step, so that the files go to the cache, which keeps them for a retry. */
static const struct user_snapshot *find_only_recipient(const struct package_state *package,
                                                       const struct package_snapshot *snapshot,
                                                       const struct patch_snapshot *patch)
{
    const struct user_snapshot *recipient = nullptr;
    if (!snapshot->direct || package->retry_states)
        return nullptr;
    FOR_EACH (user, &snapshot->users) {
        if (user->presence != APP_PRESENT || plan_select_target(snapshot, user) != patch ||
            plan_find_staged(snapshot, user, patch->number))
            continue;
        if (recipient)
            return nullptr;
        recipient = user;
    }
    return recipient;
}

static void start_rebuild(struct running_step *running, const struct package_snapshot *snapshot,
                          const struct patch_snapshot *patch)
{
    struct settings *settings = &running->package->daemon->settings;
    struct error error;
    if (!load_bundle(running, patch, &error)) {
        fail_step(running, &error);
        return;
    }
    char directory[DEVICE_PATH_SIZE];
    cache_get_path(snapshot->package, patch->number, directory);
    Patchd__RebuildJob rebuild = PATCHD__REBUILD_JOB__INIT;
    rebuild.patch = running->bundle.manifest->patch;
    rebuild.install = snapshot->install;
    rebuild.abis = settings->abis;
    rebuild.n_abis = settings->abi_count;
    rebuild.sdk = settings->sdk;
    rebuild.directory = directory;
    char data_directory[DEVICE_PATH_SIZE];
    const struct user_snapshot *user = find_only_recipient(running->package, snapshot, patch);
    if (user) {
        running->in_app_data = true;
        running->user = user->id;
        app_get_data_directory(snapshot->listed, user->id, plan_select_storage(snapshot, user),
                               data_directory);
        rebuild.data_directory = data_directory;
        rebuild.uid = package_get_uid(snapshot->listed, user->id);
    }
    start_job(running, PATCHD__JOB__BODY_REBUILD, &rebuild, REBUILD_TIMEOUT_MS);
}

static int get_stage_timeout(const Patchd__Record *record)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < record->n_patches; i++)
        for (size_t j = 0; j < record->patches[i]->n_files; j++)
            bytes += record->patches[i]->files[j]->size;
    uint64_t copy_ms = bytes / STAGE_BYTES_PER_MS;
    return STAGE_TIMEOUT_MS + (copy_ms < REBUILD_TIMEOUT_MS ? (int)copy_ms : REBUILD_TIMEOUT_MS);
}

static void start_stage(struct running_step *running, const struct package_snapshot *snapshot,
                        const struct user_snapshot *user)
{
    struct package_state *package = running->package;
    running->user = user->id;
    running->report_count = package->report_count;
    users_add(&package->checked, user->id);
    enum storage storage = plan_select_storage(snapshot, user);
    watcher_add_app_data(&package->daemon->watcher, package, snapshot->listed, user->id, storage);

    struct record_builder permitted;
    plan_build_record(snapshot, user, &permitted);
    char data_directory[DEVICE_PATH_SIZE];
    char other_directory[DEVICE_PATH_SIZE];
    char source[DEVICE_PATH_SIZE];
    app_get_data_directory(snapshot->listed, user->id, storage, data_directory);
    app_get_data_directory(snapshot->listed, user->id,
                           storage == DEVICE_PROTECTED ? CREDENTIAL_PROTECTED : DEVICE_PROTECTED,
                           other_directory);
    cache_get_path(snapshot->package, running->number, source);
    Patchd__StageJob stage = PATCHD__STAGE_JOB__INIT;
    stage.uid = package_get_uid(snapshot->listed, user->id);
    stage.data_directory = data_directory;
    stage.other_directory = other_directory;
    stage.permitted = &permitted.record;
    stage.source = running->in_app_data ? "" : source;
    stage.source_number = running->number;
    stage.verify = !users_contain(&package->verified, user->id);
    start_job(running, PATCHD__JOB__BODY_STAGE, &stage, get_stage_timeout(&permitted.record));
}

/* Stages files rebuilt in app data. `prebuilt` is not stored, so a restart discards them. */
static void stage_prebuilt(const struct running_step *rebuild, const Patchd__Record *prebuilt)
{
    struct package_state *package = rebuild->package;
    uint64_t number = rebuild->number;
    CLEANUP(snapshot_free) struct package_snapshot snapshot = {};
    bool is_loaded = snapshot_load(package->daemon, package->name, &snapshot, IGNORE_ERROR);
    struct patch_snapshot *patch = is_loaded ? snapshot_find_patch(&snapshot, number) : nullptr;
    const struct user_snapshot *user = snapshot_find_user(&snapshot, rebuild->user);
    if (patch && user && user->presence == APP_PRESENT &&
        plan_select_target(&snapshot, user) == patch && record_is_valid(prebuilt) &&
        cache_record_matches(prebuilt, snapshot.install, number)) {
        message_free(patch->rebuilt);
        patch->rebuilt = message_copy(prebuilt, IGNORE_ERROR);
        struct running_step *running = create_step(package, STEP_STAGE);
        if (running) {
            running->number = number;
            running->in_app_data = true;
            start_stage(running, &snapshot, user);
        }
    }
}

static void start_discard(struct running_step *running, const struct package_snapshot *snapshot)
{
    char directory[DEVICE_PATH_SIZE];
    if (running->number)
        cache_get_path(snapshot->package, running->number, directory);
    else
        text_format(directory, sizeof directory, CACHE_DIRECTORY "/%s/%s", snapshot->package,
                    snapshot->orphaned_cache_entry);
    start_job(running, PATCHD__JOB__BODY_DISCARD, directory, PROBE_TIMEOUT_MS);
}

void step_start_action(struct package_state *package, const struct package_snapshot *snapshot,
                       struct action action)
{
    static const enum step steps[] = {
        [ACTION_REBUILD] = STEP_REBUILD,
        [ACTION_STAGE] = STEP_STAGE,
        [ACTION_DISCARD] = STEP_DISCARD,
    };
    struct running_step *running = create_step(package, steps[action.kind]);
    if (!running)
        return;
    running->number = action.patch ? action.patch->number : 0;
    if (action.kind == ACTION_STAGE)
        start_stage(running, snapshot, action.user);
    else if (action.kind == ACTION_REBUILD && action.patch)
        start_rebuild(running, snapshot, action.patch);
    else
        start_discard(running, snapshot);
}

void step_cancel(struct package_state *package)
{
    if (!package->running)
        return;
    package->running->is_cancelled = true;
    job_abort(package->running->job, &(struct error){ERROR_UNREACHABLE, 0, "abandoned"});
}
