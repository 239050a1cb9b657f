package com.tencent.tinker.loader;

import android.content.Context;

/** Reports the archive, instead of Tinker's reflection on the framework. */
final class TinkerResourcePatcher {
    public static void isResourceCanPatch(Context context) {}

    public static void monkeyPatchExistingResources(Context context, String archive) {
        System.out.println("resources=" + archive);
    }
}
