#include "device/packages.h"

#include "base/names.h"
#include "base/text.h"

#define ADOPTED_PREFIX "/mnt/expand/"

enum { NAME, UID, DEBUGGABLE, DATA_DIRECTORY, SEINFO, GIDS, PROFILEABLE, VERSION, FIELD_COUNT };

static const char *parse_volume(char *data_directory)
{
    if (!text_starts_with(data_directory, ADOPTED_PREFIX))
        return "data";
    char *uuid = data_directory + strlen(ADOPTED_PREFIX);
    uuid[strcspn(uuid, "/")] = 0;
    return data_directory + 1;
}

/* Returns listed_package.confined_domain, by the rules of seapp_contexts. */
static const char *get_confined_domain(uint32_t app_id, char *seinfo)
{
    static const struct {
        uint32_t app_id;
        const char *domain;
    } fixed_domains[] = {
        {1000, "system_app"}, {1001, "radio"},          {1002, "bluetooth"},
        {1027, "nfc"},        {1068, "secure_element"}, {1073, "network_stack"},
    };
    for (size_t i = 0; i < COUNT_OF(fixed_domains); i++)
        if (fixed_domains[i].app_id == app_id)
            return fixed_domains[i].domain;
    const char *signer = strsep(&seinfo, ":");
    if (app_id >= FIRST_APP_ID && text_equal(signer, "platform"))
        return "platform_app";
    return app_id >= FIRST_APP_ID && text_equal(signer, "media") ? "mediaprovider" : nullptr;
}

static void read_line(struct package_list *list)
{
    char *fields[FIELD_COUNT];
    for (size_t i = 0; i < FIELD_COUNT; i++)
        fields[i] = line_reader_next_word(&list->file);
    uint64_t uid;
    /* Staging as uid 0 would drop no privilege. */
    if (!fields[GIDS] || !name_is_package(fields[NAME]) ||
        !text_to_number(fields[UID], UINT32_MAX, &uid) || uid % UIDS_PER_USER == 0)
        return;
    struct listed_package package = {.name = fields[NAME], .app_id = (uint32_t)uid % UIDS_PER_USER};
    package.volume = parse_volume(fields[DATA_DIRECTORY]);
    if (!name_is_staged_path(package.volume))
        return;
    package.confined_domain = get_confined_domain(package.app_id, fields[SEINFO]);
    if (!fields[VERSION] || !text_to_number(fields[VERSION], UINT64_MAX, &package.version_code))
        package.version_code = 0;
    array_push(&list->entries, package);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const struct listed_package *)a)->name,
                  ((const struct listed_package *)b)->name);
}

bool package_list_load(struct package_list *list, const char *path, struct error *error)
{
    struct package_list loaded = {};
    bool ok = line_reader_open(&loaded.file, path, error);
    while (ok && line_reader_next_line(&loaded.file))
        read_line(&loaded);
    ok = ok && array_check(&loaded.entries, error);
    if (ok && !loaded.entries.count)
        ok = FAIL(error, ERROR_MALFORMED, "%s names no package", path);
    if (!ok) {
        package_list_free(&loaded);
        return false;
    }
    array_sort(&loaded.entries, compare_names);
    package_list_free(list);
    *list = loaded;
    return true;
}

void package_list_free(struct package_list *list)
{
    line_reader_close(&list->file);
    array_free(&list->entries);
}

const struct listed_package *package_list_find(const struct package_list *list, const char *name)
{
    return array_find(&list->entries, &(struct listed_package){.name = name}, compare_names);
}
