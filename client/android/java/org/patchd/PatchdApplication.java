package org.patchd;

import android.app.Application;
import android.app.Instrumentation;
import android.content.Context;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;

/**
 * For android:name, in an app that supports Android 8 or 9. Loads the patch, creates the
 * Application that the meta-data org.patchd.application names, and replaces the framework's
 * references to this object with it. Not used if {@link PatchdFactory} has loaded the patch.
 */
public final class PatchdApplication extends Application {
    private Object thread;
    private Object loadedApk;
    private Application application;
    /** Installed in onCreate, so that they get the real Application as their context. */
    private Object providers;

    @Override
    protected void attachBaseContext(Context base) {
        super.attachBaseContext(base);
        thread = Framework.getActivityThread();
        loadedApk = Framework.getLoadedApk(getPackageName());
        Settings settings = Settings.of(getPackageName());
        boolean replaceable =
                Hidden.CLASS_LOADER.exists() && Hidden.RESOURCES_CLASS_LOADER.exists();
        ClassLoader installed = getClassLoader();
        ClassLoader loader =
                ColdStart.load(getApplicationInfo(), installed, settings.prepend || !replaceable);
        if (loader != installed) {
            Hidden.CLASS_LOADER.set(loadedApk, loader);
            Hidden.RESOURCES_CLASS_LOADER.set(getResources(), loader);
            // In a process that several packages share, the context loader is the framework's.
            if (Thread.currentThread().getContextClassLoader() == installed) {
                Thread.currentThread().setContextClassLoader(loader);
            }
        }
        ColdStart.applyResources();

        if (getPackageName().equals(Framework.getInitialPackage())) {
            providers = Hidden.PROVIDERS.get(Hidden.BOUND_APPLICATION.get(thread));
            Hidden.PROVIDERS.set(Hidden.BOUND_APPLICATION.get(thread), null);
        }
        try {
            application = getInstrumentation().newApplication(loader, settings.application, base);
        } catch (ReflectiveOperationException e) {
            throw new IllegalStateException("cannot make " + settings.application, e);
        }
    }

    @Override
    public void onCreate() {
        super.onCreate();
        Hidden.OUTER_CONTEXT.set(getBaseContext(), application);
        Hidden.APPLICATION.set(loadedApk, application);
        List<Object> applications = new ArrayList<>((List<?>) Hidden.ALL_APPLICATIONS.get(thread));
        Collections.replaceAll(applications, this, application);
        Hidden.ALL_APPLICATIONS.set(thread, applications);
        if (Hidden.INITIAL_APPLICATION.get(thread) == this) {
            Hidden.INITIAL_APPLICATION.set(thread, application);
        }
        if (providers != null) {
            Hidden.PROVIDERS.set(Hidden.BOUND_APPLICATION.get(thread), providers);
            Hidden.INSTALL_PROVIDERS.call(thread, application, providers);
        }
        getInstrumentation().callApplicationOnCreate(application);
    }

    private Instrumentation getInstrumentation() {
        return (Instrumentation) Hidden.INSTRUMENTATION.get(thread);
    }
}
