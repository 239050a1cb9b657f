/* Builds a Patchd__TinkerRecipe from the meta files of a Tinker patch, whose contents are
 * untrusted. Functions that return a pointer and take `error` return nullptr on failure. */
#pragma once

#include "base/array.h"
#include "codec/hash.h"
#include "codec/tinker/dxdiff.h"
#include "format/bundle/bundle.h"
#include "pack/tinker/wrap.h"
#include "rebuild/tinker/decoder.h"

/* One file or archive entry to rebuild: its message, and the storage that the message points to. */
struct builder_entry {
    Patchd__TinkerEntry message; /* must be first: a file's `pieces` are cast to this struct */
    const char *md5;             /* expected of the rebuilt bytes, from the meta file */
    bool md5_is_nested;          /* the entry is a zip, and `md5` covers the dex inside it */
    uint64_t estimated_size;
    uint8_t hash[CONTENT_HASH_SIZE];
    uint8_t dex_signature[DEX_SIGNATURE_SIZE];
};

struct builder_file {
    Patchd__TinkerFile message;
    char path[STAGED_PATH_SIZE];
};

struct tinker_builder {
    struct tinker_inputs inputs;
    tinker_check_handler on_failed_check;
    void *context; /* for on_failed_check */
    ARRAY_OF(void *) allocations;
    ARRAY_OF(struct builder_entry *) entries; /* of all files */
    struct builder_file *files[MAX_OUTPUTS];
    size_t file_count;
};

/* Returns zeroed memory that tinker_builder_free releases. */
[[nodiscard]] void *tinker_builder_allocate(struct tinker_builder *builder, size_t size,
                                            struct error *error);
void tinker_builder_free(struct tinker_builder *builder);
/* Passes the formatted message to on_failed_check, and returns its result. */
[[nodiscard]] bool tinker_report_check(struct tinker_builder *builder, enum tinker_check check,
                                       struct error *error, const char *format, ...)
    PRINTF_LIKE(4, 5);

/* Sets `*text` to a mutable copy of the patch's entry `name`, or to nullptr if there is none. */
[[nodiscard]] bool tinker_read_text(struct tinker_builder *builder, const char *name, char **text,
                                    struct error *error);
/* Terminates and returns the first line of `*text`, and advances it. Returns nullptr at the end. */
char *tinker_take_line(char **text);
/* Splits `line` in place into `count` trimmed fields, like Java's split with a limit: the last
 * field holds the remainder. Returns false if there are fewer. */
bool tinker_split_fields(char *line, char separator, char **fields, size_t count);

/* The caller may add at most `max_entries` entries to the file. */
[[nodiscard]] struct builder_file *tinker_add_file(struct tinker_builder *builder,
                                                   Patchd__TinkerFile__Kind kind,
                                                   size_t max_entries, const char *path,
                                                   struct error *error);
/* `base_crc` is the expected CRC of the base's entry `source`, in decimal, or nullptr for any. */
[[nodiscard]] struct builder_entry *tinker_add_entry(struct tinker_builder *builder,
                                                     struct builder_file *file,
                                                     Patchd__TinkerEntry__Method method,
                                                     const char *source, const char *base_crc,
                                                     struct error *error);
/* Fails with ERROR_WRONG_BASE unless the base has the entry `name`, with `crc` if that is given. */
[[nodiscard]] bool tinker_check_base_entry(const struct tinker_builder *builder, const char *name,
                                           const char *crc, struct error *error);

/* The steps of tinker_wrap_patch, which the other files of this directory define. */

[[nodiscard]] bool tinker_check_signer(struct tinker_builder *builder, struct error *error);
[[nodiscard]] bool tinker_read_dex_meta(struct tinker_builder *builder, struct error *error);
[[nodiscard]] bool tinker_read_library_meta(struct tinker_builder *builder, struct error *error);
[[nodiscard]] bool tinker_read_resource_meta(struct tinker_builder *builder, struct error *error);
[[nodiscard]] bool tinker_verify_entry(const struct tinker_inputs *inputs,
                                       struct builder_entry *entry, struct error *error);
