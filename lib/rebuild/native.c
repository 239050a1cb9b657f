/* Each delta of a needed output is one task. A plain file has one delta. An archive has a first
 * delta that selects the base entries to keep, and then one for each of its parts. */
#include "rebuild/native.h"

#include "codec/pool.h"
#include "format/apk/distribution.h"
#include "ipc/message.h"
#include "rebuild/part_contents.h"
#include "rebuild/recipe.h"
#include "rebuild/task_scheduler.h"

struct shared_pool {
    const Patchd__Pool *recipe;
    struct span packed;
    struct pool pool; /* opened by its first task, and closed by the last to finish */
    atomic_size_t remaining_task_count;
};

struct delta_location {
    struct shared_pool *pool;
    size_t index_in_pool;
};

struct output_base {
    const struct base_index *index;
    /* For each entry of index->zip, whether a part contains an entry of that name. nullptr unless
     * the output also gets the installed APK's channel files. */
    bool *is_replaced;
};

struct native_plan {
    Patchd__Recipe *recipe;
    struct task_scheduler scheduler;
    struct base_index *base_indices;        /* one for each installed APK, opened on first use */
    struct output_base *output_bases;       /* one for each output */
    struct shared_pool *pools;              /* one for each of recipe->pools */
    ARRAY_OF(struct delta_location) deltas; /* one for each task */
};

struct delta_task {
    struct rebuild_task *task;
    const struct rebuild_input *input;
    const struct output_base *base;
    const Patchd__Part *part; /* nullptr for an archive's first delta */
    struct delta_reader *delta;
    struct part_contents contents;
    struct loaded_sources loaded;
};

static bool load_sources(void *context, struct error *error)
{
    struct delta_task *state = context;
    bool ok = sources_load(state->input, &state->contents.sources, state->part->codec, state->delta,
                           &state->loaded, error);
    rebuild_input_drop_pages(state->input);
    return ok;
}

static bool apply_delta(void *context, struct block result, struct error *error)
{
    struct delta_task *state = context;
    bool ok = codec_apply(state->part->codec, &state->loaded.input, state->delta, result.data,
                          result.size, error);
    sources_unload(&state->loaded);
    rebuild_input_drop_pages(state->input);
    return ok;
}

static bool copy_kept_entries(const struct delta_task *state, struct error *error)
{
    const struct base_index *base = state->base->index;
    struct span actions = cursor_take(&state->delta->streams[CONTENTS_STREAM], base->count);
    if (!delta_reader_finish(state->delta, error))
        return FAIL(error, ERROR_WRONG_BASE, "its list of entries is not the installed APK's");
    for (size_t i = 0; i < actions.size; i++) {
        const struct zip_entry *entry = &base->entries[i];
        if (actions.data[i] == BASE_ENTRY_OMIT || !entry->name)
            continue;
        if (actions.data[i] > BASE_ENTRY_STORE)
            return FAIL(error, ERROR_MALFORMED, "its list of entries is not valid");
        bool extract = actions.data[i] == BASE_ENTRY_STORE && !entry->stored;
        if (!output_file_copy_entry(state->task->file, base->zip, entry, extract, error))
            return false;
    }
    return true;
}

static bool add_part_entries(const struct delta_task *state, struct span part, struct error *error)
{
    const struct zip *installed = state->base->index->zip;
    bool *is_replaced = state->base->is_replaced;
    struct cursor bytes = cursor_at(part, 0);
    for (size_t i = 0; i < state->contents.entry_count; i++) {
        const struct part_entry *entry = &state->contents.entries[i];
        const struct zip_entry *replaced = is_replaced ? zip_find(installed, entry->name) : nullptr;
        if (replaced)
            is_replaced[replaced - installed->entries] = true;
        if (!output_file_append(state->task->file, entry->name, cursor_take(&bytes, entry->size),
                                error))
            return false;
    }
    return true;
}

