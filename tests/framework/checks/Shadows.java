package checks;

import android.app.ActivityThread;
import android.app.LoadedApk;
import android.content.pm.IPackageManager;
import dalvik.system.BaseDexClassLoader;
import java.io.IOException;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.util.List;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;
import org.robolectric.RuntimeEnvironment;
import org.robolectric.annotation.Implementation;
import org.robolectric.annotation.Implements;
import org.robolectric.annotation.RealObject;
import org.robolectric.shadow.api.Shadow;
import org.robolectric.shadows.ShadowActivityThread;
import org.robolectric.shadows.ShadowContextImpl;

/** Overrides of Robolectric's default shadows. */
public final class Shadows {
    private Shadows() {}

    /** Restores the framework's code that creates an app's class loader. */
    @Implements(value = LoadedApk.class, isInAndroidSdk = false)
    public static class RealLoadedApk {
        @RealObject
        private LoadedApk real;

        @Implementation
        protected ClassLoader getClassLoader() {
            if (!real.getPackageName().equals(SystemServer.PACKAGE)) {
                return Shadows.class.getClassLoader();
            }
            return Shadow.directlyOn(real, LoadedApk.class, "getClassLoader");
        }
    }

    /** The same for a context's class loader. */
    @Implements(className = "android.app.ContextImpl", isInAndroidSdk = false)
    public static class RealContext extends ShadowContextImpl {
        @RealObject
        private Object real;

        @Implementation
        @Override
        protected ClassLoader getClassLoader() {
            return Shadow.directlyOn(real, "android.app.ContextImpl", "getClassLoader");
        }
    }

    /** Implements the additional package manager call that a real LoadedApk makes. */
    @Implements(value = ActivityThread.class, isInAndroidSdk = false)
    public static class PackageService extends ShadowActivityThread {
        @Implementation
        public static Object getPackageManager() {
            Object others = ShadowActivityThread.getPackageManager();
            return Proxy.newProxyInstance(Shadows.class.getClassLoader(),
                    new Class<?>[] {IPackageManager.class},
                    (proxy, method, arguments) -> method.getName().equals("getPackageInfo")
                            ? RuntimeEnvironment.getApplication().getPackageManager()
                                    .getPackageInfo((String) arguments[0], 0)
                            : method.invoke(others, arguments));
        }
    }

    /** Only ART can describe a class loader to the package manager. */
    @Implements(BaseDexClassLoader.class)
    public static class UnreportedLoader {
        @Implementation(minSdk = 30)
        protected void reportClassLoaderChain() {}
    }

    /** A JVM cannot run dex, so the sample's archives also hold its classes under jvm/. */
    @Implements(className = "dalvik.system.DexFile", isInAndroidSdk = false)
    public static class JvmDexFile {
        @RealObject
        private Object real;

        @Implementation
        protected Class<?> loadClassBinaryName(String name, ClassLoader loader,
                List<Throwable> suppressed) throws IOException, ReflectiveOperationException {
            if (!name.matches("(org\\.patchd|com\\.example|androidx\\.core)\\..*")) {
                // The boot class path.
                return Shadows.class.getClassLoader().loadClass(name);
            }
            try (ZipFile archive = new ZipFile(real.toString())) {
                ZipEntry entry = archive.getEntry("jvm/" + name + ".bin");
                if (entry == null) {
                    return null;
                }
                byte[] bytes = archive.getInputStream(entry).readAllBytes();
                Method define = ClassLoader.class.getDeclaredMethod(
                        "defineClass", String.class, byte[].class, int.class, int.class);
                define.setAccessible(true);
                return (Class<?>) define.invoke(loader, name, bytes, 0, bytes.length);
            }
        }
    }
}
