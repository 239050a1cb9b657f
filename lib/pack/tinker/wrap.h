/* Converts a patch APK from Tinker's build tool to the recipe and outputs of a bundle, whose
 * payload is that APK, unchanged. Needs MD5 and SHA-1, which only patchctl links. */
#pragma once

#include "format/apk/apk.h"
#include "manifest.pb-c.h"

enum tinker_check { TINKER_CHECK_ID, TINKER_CHECK_SIGNATURE, TINKER_CHECK_TEST_FILES };

/* Called for each check of Tinker's loader that the patch would fail. Returns true to continue, or
 * sets `error` and returns false. */
typedef bool (*tinker_check_handler)(void *context, enum tinker_check check, const char *message,
                                     struct error *error);

struct tinker_wrap_result {
    struct buffer recipe;
    Patchd__Output **outputs;
    size_t output_count;
};

/* Also rebuilds every file, and fails unless it has the MD5 that the patch's meta files give. */
[[nodiscard]] bool tinker_wrap_patch(const struct apk *base, struct span patch_apk,
                                     tinker_check_handler on_failed_check, void *context,
                                     struct tinker_wrap_result *result, struct error *error);
/* Accepts {}, and the result of a failed tinker_wrap_patch. */
void tinker_free_wrap_result(struct tinker_wrap_result *result);
