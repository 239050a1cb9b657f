/* The input of a rebuild, for either loader. The caller owns everything that it points to. */
#pragma once

#include "format/apk/apk.h"
#include "manifest.pb-c.h"

struct rebuild_input {
    const Patchd__Patch *patch; /* validated by bundle_parse */
    struct span payload;        /* its chunk hashes are verified */
    const struct apk *apks;     /* the installed APKs, base first; their identities match */
    size_t apk_count;           /* splits may be missing */
    const char *const *abis;    /* the device's ABIs; an empty list means all */
    size_t abi_count;
    unsigned sdk; /* the device's API level, or 0 if there is no device */
    /* For each output, the descriptor of an empty file, which the caller syncs and closes, or -1 to
     * skip that output. If `files` is nullptr, all outputs are verified and none is written. */
    const int *files;
    bool mapped; /* `payload` and `apks` are file mappings, so their pages may be dropped */
};

/* Returns nullptr if `split` is not installed. */
const struct apk *rebuild_input_find_apk(const struct rebuild_input *input, const char *split);
/* Also returns true if `abi` is "". */
bool rebuild_input_has_abi(const struct rebuild_input *input, const char *abi);
/* Removes the payload and the APKs from resident memory, if `mapped` is set. They stay readable. */
void rebuild_input_drop_pages(const struct rebuild_input *input);
