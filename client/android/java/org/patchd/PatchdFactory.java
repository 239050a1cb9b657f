package org.patchd;

import android.app.Activity;
import android.app.AppComponentFactory;
import android.app.Application;
import android.app.Service;
import android.content.BroadcastReceiver;
import android.content.ContentProvider;
import android.content.Intent;
import android.content.pm.ApplicationInfo;
import android.os.Build;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;

/**
 * For android:appComponentFactory. Loads the patch on Android 10 and later. Delegates to the
 * factory that the meta-data org.patchd.factory names, or to AndroidX's if the app has it.
 *
 * <p>It reaches the delegate by reflection. D8 and R8 move each direct use of an API above the
 * app's minSdk into a synthetic class, which they share with the app and rename in every build. The
 * loader runs before the patch, so it must use no class outside org.patchd.
 */
public final class PatchdFactory extends AppComponentFactory {
    private static final String ANDROIDX_FACTORY = "androidx.core.app.CoreComponentFactory";
    private static final String PROXY_APPLICATION = "org.patchd.PatchdApplication";

    private static Object delegate;

    /** Android 10 and later make a new factory whenever they reset LoadedApk's paths. */
    public PatchdFactory() {
        ColdStart.applyResources();
    }

    @Override
    public ClassLoader instantiateClassLoader(ClassLoader installed, ApplicationInfo info) {
        // An app zygote must not use binder, and forks only isolated processes.
        if (Framework.getActivityThread() == null) {
            return installed;
        }
        ClassLoader loader = ColdStart.load(info, installed, Settings.of(info.packageName).prepend);
        try {
            return (ClassLoader) callDelegate("instantiateClassLoader", loader, info);
        } catch (ReflectiveOperationException e) {
            throw new IllegalStateException("cannot make the app's own AppComponentFactory", e);
        }
    }

    @Override
    public Application instantiateApplication(ClassLoader loader, String name)
            throws InstantiationException, IllegalAccessException, ClassNotFoundException {
        boolean isProxy = name.equals(PROXY_APPLICATION);
        if (isProxy && Build.VERSION.SDK_INT < Build.VERSION_CODES.Q) {
            return super.instantiateApplication(loader, name);
        }
        ColdStart.applyResources();
        return (Application) callDelegate("instantiateApplication", loader,
                isProxy ? Settings.of(Framework.getInitialPackage()).application : name);
    }

    @Override
    public Activity instantiateActivity(ClassLoader loader, String name, Intent intent)
            throws InstantiationException, IllegalAccessException, ClassNotFoundException {
        return (Activity) callDelegate("instantiateActivity", loader, name, intent);
    }

    @Override
    public BroadcastReceiver instantiateReceiver(ClassLoader loader, String name, Intent intent)
            throws InstantiationException, IllegalAccessException, ClassNotFoundException {
        return (BroadcastReceiver) callDelegate("instantiateReceiver", loader, name, intent);
    }

    @Override
    public Service instantiateService(ClassLoader loader, String name, Intent intent)
            throws InstantiationException, IllegalAccessException, ClassNotFoundException {
        return (Service) callDelegate("instantiateService", loader, name, intent);
    }

    @Override
    public ContentProvider instantiateProvider(ClassLoader loader, String name)
            throws InstantiationException, IllegalAccessException, ClassNotFoundException {
        return (ContentProvider) callDelegate("instantiateProvider", loader, name);
    }

    /** Calls AppComponentFactory's method {@code name}, whose first argument is a ClassLoader. */
    private static Object callDelegate(String name, Object... arguments)
            throws InstantiationException, IllegalAccessException, ClassNotFoundException {
        Object factory = getDelegate((ClassLoader) arguments[0]);
        for (Method method : PatchdFactory.class.getSuperclass().getDeclaredMethods()) {
            if (method.getName().equals(name) && method.getParameterCount() == arguments.length) {
                try {
                    return method.invoke(factory, arguments);
                } catch (InvocationTargetException e) {
                    throw PatchdFactory.<RuntimeException>throwUnchecked(e.getCause());
                }
            }
        }
        throw new NoSuchMethodError("AppComponentFactory." + name);
    }

    /** Throws {@code cause} unwrapped, as a direct call to the delegate would. */
    @SuppressWarnings("unchecked")
    private static <T extends Throwable> T throwUnchecked(Throwable cause) throws T {
        throw (T) cause;
    }

    private static synchronized Object getDelegate(ClassLoader loader)
            throws InstantiationException, IllegalAccessException, ClassNotFoundException {
        if (delegate == null) {
            String named = Settings.of(Framework.getInitialPackage()).factory;
            try {
                delegate = loader.loadClass(named == null ? ANDROIDX_FACTORY : named).newInstance();
            } catch (ClassNotFoundException e) {
                if (named != null) {
                    throw e;
                }
                delegate = PatchdFactory.class.getSuperclass().newInstance();
            }
        }
        return delegate;
    }
}