/* Copies each installed entry that may be a channel stamp, unless a part has replaced it. */
static bool copy_channel_files(struct output_file *file, const struct output_base *base,
                               struct error *error)
{
    const struct zip *installed = base->index->zip;
    for (size_t i = 0; base->is_replaced && i < installed->count; i++) {
        enum entry_class class = apk_classify_entry(&installed->entries[i]);
        if ((class == ENTRY_CHANNEL || class == ENTRY_AMBIGUOUS) && !base->is_replaced[i] &&
            !output_file_copy_entry(file, installed, &installed->entries[i], false, error))
            return false;
    }
    return true;
}

static bool write_result(void *context, struct span result, struct error *error)
{
    const struct delta_task *state = context;
    struct output_file *file = state->task->file;
    if (!file->is_archive)
        return output_file_append(file, nullptr, result, error);
    return (state->part ? add_part_entries(state, result, error)
                        : copy_kept_entries(state, error)) &&
           (!state->task->is_last_in_file || copy_channel_files(file, state->base, error));
}

static bool execute_delta(struct delta_task *state, struct error *error)
{
    struct task_work work = {.context = state, .write = write_result};
    const Patchd__Part *part = state->part;
    if (part) {
        if (!part_contents_read(&state->delta->streams[CONTENTS_STREAM], state->base->index,
                                state->task->file->is_archive, part->size, &state->contents,
                                error) ||
            !sources_reserve(&state->contents.sources, part->codec, &state->loaded, error))
            return false;
        work.result_size = part->size;
        work.hash = span_from_field(part->hash);
        work.source_memory = sources_estimate_memory(&state->contents.sources, part->codec);
        work.source = state->loaded.storage;
        work.load = load_sources;
        work.decode = apply_delta;
    }
    return task_execute(state->task, &work, error);
}

/* Needs no lock: only one task at a time is between task_wait_for_admission and task_execute. */
static bool open_pool(struct rebuild_task *task, struct shared_pool *shared, struct error *error)
{
    if (shared->pool.readers)
        return true;
    bool ok = task_reserve_memory(task, shared->recipe->size, error) &&
              pool_open(shared->packed, shared->recipe->size, shared->recipe->delta_count,
                        &shared->pool, error);
    rebuild_input_drop_pages(task->scheduler->input);
    return ok;
}

static bool run_delta_task(struct rebuild_task *task, void *context, struct error *error)
{
    const struct native_plan *plan = context;
    const Patchd__File *file = plan->recipe->files[task->output_index];
    struct delta_location location = plan->deltas.items[task->index];
    if (!task_wait_for_admission(task, error) || !open_pool(task, location.pool, error))
        return false;
    struct delta_task state = {
        .task = task,
        .input = plan->scheduler.input,
        .base = &plan->output_bases[task->output_index],
        .delta = &location.pool->pool.readers[location.index_in_pool],
    };
    if (task->index_in_file || !file->archive)
        state.part = file->parts[task->index_in_file - task->file->is_archive];
    bool ok = execute_delta(&state, error);
    sources_unload(&state.loaded);
    part_contents_free(&state.contents);
    if (ok && !--location.pool->remaining_task_count) {
        pool_close(&location.pool->pool);
        scheduler_release_memory(task->scheduler, location.pool->recipe->size);
    }
    return ok;
}

static bool locate_pools(struct native_plan *plan, struct error *error)
{
    struct cursor payload = cursor_at(plan->scheduler.input->payload, 0);
    for (size_t i = 0; i < plan->recipe->n_pools; i++) {
        plan->pools[i].recipe = plan->recipe->pools[i];
        plan->pools[i].packed = cursor_take(&payload, plan->recipe->pools[i]->packed_size);
    }
    return !payload.failed || FAIL(error, ERROR_MALFORMED, "the payload is cut short");
}

