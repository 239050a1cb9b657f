package org.patchd;

import android.content.pm.ApplicationInfo;
import android.os.Build;
import android.util.Log;
import java.io.File;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;

/** This process's libpatchd run. {@link Patchd} looks up methods by name: do not overload them. */
final class Session {
    static final String TAG = "patchd";

    private final String[] app;
    /** libpatchd's handle, or 0 if it could not start. Only {@link #switchToFallback} closes it. */
    private volatile long run;
    private volatile long running;
    private volatile boolean confirmationDeferred;

    private Session(ApplicationInfo info) {
        List<String> strings = new ArrayList<>(Arrays.asList(info.packageName, info.dataDir,
                info.deviceProtectedDataDir, System.getProperty("patchd.socket"), info.sourceDir));
        if (info.splitSourceDirs != null) {
            Collections.addAll(strings, info.splitSourceDirs);
        }
        app = strings.toArray(new String[0]);
    }

    /** Returns null, and logs why, if the app has to start without libpatchd. */
    static Session begin(ApplicationInfo info, int flags) {
        try {
            Native.load();
            Session session = new Session(info);
            Patchd.session = session;
            long run = Native.start(session.app, flags);
            session.run = flags == Native.STAGE_ONLY ? 0 : run;
            String note = Native.getNote(run);
            if (!note.isEmpty()) {
                Log.w(TAG, note);
            }
            return session;
        } catch (IOException | LinkageError e) {
            Log.w(TAG, "starting without patchd", e);
            return null;
        }
    }

    /** Returns the patch that libpatchd has selected, or null. */
    Patch getPatch() {
        long number = Native.getPatchNumber(run);
        return number == 0 ? null : new Patch(run, number);
    }

    void reportLoaded(Patch patch) {
        running = patch.number;
        reportInBackground(Native.LOADED);
    }

    void reportUnloadable(Throwable cause) {
        Log.w(TAG, "starting without the patch", cause);
        report(Native.UNLOADABLE, cause instanceof IOException ? cause.getMessage() : "" + cause);
    }

    /** Applies the instant part of the run's patch. Returns whether it replaced methods. */
    boolean applyInstant(Instant instant) {
        return Native.startInstant(run, instant, Build.VERSION.SDK_INT);
    }

    /** Starts the thread that applies and withdraws instant parts as the daemon announces them. */
    void followDaemon(Instant instant) {
        Thread thread = new Thread("patchd-instant") {
            @Override
            public void run() {
                Native.followInstant(run, instant, Build.VERSION.SDK_INT, app);
            }
        };
        thread.setDaemon(true);
        thread.start();
    }

    /**
     * Call it after the instant-only patch {@code failed} could not be applied, and before any
     * report. Restarts the run with the patch that libpatchd now picks, and returns that patch.
     * Returns null if there is none, or it has code and {@code allowCode} is false.
     */
    Patch switchToFallback(Patch failed, int flags, boolean allowCode) {
        try {
            long next = Native.start(app, flags | Native.LOOK_AHEAD);
            long number = Native.getPatchNumber(next);
            boolean usable = number != 0 && number < failed.number
                    && (allowCode || !new Patch(next, number).hasCode());
            Native.close(next);
            if (!usable) {
                return null;
            }
            long previous = run;
            run = 0;
            Native.close(previous);
            run = Native.start(app, flags);
            catchSignals();
            return getPatch();
        } catch (IOException e) {
            Log.w(TAG, "starting without the fallback patch", e);
            return null;
        }
    }

    void catchSignals() {
        Native.catchCrashes(run);
    }

    void endSiblings() {
        Native.endSiblings(run);
    }

    void confirmUnlessDeferred() {
        if (!confirmationDeferred) {
            reportInBackground(Native.CONFIRMED);
        }
    }

    long running() {
        return running;
    }

    void deferConfirmation() {
        confirmationDeferred = true;
    }

    void confirm() {
        report(Native.CONFIRMED, null);
    }

    void fail(String reason) {
        report(Native.FAILED, reason);
    }

    void submit(File bundle) throws IOException {
        Native.submit(app, bundle.getPath());
    }

    long awaitPatch(long known, int timeoutMillis) throws IOException {
        return Native.awaitPatch(app, known, timeoutMillis);
    }

    private void report(int outcome, String reason) {
        try {
            if (run != 0) {
                Native.report(run, outcome, reason);
            }
        } catch (IOException e) {
            Log.w(TAG, "cannot record the outcome of this start", e);
        }
    }

    private void reportInBackground(int outcome) {
        new Thread(TAG) {
            @Override
            public void run() {
                report(outcome, null);
            }
        }.start();
    }
}
