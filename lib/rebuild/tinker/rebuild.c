/* Each TinkerEntry is one task, and a file without pieces has one task too. A file's last task also
 * copies whatever needs no decoding. */
#include "rebuild/tinker/rebuild.h"

#include "base/text.h"
#include "ipc/message.h"
#include "rebuild/base_index.h"
#include "rebuild/task_scheduler.h"
#include "rebuild/tinker/decoder.h"
#include "rebuild/tinker/loader_data.h"

struct tinker_plan {
    Patchd__TinkerRecipe *recipe;
    struct tinker_inputs inputs;
    struct task_scheduler scheduler;
};

struct tinker_task {
    const struct rebuild_task *task;
    const struct tinker_inputs *inputs;
    const Patchd__TinkerFile *recipe;
    struct tinker_decoder decoder; /* zeroed if the file has no pieces */
};

static bool test_bit(ProtobufCBinaryData bitset, size_t index)
{
    return index / 8 < bitset.len && bitset.data[index / 8] >> index % 8 & 1;
}

static bool copy_base_entries(const struct tinker_task *state, struct error *error)
{
    const struct rebuild_input *input = state->inputs->rebuild_input;
    CLEANUP(base_index_close) struct base_index base = {};
    bool ok = base_index_open(&base, input->apks, input->patch, error);
    for (size_t i = 0; ok && i < base.count; i++)
        if (base.entries[i].name && test_bit(state->recipe->from_base, i))
            ok =
                output_file_copy_entry(state->task->file, base.zip, &base.entries[i], false, error);
    return ok;
}

static bool copy_patch_entries(const struct tinker_task *state, struct error *error)
{
    const struct zip *patch = &state->inputs->patch;
    for (size_t i = 0; i < patch->count; i++) {
        bool extract = test_bit(state->recipe->extracted, i);
        if ((extract || test_bit(state->recipe->from_payload, i)) &&
            !output_file_copy_entry(state->task->file, patch, &patch->entries[i], extract, error))
            return false;
    }
    return true;
}

static bool write_result(void *context, struct span result, struct error *error)
{
    const struct tinker_task *state = context;
    struct output_file *file = state->task->file;
    const Patchd__TinkerEntry *entry_recipe = state->decoder.recipe;
    if (entry_recipe && !output_file_append(file, entry_recipe->name, result, error))
        return false;
    if (!state->task->is_last_in_file)
        return true;
    if (file->is_archive)
        return copy_base_entries(state, error) && copy_patch_entries(state, error);
    return state->recipe->kind != PATCHD__TINKER_FILE__KIND__KIND_PATCH_APK ||
           output_file_append(file, nullptr, state->inputs->patch.bytes, error);
}

static bool load_source(void *context, struct error *error)
{
    return tinker_decoder_load(&((struct tinker_task *)context)->decoder, error);
}

static bool decode_result(void *context, struct block result, struct error *error)
{
    struct tinker_decoder *decoder = &((struct tinker_task *)context)->decoder;
    const Patchd__TinkerEntry *entry_recipe = decoder->recipe;
    bool ok = tinker_decoder_apply(decoder, result.data, error);
    tinker_decoder_close(decoder);
    if (ok && entry_recipe->method == PATCHD__TINKER_ENTRY__METHOD__METHOD_DXDIFF &&
        entry_recipe->dex_signature.len == DEX_SIGNATURE_SIZE)
        dex_write_checksums(result.data, result.size, entry_recipe->dex_signature.data);
    return ok;
}

