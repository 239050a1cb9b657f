package android.app;

import android.content.pm.ApplicationInfo;
import android.content.res.Resources;

/** A stub that lets a patch with resources load. The resources have no effect. */
public final class LoadedApk {
    private final ApplicationInfo mApplicationInfo = ApplicationInfo.INSTALLED;
    private Resources mResources;
    private String mResDir;
    private String[] mSplitResDirs;

    public Resources getResources() {
        return new Resources();
    }
}
