#include "rebuild/tinker/loader_data.h"

#include "base/array.h"
#include "ipc/message.h"

constexpr int FIRST_SDK_WITH_OAT_DIRECTORY = 26;
constexpr int FIRST_SDK_WITHOUT_CHECK = 29;

static const struct {
    const char *abi, *instruction_set;
} architectures[] = {
    {"arm64-v8a", "arm64"},
    {"armeabi-v7a", "arm"},
    {"x86_64", "x86_64"},
    {"x86", "x86"},
};

/* Appends the NUL-terminated placeholder paths for the dex file or archive `code_path`. */
static void append_placeholders(struct buffer *paths, const struct rebuild_input *input,
                                const char *code_path)
{
    if (!input->sdk || input->sdk >= FIRST_SDK_WITHOUT_CHECK)
        return;
    const char *slash = strrchr(code_path, '/');
    const char *name = slash ? slash + 1 : code_path;
    const char *dot = strrchr(name, '.');
    int stem_length = (int)(dot ? (size_t)(dot - name) : strlen(name));
    if (input->sdk < FIRST_SDK_WITH_OAT_DIRECTORY) {
        buffer_printf(paths, "odex/%.*s.dex%c", stem_length, name, 0);
        return;
    }
    for (size_t i = 0; i < COUNT_OF(architectures); i++)
        if (rebuild_input_has_abi(input, architectures[i].abi))
            buffer_printf(paths, "dex/oat/%s/%.*s.odex%c", architectures[i].instruction_set,
                          stem_length, name, 0);
}

bool tinker_append_loader_data(struct buffer *output, const struct rebuild_input *input,
                               const Patchd__TinkerRecipe *recipe, struct error *error)
{
    CLEANUP(buffer_free) struct buffer paths = {};
    for (size_t i = 0; i < recipe->n_files; i++)
        if (recipe->files[i]->kind == PATCHD__TINKER_FILE__KIND__KIND_CODE)
            append_placeholders(&paths, input, input->patch->outputs[i]->path);
    AUTO_FREE ARRAY_OF(char *) placeholders = {};
    for (size_t offset = 0; offset < paths.size; offset += strlen((char *)paths.data + offset) + 1)
        array_push(&placeholders, (char *)paths.data + offset);

    Patchd__TinkerStaging staging = PATCHD__TINKER_STAGING__INIT;
    staging.version = recipe->version;
    staging.protected_app = recipe->protected_app;
    staging.placeholders = placeholders.items;
    staging.n_placeholders = placeholders.count;
    message_append(output, &staging);
    return buffer_check(&paths, error) && array_check(&placeholders, error) &&
           buffer_check(output, error);
}