static bool run_tinker_task(struct rebuild_task *task, void *context, struct error *error)
{
    const struct tinker_plan *plan = context;
    struct tinker_task state = {task, &plan->inputs, plan->recipe->files[task->output_index], {}};
    struct task_work work = {.context = &state, .write = write_result};
    bool ok = true;
    if (state.recipe->n_entries) {
        const Patchd__TinkerEntry *entry_recipe = state.recipe->entries[task->index_in_file];
        task->name = entry_recipe->source;
        ok = tinker_decoder_open(&plan->inputs, entry_recipe, &state.decoder, error);
        work.result_size = state.decoder.result_size;
        work.hash = span_from_field(entry_recipe->hash);
        work.source_memory = state.decoder.source_memory + state.decoder.diff.size;
        work.source = state.decoder.old;
        work.load = load_source;
        work.decode = decode_result;
    }
    ok = ok && task_wait_for_admission(task, error) && task_execute(task, &work, error);
    tinker_decoder_close(&state.decoder);
    return ok;
}

static void plan_output(struct tinker_plan *plan, size_t output_index)
{
    struct task_scheduler *scheduler = &plan->scheduler;
    const Patchd__TinkerFile *file = plan->recipe->files[output_index];
    scheduler_add_file(scheduler, output_index, file->archive, max_size(file->n_entries, 1));
    for (size_t i = 0; i < file->n_entries; i++)
        scheduler->largest_file_size = max_size(
            scheduler->largest_file_size, tinker_get_source_size(&plan->inputs, file->entries[i]));
}

static void free_plan(struct tinker_plan *plan)
{
    scheduler_free(&plan->scheduler);
    zip_close(&plan->inputs.patch);
    message_free(plan->recipe);
}

static Patchd__TinkerRecipe *parse_recipe(const Patchd__Patch *patch, struct error *error)
{
    Patchd__TinkerRecipe *recipe =
        message_parse(&patchd__tinker_recipe__descriptor, span_from_field(patch->recipe), error);
    if (!recipe || (recipe->n_files == patch->n_outputs && name_is_tinker_version(recipe->version)))
        return recipe;
    error_set(error, ERROR_MALFORMED, "the Tinker recipe does not fit the manifest");
    message_free(recipe);
    return nullptr;
}

Patchd__StagedPatch *tinker_rebuild(const struct rebuild_input *input, struct error *error)
{
    CLEANUP(free_plan) struct tinker_plan plan = {
        .recipe = parse_recipe(input->patch, error),
        .inputs = {.rebuild_input = input, .base = &input->apks[0].zip},
    };
    if (!plan.recipe || !zip_open(input->payload, &plan.inputs.patch, error) ||
        !scheduler_init(&plan.scheduler, input, error))
        return nullptr;
    for (size_t i = 0; i < plan.recipe->n_files; i++)
        plan_output(&plan, i);
    CLEANUP(buffer_free) struct buffer loader_data = {};
    if (!scheduler_run(&plan.scheduler, run_tinker_task, &plan, error) ||
        !tinker_append_loader_data(&loader_data, input, plan.recipe, error))
        return nullptr;
    char directory[PATCH_DIRECTORY_SIZE];
    text_format(directory, sizeof directory, "patch-%.8s", plan.recipe->version);
    return output_files_describe(input->patch, plan.scheduler.files, plan.recipe->n_files,
                                 directory, buffer_span(&loader_data), error);
}

bool tinker_add_payload_sizes(const Patchd__Patch *patch, struct payload_sizes *sizes,
                              struct error *error)
{
    Patchd__TinkerRecipe *recipe = parse_recipe(patch, error);
    if (!recipe)
        return false;
    uint64_t remaining_size = patch->payload_size;
    for (size_t i = 0; i < recipe->n_files; i++) {
        const Patchd__TinkerFile *file = recipe->files[i];
        uint64_t size = file->payload_size < remaining_size ? file->payload_size : remaining_size;
        remaining_size -= size;
        sizes->dex += file->kind == PATCHD__TINKER_FILE__KIND__KIND_CODE ? size : 0;
        sizes->res += file->kind == PATCHD__TINKER_FILE__KIND__KIND_RESOURCES ? size : 0;
        sizes->lib += file->kind == PATCHD__TINKER_FILE__KIND__KIND_LIBRARY ? size : 0;
    }
    message_free(recipe);
    return true;
}
