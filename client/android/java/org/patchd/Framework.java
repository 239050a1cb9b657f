package org.patchd;

import android.content.Context;
import android.content.pm.ApplicationInfo;
import android.content.pm.PackageManager;
import android.util.ArrayMap;
import java.lang.ref.Reference;
import java.util.Map;

/** Access to ActivityThread before the app has a Context. */
final class Framework {
    private Framework() {}

    /** The process's ActivityThread; null in an app zygote. */
    static Object getActivityThread() {
        return Hidden.CURRENT_THREAD.call(null);
    }

    /** The package that this process was started for. Others may join it later. */
    static String getInitialPackage() {
        return (String) Hidden.CURRENT_PACKAGE_NAME.call(null);
    }

    static Object getLoadedApk(String packageName) {
        return ((Reference<?>) getPackages().get(packageName)).get();
    }

    /** Makes createPackageContext for this package use the app's own LoadedApk. */
    static void shareWithPackageContexts(String packageName) {
        Map<Object, Object> withoutCode = new ArrayMap<>();
        withoutCode.putAll((Map<?, ?>) Hidden.RESOURCE_PACKAGES.get(getActivityThread()));
        withoutCode.put(packageName, getPackages().get(packageName));
        Hidden.RESOURCE_PACKAGES.set(getActivityThread(), withoutCode);
    }

    /** Includes the meta-data, which the ApplicationInfo that a process starts with lacks. */
    static ApplicationInfo getApplicationInfo(String packageName) {
        Context system = (Context) Hidden.SYSTEM_CONTEXT.call(getActivityThread());
        try {
            return system.getPackageManager()
                    .getApplicationInfo(packageName, PackageManager.GET_META_DATA);
        } catch (PackageManager.NameNotFoundException e) {
            throw new IllegalStateException(packageName + " is not installed", e);
        }
    }

    private static Map<?, ?> getPackages() {
        return (Map<?, ?>) Hidden.PACKAGES.get(getActivityThread());
    }
}
