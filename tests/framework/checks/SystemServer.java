package checks;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.robolectric.Shadows.shadowOf;
import static org.robolectric.util.ReflectionHelpers.ClassParameter.from;
import static org.robolectric.util.ReflectionHelpers.callConstructor;
import static org.robolectric.util.ReflectionHelpers.callInstanceMethod;
import static org.robolectric.util.ReflectionHelpers.getField;
import static org.robolectric.util.ReflectionHelpers.setField;

import android.app.Activity;
import android.app.ActivityThread;
import android.app.ActivityThread.ActivityClientRecord;
import android.app.Application;
import android.app.ApplicationLoaders;
import android.app.LoadedApk;
import android.content.Context;
import android.content.Intent;
import android.content.pm.ActivityInfo;
import android.content.pm.ApplicationInfo;
import android.content.pm.PackageInfo;
import android.content.pm.ProviderInfo;
import android.content.res.CompatibilityInfo;
import android.os.Binder;
import android.os.Build;
import android.os.Bundle;
import android.os.Looper;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Stream;
import org.robolectric.RuntimeEnvironment;
import org.robolectric.shadows.ShadowProcess;

/** A mock system server. In the app's process it calls only real framework code. */
public final class SystemServer {
    /** The events that the app has recorded. */
    public static final List<String> EVENTS = new ArrayList<>();
    static final String PACKAGE = "com.example.sample";
    /** Robolectric's older AssetManager always reports that its files have changed. */
    static final boolean REUSES_LOADED_APK = Build.VERSION.SDK_INT >= 28;

    final ActivityThread thread = ActivityThread.currentActivityThread();
    final ApplicationInfo info = new ApplicationInfo();
    final ApplicationInfo framework = new ApplicationInfo();
    final Bundle metaData = new Bundle();
    final Path directory;

    /** Installs a copy of a scenario: APKs, and a data directory with a patch. */
    SystemServer(String scenario, Path scratch) throws IOException {
        EVENTS.clear();
        directory = scratch.resolve(scenario);
        Path source = Path.of(System.getProperty("scenarios"), scenario);
        try (Stream<Path> files = Files.walk(source)) {
            for (Path file : files.toList()) {
                Files.copy(file, directory.resolve(source.relativize(file)));
            }
        }
        info.packageName = PACKAGE;
        info.processName = PACKAGE;
        info.uid = 10123;
        info.enabled = true;
        info.targetSdkVersion = Build.VERSION.SDK_INT;
        info.flags = ApplicationInfo.FLAG_HAS_CODE | ApplicationInfo.FLAG_INSTALLED;
        info.sourceDir = info.publicSourceDir = directory + "/base.apk";
        info.dataDir = info.credentialProtectedDataDir = directory + "/data";
        info.deviceProtectedDataDir = directory + "/data_de";
        info.nativeLibraryDir = directory + "/lib";
        String[] splits = directory.toFile().list((parent, name) -> name.startsWith("split_"));
        if (splits.length > 0) {
            info.splitNames = Stream.of(splits).map(name -> name.replaceAll("^split_|.apk$", ""))
                    .toArray(String[]::new);
            info.splitSourceDirs = info.splitPublicSourceDirs =
                    Stream.of(splits).map(name -> directory + "/" + name).toArray(String[]::new);
        }
        ShadowProcess.setUid(info.uid);
        info.className = "org.patchd.PatchdApplication";
        metaData.putString("org.patchd.application", ".App");
        setFactory("org.patchd.PatchdFactory");
    }

    public static String getString(Context context, String name) {
        return context.getString(context.getResources().getIdentifier(name, "string", PACKAGE));
    }

    void setFactory(String name) {
        if (Build.VERSION.SDK_INT >= 28) {
            info.appComponentFactory = name;
        }
    }

    Application start() throws ReflectiveOperationException {
        ApplicationInfo listed = newInfo();
        listed.metaData = metaData;
        registerPackage(PACKAGE, listed);
        registerPackage("android", framework);

        ProviderInfo provider = new ProviderInfo();
        provider.name = PACKAGE + ".Provider";
        provider.authority = PACKAGE;
        provider.packageName = PACKAGE;
        provider.applicationInfo = info;
        return bind(List.of(provider));
    }

    private static void registerPackage(String name, ApplicationInfo app) {
        PackageInfo listing = new PackageInfo();
        listing.packageName = app.packageName = name;
        listing.applicationInfo = app;
        shadowOf(RuntimeEnvironment.getApplication().getPackageManager()).installPackage(listing);
    }

    /** The steps of handleBindApplication, which itself needs Android's own java.* classes. */
    private Application bind(List<ProviderInfo> providers) throws ReflectiveOperationException {
        Object data = callConstructor(Class.forName("android.app.ActivityThread$AppBindData"));
        setField(data, "processName", PACKAGE);
        setField(data, "appInfo", newInfo());
        setField(data, "providers", providers);
        setField(thread, "mBoundApplication", data);
        LoadedApk apk = getLoadedApk();
        setField(data, "info", apk);
        apk.getResources();
        Application first = apk.makeApplication(false, null);
        setField(thread, "mInitialApplication", first);
        if (getField(data, "providers") != null) {
            callInstanceMethod(thread, "installContentProviders",
                    from(Context.class, first), from(List.class, providers));
        }
        thread.getInstrumentation().callApplicationOnCreate(first);
        return getField(thread, "mInitialApplication");
    }

    /** The system server never sends the same object twice. */
    ApplicationInfo newInfo() {
        return new ApplicationInfo(info);
    }

    LoadedApk getLoadedApk() {
        LoadedApk known = thread.peekPackageInfo(PACKAGE, true);
        return known != null && !REUSES_LOADED_APK ? known : thread.getPackageInfoNoCheck(
                newInfo(), CompatibilityInfo.DEFAULT_COMPATIBILITY_INFO);
    }

    ClassLoader getInstalledLoader() {
        Map<String, ClassLoader> loaders = getField(ApplicationLoaders.getDefault(), "mLoaders");
        return Objects.requireNonNull(loaders.get(info.sourceDir));
    }

    Path getStagedPath(String path) {
        File[] patches = new File(info.dataDir, "tinker").listFiles(
                (parent, name) -> name.startsWith("patch-"));
        return patches[0].toPath().resolve(path);
    }

    /** Returns the health file that libpatchd has written for the daemon. */
    String readHealth() throws IOException {
        return Files.readString(Path.of(info.dataDir, "tinker/patchd.health"), ISO_8859_1);
    }

    /** The context that a new Activity gets. */
    Context createActivityContext() {
        ActivityClientRecord record = callConstructor(ActivityClientRecord.class);
        ActivityInfo activity = new ActivityInfo();
        activity.applicationInfo = info;
        activity.packageName = PACKAGE;
        setField(record, "activityInfo", activity);
        setField(record, "token", new Binder());
        setField(record, "packageInfo", getLoadedApk());
        return callInstanceMethod(thread, "createBaseContextForActivity",
                from(ActivityClientRecord.class, record));
    }

    Activity newActivity() throws ReflectiveOperationException {
        return thread.getInstrumentation().newActivity(createActivityContext().getClassLoader(),
                PACKAGE + ".Screen", new Intent().setClassName(PACKAGE, PACKAGE + ".Screen"));
    }

    /** Sends the update that an overlay change, such as new wallpaper colours, causes. */
    void announceOverlays() {
        Object binder = getField(thread, "mAppThread");
        callInstanceMethod(binder, "scheduleApplicationInfoChanged",
                from(ApplicationInfo.class, newInfo()));
        shadowOf(Looper.getMainLooper()).idle();
    }
}
