package org.patchd;

import java.io.IOException;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.Map;

/** The staged files that this process is to run. The base APK's split name is "". */
final class Patch {
    final long number;
    /** Maps each dex file's path to its split name, in class path order. */
    final Map<String, String> dexFiles = new LinkedHashMap<>();
    /** Maps a split name to the archive that replaces the split on the class path. */
    final Map<String, String> code;
    /** Maps a split name to the archive that replaces the split in the AssetManager. */
    final Map<String, String> resources;
    final boolean hasInstantPart;
    private final long run;

    Patch(long run, long number) {
        this.run = run;
        this.number = number;
        String[] files = Native.getFiles(run, Native.DEX);
        for (int i = 0; i < files.length; i += 2) {
            dexFiles.put(files[i], files[i + 1]);
        }
        code = indexBySplit(Native.getFiles(run, Native.CODE));
        resources = indexBySplit(Native.getFiles(run, Native.RESOURCES));
        hasInstantPart = Native.getFiles(run, Native.INSTANT).length > 0;
    }

    boolean hasCode() {
        return !dexFiles.isEmpty() || !code.isEmpty();
    }

    boolean isInstantOnly() {
        return hasInstantPart && !hasCode() && resources.isEmpty()
                && Native.getFiles(run, Native.LIBRARY).length == 0;
    }

    String getLibraryDirectory() throws IOException {
        return Native.getLibraryDirectory(run);
    }

    void preloadLibraries() throws IOException {
        Native.preloadLibraries(run);
    }

    private static Map<String, String> indexBySplit(String[] files) {
        Map<String, String> archives = new HashMap<>();
        for (int i = 0; i < files.length; i += 2) {
            archives.put(files[i + 1], files[i]);
        }
        return archives;
    }
}
