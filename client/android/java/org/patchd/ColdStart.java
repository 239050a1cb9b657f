package org.patchd;

import android.content.pm.ApplicationInfo;
import android.os.Process;
import java.io.IOException;

/** Loads the process's patch, either completely or not at all. */
final class ColdStart {
    private static ClassLoader appLoader;
    private static volatile PatchedResources resources;

    private ColdStart() {}

    /**
     * Returns the class loader for the app. Runs every step that can fail; {@link #applyResources}
     * must follow once the app's first Resources exist.
     */
    static synchronized ClassLoader load(ApplicationInfo info, ClassLoader installed,
            boolean prepend) {
        // A different uid is an isolated process, or another app that loads this app's code.
        if (appLoader == null) {
            appLoader = Process.myUid() == info.uid ? start(info, installed, prepend) : installed;
        }
        return appLoader;
    }

    private static ClassLoader start(ApplicationInfo info, ClassLoader installed, boolean prepend) {
        boolean isMain = info.processName.equals(Hidden.CURRENT_PROCESS_NAME.call(null));
        int flags = isMain ? 0 : Native.SECONDARY_PROCESS;
        Session session = Session.begin(info, flags);
        if (session == null) {
            return installed;
        }
        Health.install(session);
        ClassLoader loader = installed;
        Patch patch = session.getPatch();
        Instant instant = new Instant(installed);
        while (patch != null && patch.isInstantOnly() && !session.applyInstant(instant)) {
            // The attempt may have loaded classes, which a prepended dex file cannot replace.
            patch = session.switchToFallback(patch, flags,
                    PatchedCode.canReplace(installed, prepend));
        }
        if (patch != null) {
            try {
                PatchedResources checked =
                        patch.resources.isEmpty() ? null : new PatchedResources(info, patch);
                // Last, because a prepend cannot be undone.
                loader = PatchedCode.load(info, installed, patch, prepend);
                resources = checked;
                session.reportLoaded(patch);
            } catch (IOException | RuntimeException | LinkageError e) {
                session.reportUnloadable(e);
            }
        }
        if (isMain) {
            session.endSiblings();
        }
        if (patch == null || session.running() != 0) {
            instant = loader == installed ? instant : new Instant(loader);
            boolean applied = patch != null && patch.hasInstantPart
                    && (patch.isInstantOnly() || session.applyInstant(instant));
            if (applied || Settings.of(info.packageName).instant) {
                session.followDaemon(instant);
            }
        }
        return loader;
    }

    /** Installs the patch's resources. Does nothing if they are installed or it has none. */
    static void applyResources() {
        if (resources != null) {
            resources.apply();
        }
    }
}
