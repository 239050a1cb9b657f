package android.app;

import android.content.Context;
import android.content.pm.ApplicationInfo;
import android.os.Bundle;
import android.os.Handler;
import android.os.Looper;
import dalvik.system.PathClassLoader;
import java.io.File;
import java.lang.ref.WeakReference;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;

/**
 * Starts an app as Android 10 does, from its APKs (the arguments) and the properties `app.*`.
 * These are stubs of the framework, which this ART lacks; tests/framework has the real one.
 */
public final class ActivityThread {
    private static final ActivityThread CURRENT = new ActivityThread();
    private final ApplicationInfo info = ApplicationInfo.INSTALLED;
    private final LoadedApk loadedApk = new LoadedApk();
    private final Handler mH = new Handler(Looper.getMainLooper());
    private final Map<String, WeakReference<LoadedApk>> mPackages = new HashMap<>();
    private Map<String, WeakReference<LoadedApk>> mResourcePackages = new HashMap<>();

    public static ActivityThread currentActivityThread() {
        return CURRENT;
    }

    public static String currentPackageName() {
        return CURRENT.info.packageName;
    }

    public static String currentProcessName() {
        return currentPackageName() + System.getProperty("app.process", "");
    }

    public Context getSystemContext() {
        return new Context();
    }

    public static void main(String[] apks) {
        Thread.setDefaultUncaughtExceptionHandler(new Thread.UncaughtExceptionHandler() {
            @Override
            public void uncaughtException(Thread thread, Throwable thrown) {
                thrown.printStackTrace();
                Runtime.getRuntime().halt(10);
            }
        });
        CURRENT.describe(apks);
        try {
            CURRENT.bind(apks);
            Looper.getMainLooper().loop();
        } catch (Throwable e) {
            // dalvikvm would end without calling the handler.
            Thread.getDefaultUncaughtExceptionHandler()
                    .uncaughtException(Thread.currentThread(), e);
        }
    }

    private void describe(String[] apks) {
        info.packageName = System.getProperty("app.package");
        mPackages.put(info.packageName, new WeakReference<>(loadedApk));
        info.processName = info.packageName;
        info.uid = Integer.getInteger("app.uid");
        info.dataDir = System.getProperty("app.data");
        info.deviceProtectedDataDir = System.getProperty("app.data_de");
        info.sourceDir = apks[0];
        if (apks.length > 1) {
            info.splitSourceDirs = Arrays.copyOfRange(apks, 1, apks.length);
            info.splitNames = new String[apks.length - 1];
            for (int i = 1; i < apks.length; i++) {
                String name = new File(apks[i]).getName();
                info.splitNames[i - 1] = name.substring("split_".length(), name.lastIndexOf('.'));
            }
        }
        info.metaData = new Bundle();
    }

    private void bind(String[] apks) throws ReflectiveOperationException {
        boolean isolatedSplits = Boolean.getBoolean("app.isolated_splits");
        ClassLoader loader = open(isolatedSplits ? apks[0] : String.join(":", apks));
        for (String name : System.getProperty("app.preload", "java.lang.Object").split(",")) {
            Class.forName(name, false, null);
        }

        long start = System.nanoTime();
        if (System.getProperty("app.reopen") != null) {
            loader = open(System.getProperty("app.reopen"));
        }
        String named = System.getProperty("app.factory", AppComponentFactory.class.getName());
        AppComponentFactory factory =
                (AppComponentFactory) loader.loadClass(named).getConstructor().newInstance();
        loader = factory.instantiateClassLoader(loader, info);
        Thread.currentThread().setContextClassLoader(loader);
        Application app = factory.instantiateApplication(loader, System.getProperty("app.class"));
        long took = System.nanoTime() - start;
        System.err.println("made the Application in " + took + " ns");
        app.onCreate();
    }

    private static ClassLoader open(String classPath) {
        return new PathClassLoader(
                classPath, System.getProperty("app.libraries"), Object.class.getClassLoader());
    }
}
