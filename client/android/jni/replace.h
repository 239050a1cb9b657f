/* Executes a patch's instant plan in this process. Call from one thread at a time. */
#pragma once

#include <jni.h>

#include "base/error.h"

/* `instant` is an org.patchd.Instant. Replaces all methods of the plan and restores those of any
 * earlier plan; or replaces none and returns false, with no exception pending. */
NODISCARD bool replace_methods(JNIEnv *env, jobject instant, const char *patch_directory, int sdk,
                               struct error *error);
