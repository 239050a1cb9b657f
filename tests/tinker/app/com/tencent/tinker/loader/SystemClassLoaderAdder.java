package com.tencent.tinker.loader;

import android.app.Application;
import dalvik.system.BaseDexClassLoader;
import java.io.File;
import java.util.List;

/** Reports the class path, instead of Tinker's reflection on ART. */
public final class SystemClassLoaderAdder {
    public static void installDexes(Application application, BaseDexClassLoader loader,
            File compiled, List<File> files, boolean protectedApp) {
        files.forEach(file -> System.out.println("code=" + file));
        System.out.println("protected=" + protectedApp);
    }
}
