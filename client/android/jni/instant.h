/* Applies and withdraws the instant parts of patches in this process, and reports the outcomes. */
#pragma once

#include <jni.h>
#include <patchd.h>
#include <stdbool.h>

struct instant {
    JNIEnv *env;
    jobject java; /* an org.patchd.Instant */
    struct patchd_run *run;
    int sdk;
};

/* Applies the instant part of the patch that the process started with, unless that patch has dex
 * files of its own. Returns whether methods were replaced. */
bool instant_start(const struct instant *instant);
/* Applies and withdraws instant parts as the daemon announces changes. Never returns. */
void instant_follow(const struct instant *instant, struct patchd_app app);
