package org.patchd;

import java.io.IOException;
import java.lang.reflect.Field;

/**
 * JNI bindings of patchd.h. An {@code app} array holds the package, data directory,
 * device-protected directory and socket, followed by the APK paths.
 */
final class Native {
    static final int SECONDARY_PROCESS = 1;
    static final int STAGE_ONLY = 2;
    static final int LOOK_AHEAD = 4;

    static final int DEX = 0;
    static final int CODE = 1;
    static final int RESOURCES = 2;
    static final int LIBRARY = 3;
    static final int INSTANT = 5;

    static final int LOADED = 0;
    static final int CONFIRMED = 1;
    static final int FAILED = 2;
    static final int UNLOADABLE = 3;

    private Native() {}

    static void load() {
        System.loadLibrary("patchd_jni");
    }

    static native long start(String[] app, int flags) throws IOException;

    static native String getNote(long run);

    /** Returns 0 if there is no patch. */
    static native long getPatchNumber(long run);

    /** Returns alternating paths and split names, for the patch's files with {@code role}. */
    static native String[] getFiles(long run, int role);

    /**
     * Returns the directory of the patch's libraries for this process's ABI, or null.
     *
     * @throws IOException if the process may not execute them
     */
    static native String getLibraryDirectory(long run) throws IOException;

    /** Opens those libraries, so that the linker uses them instead of the installed ones. */
    static native void preloadLibraries(long run) throws IOException;

    static native void report(long run, int outcome, String reason) throws IOException;

    static native void catchCrashes(long run);

    static native void endSiblings(long run);

    static native void close(long run);

    /** Returns whether it replaced methods. */
    static native boolean startInstant(long run, Instant instant, int sdk);

    /** Does not return. */
    static native void followInstant(long run, Instant instant, int sdk, String[] app);

    static native long getFieldId(Field field);

    static native void submit(String[] app, String path) throws IOException;

    /** Returns {@code known} on a timeout. */
    static native long awaitPatch(String[] app, long known, int timeoutMillis) throws IOException;
}
