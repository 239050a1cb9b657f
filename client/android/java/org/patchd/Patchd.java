package org.patchd;

import android.content.Context;
import dalvik.system.BaseDexClassLoader;
import java.io.File;
import java.io.IOException;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;

/**
 * The app's interface to patchd. Patches run without any of these calls. Thread-safe.
 *
 * <p>In a process where the loader has not started, such as an isolated one, no patch is running,
 * reports are ignored, and the methods that need the daemon throw IOException.
 */
public final class Patchd {
    /**
     * The process's {@link Session}. It is called by reflection, because a patch's class loader has
     * its own copies of Patchd and Session, and the object is not an instance of that Session.
     */
    static volatile Object session;

    private Patchd() {}

    /** The number of the patch that this process runs, or 0 for the installed code. */
    public static long running() {
        return session == null ? 0 : (Long) callLocally("running");
    }

    /** Disables automatic confirmation; call {@link #confirm} instead. Call it by onCreate. */
    public static void deferConfirmation() {
        callLocally("deferConfirmation");
    }

    /** Records that this start was healthy. Writes to disk. */
    public static void confirm() {
        callLocally("confirm");
    }

    /** Counts this start as a crash. Use it for a failure that throws no uncaught exception. */
    public static void fail(String reason) {
        callLocally("fail", reason);
    }

    /** The file that {@code System.loadLibrary(name)} would load, for System.load; or null. */
    public static String libraryPath(String name) {
        return ((BaseDexClassLoader) Patchd.class.getClassLoader()).findLibrary(name);
    }

    /**
     * Uploads a bundle or a signed command, and blocks until the daemon has applied it. After a
     * timeout, another call resumes the upload.
     *
     * @throws IOException if the daemon refuses the file or is unreachable
     */
    public static void submit(File bundle) throws IOException {
        call("submit", bundle);
    }

    /**
     * Blocks until the number of the patch for the next cold start differs from {@code known} (0
     * for none), and returns it. Returns {@code known} after {@code timeoutMillis}.
     *
     * @throws IOException if the daemon is unreachable
     */
    public static long awaitPatch(long known, int timeoutMillis) throws IOException {
        return (Long) call("awaitPatch", known, timeoutMillis);
    }

    /**
     * For an app that uses Tinker's loader: updates its tinker directory, and loads nothing. Call
     * it in attachBaseContext, before that of TinkerApplication. Never throws.
     */
    public static void stageForTinker(Context base) {
        Session.begin(base.getApplicationInfo(), Native.STAGE_ONLY);
    }

    private static Object callLocally(String name, Object... arguments) {
        try {
            return session == null ? null : call(name, arguments);
        } catch (IOException e) {
            throw new AssertionError(e);
        }
    }

    private static Object call(String name, Object... arguments) throws IOException {
        if (session == null) {
            throw new IOException("patchd's loader has not started in this process");
        }
        try {
            for (Method method : session.getClass().getDeclaredMethods()) {
                if (method.getName().equals(name)) {
                    method.setAccessible(true);
                    return method.invoke(session, arguments);
                }
            }
            throw new NoSuchMethodError(name);
        } catch (IllegalAccessException e) {
            throw new AssertionError(e);
        } catch (InvocationTargetException e) {
            if (e.getCause() instanceof IOException) {
                throw (IOException) e.getCause();
            }
            throw new IllegalStateException(e.getCause());
        }
    }
}
