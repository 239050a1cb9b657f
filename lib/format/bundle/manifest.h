/* Validates and queries a parsed manifest. */
#pragma once

#include "base/error.h"
#include "manifest.pb-c.h"

#define FEATURE_INSTANT "instant"

/* The patch that a manifest defines or refers to; {"", 0} for a retire command. */
struct manifest_subject {
    const char *package;
    uint64_t number;
};

struct manifest_subject manifest_get_subject(const Patchd__Manifest *manifest);
/* Checks every rule that needs neither the payload nor a device. */
[[nodiscard]] bool manifest_check(const Patchd__Manifest *manifest, struct error *error);
/* Checks only patch->apks. manifest_check includes this. */
[[nodiscard]] bool manifest_check_apks(const Patchd__Patch *patch, struct error *error);
/* Returns the entry of patch->apks for `split`, or nullptr. */
const Patchd__BaseApk *manifest_find_apk(const Patchd__Patch *patch, const char *split);
/* True if an APK with these identities is a copy of `base`. `build_identity` may be empty. */
bool manifest_matches_apk(const Patchd__BaseApk *base, ProtobufCBinaryData identity,
                          ProtobufCBinaryData build_identity);

/* Returns the number of outputs with ROLE_INSTANT. */
size_t manifest_count_instant_outputs(const Patchd__Patch *patch);
