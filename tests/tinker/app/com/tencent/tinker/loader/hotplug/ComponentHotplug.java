package com.tencent.tinker.loader.hotplug;

import com.tencent.tinker.loader.app.TinkerApplication;
import com.tencent.tinker.loader.shareutil.ShareSecurityCheck;

/** A stub of Tinker's hooks in the framework. */
public final class ComponentHotplug {
    public static void install(TinkerApplication application, ShareSecurityCheck check) {}
}
