package org.patchd;

import android.content.pm.ApplicationInfo;
import android.content.res.AssetManager;
import android.content.res.Resources;
import android.os.Build;
import android.os.Handler;
import android.os.Message;
import java.io.File;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.zip.ZipFile;

/**
 * Replaces the installed resource archives with a patch's, again after each framework reset.
 *
 * <p>It changes the paths in LoadedApk, from which the framework builds every AssetManager, with
 * its overlays and shared libraries. A ResourcesLoader is not enough: the base's other
 * configurations stay active, and overlays do not apply to its values.
 */
final class PatchedResources implements Handler.Callback {
    /** The entry that `patchctl pack` adds to an archive that removes a resource or an asset. */
    private static final String REMOVAL_MARKER = "META-INF/patchd-removes";

    private final Map<String, String> archives;
    private final String packageName;
    private final Object loadedApk;
    private final Handler mainHandler;
    private Handler.Callback nextCallback;
    /** What the Application and its services use; null until the first {@link #apply}. */
    private Resources appResources;
    /** The array last stored in LoadedApk; a different one there indicates a reset. */
    private String[] splitPaths;
    private volatile boolean frameworkUpdating;

    /** Checks that the archives load and that the required members exist. Changes nothing. */
    PatchedResources(ApplicationInfo info, Patch patch) throws IOException {
        archives = patch.resources;
        packageName = info.packageName;
        loadedApk = Framework.getLoadedApk(packageName);
        mainHandler = (Handler) Hidden.MAIN_HANDLER.get(Framework.getActivityThread());
        Hidden.require(Hidden.APPLICATION_INFO, Hidden.GET_RESOURCES, Hidden.HANDLER_CALLBACK,
                Hidden.RESOURCES, Hidden.RESOURCES_IMPL, Hidden.RESOURCE_PACKAGES, Hidden.RES_DIR,
                Hidden.SET_RESOURCES_IMPL, Hidden.SPLIT_RES_DIRS);
        try (AssetManager assets = (AssetManager) Hidden.NEW_ASSET_MANAGER.call(null)) {
            for (String archive : archives.values()) {
                if ((Integer) Hidden.ADD_ASSET_PATH.call(assets, archive) == 0) {
                    throw new IOException("AssetManager refused " + new File(archive).getName());
                }
            }
        }
        if (overlaysNeedBase(info) && removesFromBase()) {
            throw new IOException("it removes resources or assets, which cannot be hidden while "
                    + "this device has an overlay for the app");
        }
    }

    /** Idempotent. Takes no lock, because the caller may hold one of the framework's. */
    void apply() {
        if (frameworkUpdating
                || (appResources != null && Hidden.SPLIT_RES_DIRS.get(loadedApk) == splitPaths)) {
            return;
        }
        if (appResources == null) {
            appResources = (Resources) Hidden.GET_RESOURCES.call(loadedApk);
            nextCallback = (Handler.Callback) Hidden.HANDLER_CALLBACK.get(mainHandler);
            Hidden.HANDLER_CALLBACK.set(mainHandler, this);
            Framework.shareWithPackageContexts(packageName);
        }
        ApplicationInfo info = (ApplicationInfo) Hidden.APPLICATION_INFO.get(loadedApk);
        List<String> paths = buildPaths(info);
        splitPaths = paths.subList(1, paths.size()).toArray(new String[0]);
        // WebView adds its own resources to every AssetManager whose first path is this one.
        info.publicSourceDir = paths.get(0);
        Hidden.RES_DIR.set(loadedApk, paths.get(0));
        Hidden.SPLIT_RES_DIRS.set(loadedApk, splitPaths);
        Hidden.RESOURCES.set(loadedApk, null);
        Object patched = Hidden.GET_RESOURCES.call(loadedApk);
        Hidden.SET_RESOURCES_IMPL.call(appResources, Hidden.RESOURCES_IMPL.get(patched));
        Hidden.RESOURCES.set(loadedApk, appResources);
    }

    /**
     * Intercepts the main thread's messages. When an overlay changes, the framework resets
     * LoadedApk to the installed paths, along with every Resources that has LoadedApk's old path.
     */
    @Override
    public boolean handleMessage(Message message) {
        apply();
        if (nextCallback != null && nextCallback.handleMessage(message)) {
            return true;
        }
        ApplicationInfo update =
                message.obj instanceof ApplicationInfo ? (ApplicationInfo) message.obj : null;
        if (update == null || !packageName.equals(update.packageName)) {
            return false;
        }
        frameworkUpdating = true;
        try {
            Hidden.RES_DIR.set(loadedApk, update.sourceDir);
            Hidden.SPLIT_RES_DIRS.set(loadedApk, update.splitSourceDirs);
            mainHandler.handleMessage(message);
        } finally {
            frameworkUpdating = false;
            apply();
        }
        return true;
    }

    private List<String> buildPaths(ApplicationInfo info) {
        List<String> paths = new ArrayList<>();
        paths.add(archives.getOrDefault("", info.sourceDir));
        for (int i = 0; info.splitNames != null && i < info.splitNames.length; i++) {
            paths.add(archives.getOrDefault(info.splitNames[i], info.splitSourceDirs[i]));
        }
        if (overlaysNeedBase(info) && !removesFromBase()) {
            // On a tie, a value comes from the first table and an asset from the last archive.
            List<String> patched = new ArrayList<>(paths);
            paths.add(info.sourceDir);
            paths.addAll(patched);
        }
        return paths;
    }

    /** From Android 11 on, an overlay applies only if the path of its target is loaded. */
    private boolean overlaysNeedBase(ApplicationInfo info) {
        if (Build.VERSION.SDK_INT < Build.VERSION_CODES.R || !archives.containsKey("")) {
            return false;
        }
        // Every app also gets the overlays of the framework.
        List<String> overlays = getOverlays(info);
        return !overlays.isEmpty()
                && !getOverlays(Framework.getApplicationInfo("android")).containsAll(overlays);
    }

    private static List<String> getOverlays(ApplicationInfo info) {
        String[] overlays = (String[]) Hidden.OVERLAYS.get(info);
        return Arrays.asList(overlays == null ? new String[0] : overlays);
    }

    private boolean removesFromBase() {
        try (ZipFile archive = new ZipFile(archives.get(""))) {
            return archive.getEntry(REMOVAL_MARKER) != null;
        } catch (IOException e) {
            return true;
        }
    }
}
