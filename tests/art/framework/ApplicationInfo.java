package android.content.pm;

import android.os.Bundle;

public final class ApplicationInfo {
    /** The only installed app. */
    public static final ApplicationInfo INSTALLED = new ApplicationInfo();

    public String packageName;
    public String processName;
    public int uid;
    public String dataDir;
    public String deviceProtectedDataDir;
    public String sourceDir;
    public String publicSourceDir;
    public String[] splitNames;
    public String[] splitSourceDirs;
    public String[] sharedLibraryFiles;
    public Bundle metaData;
}