/* Adds no tasks if the output's split is not installed or its descriptor is -1. */
static bool plan_output(struct native_plan *plan, size_t output_index, struct error *error)
{
    struct task_scheduler *scheduler = &plan->scheduler;
    const struct rebuild_input *input = scheduler->input;
    const Patchd__Output *output = input->patch->outputs[output_index];
    const Patchd__File *file = plan->recipe->files[output_index];
    const struct apk *apk = rebuild_input_find_apk(input, output->split);
    if (!apk || (input->files && input->files[output_index] < 0))
        return true;
    scheduler_add_file(scheduler, output_index, file->archive, recipe_count_deltas(file));
    for (size_t i = 0; i < file->n_parts; i++)
        scheduler->largest_file_size = max_size(scheduler->largest_file_size, file->parts[i]->size);

    struct base_index *index = &plan->base_indices[apk - input->apks];
    struct output_base *base = &plan->output_bases[output_index];
    base->index = index;
    if (!index->entries && !base_index_open(index, apk, input->patch, error))
        return false;
    if (!file->archive || !index->omits_distribution_entries ||
        output->role != PATCHD__ROLE__ROLE_CODE)
        return true;
    base->is_replaced = calloc(apk->zip.count + 1, sizeof *base->is_replaced);
    return base->is_replaced || FAIL_MEMORY(error);
}

static bool build_plan(struct native_plan *plan, struct error *error)
{
    const Patchd__Recipe *recipe = plan->recipe;
    plan->base_indices = calloc(plan->scheduler.input->apk_count + 1, sizeof *plan->base_indices);
    plan->output_bases = calloc(recipe->n_files + 1, sizeof *plan->output_bases);
    plan->pools = calloc(recipe->n_pools + 1, sizeof *plan->pools);
    if (!plan->base_indices || !plan->output_bases || !plan->pools)
        return FAIL_MEMORY(error);
    if (!locate_pools(plan, error))
        return false;
    size_t pool_index = 0, index_in_pool = 0;
    for (size_t i = 0; i < recipe->n_files; i++) {
        if (!plan_output(plan, i, error))
            return false;
        size_t delta_count = recipe_count_deltas(recipe->files[i]);
        for (; delta_count; delta_count--, index_in_pool++) {
            for (; index_in_pool == recipe->pools[pool_index]->delta_count; pool_index++)
                index_in_pool = 0;
            if (!plan->output_bases[i].index)
                continue;
            struct shared_pool *pool = &plan->pools[pool_index];
            array_push(&plan->deltas, (struct delta_location){pool, index_in_pool});
            pool->remaining_task_count++;
        }
    }
    return array_check(&plan->deltas, error);
}

static void free_plan(struct native_plan *plan)
{
    for (size_t i = 0; plan->base_indices && i < plan->scheduler.input->apk_count; i++)
        base_index_close(&plan->base_indices[i]);
    for (size_t i = 0; plan->output_bases && i < plan->recipe->n_files; i++)
        free(plan->output_bases[i].is_replaced);
    for (size_t i = 0; plan->pools && i < plan->recipe->n_pools; i++)
        pool_close(&plan->pools[i].pool);
    free(plan->base_indices);
    free(plan->output_bases);
    free(plan->pools);
    array_free(&plan->deltas);
    scheduler_free(&plan->scheduler);
    message_free(plan->recipe);
}

Patchd__StagedPatch *native_rebuild(const struct rebuild_input *input, struct error *error)
{
    struct native_plan plan = {.recipe = recipe_parse(input->patch, error)};
    Patchd__StagedPatch *staged = nullptr;
    if (plan.recipe && scheduler_init(&plan.scheduler, input, error) && build_plan(&plan, error) &&
        scheduler_run(&plan.scheduler, run_delta_task, &plan, error))
        staged = output_files_describe(input->patch, plan.scheduler.files, input->patch->n_outputs,
                                       nullptr, SPAN_OF(""), error);
    free_plan(&plan);
    return staged;
}

bool native_add_payload_sizes(const Patchd__Patch *patch, struct payload_sizes *sizes,
                              struct error *error)
{
    Patchd__Recipe *recipe = recipe_parse(patch, error);
    if (!recipe)
        return false;
    for (size_t i = 0; i < recipe->n_pools; i++) {
        const Patchd__Pool *pool = recipe->pools[i];
        sizes->dex += pool->content == PATCHD__CONTENT__CONTENT_DEX ? pool->packed_size : 0;
        sizes->res += pool->content == PATCHD__CONTENT__CONTENT_RESOURCES ? pool->packed_size : 0;
        sizes->lib += pool->content == PATCHD__CONTENT__CONTENT_LIBRARY ? pool->packed_size : 0;
    }
    message_free(recipe);
    return true;
}
