package org.patchd;

import android.os.Handler;
import android.os.Looper;

/**
 * Reports uncaught exceptions to libpatchd, and confirms the start if the main thread still handles
 * messages three seconds after Application.onCreate.
 */
final class Health implements Thread.UncaughtExceptionHandler, Runnable {
    private static final long CONFIRMATION_DELAY_MILLIS = 3000;
    /** What `am crash` throws, which is how an operator restarts a persistent app. */
    private static final String RESTART_MESSAGE = "shell-induced crash";

    private final Session session;
    private final Thread.UncaughtExceptionHandler previousHandler;
    private final Handler mainThread = new Handler(Looper.getMainLooper());
    private boolean created;

    private Health(Session session) {
        this.session = session;
        previousHandler = Thread.getDefaultUncaughtExceptionHandler();
    }

    /** Call it while the main thread handles the message that creates the Application. */
    static void install(Session session) {
        Health health = new Health(session);
        session.catchSignals();
        Thread.setDefaultUncaughtExceptionHandler(health);
        health.mainThread.post(health);
    }

    @Override
    public void run() {
        if (created) {
            session.confirmUnlessDeferred();
        } else {
            created = true;
            mainThread.postDelayed(this, CONFIRMATION_DELAY_MILLIS);
        }
    }

    @Override
    public void uncaughtException(Thread thread, Throwable thrown) {
        try {
            if (!RESTART_MESSAGE.equals(thrown.getMessage())) {
                session.fail(describeRootCause(thrown));
            }
        } finally {
            if (previousHandler != null) {
                previousHandler.uncaughtException(thread, thrown);
            }
        }
    }

    /** Describes the root cause, since Android wraps the exceptions of components. */
    private static String describeRootCause(Throwable thrown) {
        Throwable cause = thrown;
        // The chain of causes can be cyclic.
        for (int depth = 0; depth < 16 && cause.getCause() != null; depth++) {
            cause = cause.getCause();
        }
        StackTraceElement[] frames = cause.getStackTrace();
        return frames.length == 0 ? cause.toString() : cause + " at " + frames[0];
    }
}
