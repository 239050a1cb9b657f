package org.patchd;

import android.content.pm.ApplicationInfo;
import dalvik.system.PathClassLoader;
import java.io.File;
import java.io.IOException;
import java.lang.reflect.Field;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** Gives a patch's classes and libraries precedence over the installed ones. */
final class PatchedCode {
    private final ApplicationInfo info;
    private final ClassLoader installed;
    private final Patch patch;
    private final String libraryDirectory;
    /** The installed loader's DexPathList. */
    private final Object pathList;
    /** Its elements by path, including those that ApplicationInfo lacks, such as a test APK. */
    private final Map<String, Object> installedElements = new LinkedHashMap<>();

    private PatchedCode(ApplicationInfo info, ClassLoader installed, Patch patch,
            String libraries) {
        this.info = info;
        this.installed = installed;
        this.patch = patch;
        libraryDirectory = libraries;
        pathList = Hidden.PATH_LIST.get(installed);
        for (Object element : getElements(pathList)) {
            installedElements.put(Hidden.ELEMENT_PATH.get(element).toString(), element);
        }
    }

    /** Returns the loader to use. If it throws, {@code installed} is unchanged. */
    static ClassLoader load(ApplicationInfo info, ClassLoader installed, Patch patch,
            boolean prepend) throws IOException {
        String libraries = patch.getLibraryDirectory();
        if (!patch.hasCode() && libraries == null) {
            return installed;
        }
        PatchedCode code = new PatchedCode(info, installed, patch, libraries);
        return canReplace(installed, prepend) ? code.createLoader() : code.prepend();
    }

    /** Whether patched code gets a new class loader, instead of joining the installed one. */
    static boolean canReplace(ClassLoader installed, boolean prepend) {
        // A plain loader would not keep the lookup order of one that android:classLoader names.
        return !prepend && installed.getClass() == PathClassLoader.class;
    }

    private List<String> buildClassPath() throws IOException {
        List<String> path = new ArrayList<>(installedElements.keySet());
        int first = path.indexOf(getApkPath(""));
        for (Map.Entry<String, String> archive : patch.code.entrySet()) {
            int index = path.indexOf(getApkPath(archive.getKey()));
            path.set(index, archive.getValue());
            // That archive holds the assets, which libraries also read through the class loader.
            if (patch.resources.containsKey(archive.getKey())) {
                path.add(index + 1, patch.resources.get(archive.getKey()));
            }
        }
        for (Map.Entry<String, String> dex : patch.dexFiles.entrySet()) {
            getApkPath(dex.getValue());
            path.add(first++, dex.getKey());
        }
        return path;
    }

    private String getApkPath(String split) throws IOException {
        String apk = split.isEmpty() ? info.sourceDir
                : info.splitSourceDirs[Arrays.asList(info.splitNames).indexOf(split)];
        if (!installedElements.containsKey(apk)) {
            throw new IOException(apk + " has a class loader of its own (android:isolatedSplits)");
        }
        return apk;
    }

    /** Exactly a PathClassLoader, because ART caches no verification for a subclass. */
    private ClassLoader createLoader() throws IOException {
        List<String> path = buildClassPath();
        // From Android 10 on, each <uses-library> has a loader that only the framework can attach.
        String[] shared = info.sharedLibraryFiles;
        int index = 0;
        for (String file : shared == null ? new String[0] : shared) {
            if (!file.endsWith(".so") && !installedElements.containsKey(file)) {
                path.add(index++, file);
            }
        }
        List<String> libraryPath = new ArrayList<>();
        for (File directory : getLibraryDirectories()) {
            libraryPath.add(directory.getPath());
        }
        ClassLoader loader = new PathClassLoader(String.join(File.pathSeparator, path),
                String.join(File.pathSeparator, libraryPath), installed.getParent());
        Object opened = Hidden.PATH_LIST.get(loader);
        requireOpened(getElements(opened), (Object[]) Hidden.OPENING_ERRORS.get(opened));
        shareSession(loader);
        return loader;
    }

    private ClassLoader prepend() throws IOException {
        List<Object> elements = new ArrayList<>();
        List<IOException> errors = new ArrayList<>();
        for (String path : buildClassPath()) {
            if (installedElements.containsKey(path)) {
                elements.add(installedElements.get(path));
            } else {
                Collections.addAll(elements, (Object[]) Hidden.MAKE_DEX_ELEMENTS.call(
                        null, Collections.singletonList(new File(path)), null, errors));
            }
        }
        requireOpened(elements.toArray(), errors.toArray());
        if (libraryDirectory != null) {
            List<File> directories = getLibraryDirectories();
            Object[] old = (Object[]) Hidden.LIBRARY_ELEMENTS.get(pathList);
            List<Object> libraries = new ArrayList<>(Arrays.asList(old));
            libraries.addAll(0, Arrays.asList((Object[]) Hidden.MAKE_LIBRARY_ELEMENTS.call(
                    null, directories.subList(0, 1))));
            // The loader's linker namespace exists already, and its search path cannot change.
            patch.preloadLibraries();
            Hidden.LIBRARY_DIRECTORIES.set(pathList, directories);
            Hidden.LIBRARY_ELEMENTS.set(pathList, libraries.toArray(Arrays.copyOf(old, 0)));
        }
        Hidden.DEX_ELEMENTS.set(pathList,
                elements.toArray(Arrays.copyOf(getElements(pathList), 0)));
        return installed;
    }

    private List<File> getLibraryDirectories() {
        List<File> directories = new ArrayList<>();
        if (libraryDirectory != null) {
            directories.add(new File(libraryDirectory));
        }
        for (Object directory : (List<?>) Hidden.LIBRARY_DIRECTORIES.get(pathList)) {
            directories.add((File) directory);
        }
        return directories;
    }

    /** DexPathList skips a file that ART rejects, and the old classes would run undetected. */
    private void requireOpened(Object[] elements, Object[] errors) throws IOException {
        List<String> missing = new ArrayList<>(patch.dexFiles.keySet());
        missing.addAll(patch.code.values());
        for (Object element : elements) {
            // DexFile.toString returns the path.
            missing.remove(String.valueOf(Hidden.ELEMENT_DEX_FILE.get(element)));
        }
        if (missing.isEmpty()) {
            return;
        }
        String name = new File(missing.get(0)).getName();
        for (Object error : errors == null ? new Object[0] : errors) {
            String message = ((Throwable) error).getMessage();
            if (message.contains(missing.get(0))) {
                throw new IOException("ART refused " + message.replace(missing.get(0), name));
            }
        }
        throw new IOException("ART refused " + name);
    }

    private static void shareSession(ClassLoader loader) throws IOException {
        try {
            Field session = loader.loadClass(Patchd.class.getName()).getDeclaredField("session");
            session.setAccessible(true);
            session.set(null, Patchd.session);
        } catch (ReflectiveOperationException e) {
            throw new IOException("the patched code lacks " + Patchd.class.getName(), e);
        }
    }

    private static Object[] getElements(Object pathList) {
        return (Object[]) Hidden.DEX_ELEMENTS.get(pathList);
    }
}
