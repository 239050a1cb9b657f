package org.patchd;

import java.lang.reflect.AccessibleObject;
import java.lang.reflect.Constructor;
import java.lang.reflect.Field;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;

/**
 * Every non-SDK member that the loader uses, except one in {@link Instant}. tests/framework checks
 * that each Android release has them and permits access. Using a missing member throws
 * IllegalStateException.
 */
enum Hidden {
    ALL_APPLICATIONS("android.app.ActivityThread", "mAllApplications"),
    BOUND_APPLICATION("android.app.ActivityThread", "mBoundApplication"),
    CURRENT_PACKAGE_NAME("android.app.ActivityThread", "currentPackageName()"),
    CURRENT_PROCESS_NAME("android.app.ActivityThread", "currentProcessName()"),
    CURRENT_THREAD("android.app.ActivityThread", "currentActivityThread()"),
    INITIAL_APPLICATION("android.app.ActivityThread", "mInitialApplication"),
    INSTALL_PROVIDERS("android.app.ActivityThread", "installContentProviders()",
            "android.content.Context", "java.util.List"),
    INSTRUMENTATION("android.app.ActivityThread", "mInstrumentation"),
    MAIN_HANDLER("android.app.ActivityThread", "mH"),
    PACKAGES("android.app.ActivityThread", "mPackages"),
    RESOURCE_PACKAGES("android.app.ActivityThread", "mResourcePackages"),
    SYSTEM_CONTEXT("android.app.ActivityThread", "getSystemContext()"),
    PROVIDERS("android.app.ActivityThread$AppBindData", "providers"),
    OUTER_CONTEXT("android.app.ContextImpl", "mOuterContext"),
    APPLICATION("android.app.LoadedApk", "mApplication"),
    APPLICATION_INFO("android.app.LoadedApk", "mApplicationInfo"),
    CLASS_LOADER("android.app.LoadedApk", "mClassLoader"),
    GET_RESOURCES("android.app.LoadedApk", "getResources()"),
    RESOURCES("android.app.LoadedApk", "mResources"),
    RES_DIR("android.app.LoadedApk", "mResDir"),
    SPLIT_RES_DIRS("android.app.LoadedApk", "mSplitResDirs"),
    OVERLAYS("android.content.pm.ApplicationInfo", "resourceDirs"),
    ADD_ASSET_PATH("android.content.res.AssetManager", "addAssetPath()", "java.lang.String"),
    NEW_ASSET_MANAGER("android.content.res.AssetManager", "<init>()"),
    RESOURCES_CLASS_LOADER("android.content.res.Resources", "mClassLoader"),
    RESOURCES_IMPL("android.content.res.Resources", "mResourcesImpl"),
    SET_RESOURCES_IMPL("android.content.res.Resources", "setImpl()",
            "android.content.res.ResourcesImpl"),
    HANDLER_CALLBACK("android.os.Handler", "mCallback"),
    PATH_LIST("dalvik.system.BaseDexClassLoader", "pathList"),
    DEX_ELEMENTS("dalvik.system.DexPathList", "dexElements"),
    LIBRARY_DIRECTORIES("dalvik.system.DexPathList", "nativeLibraryDirectories"),
    LIBRARY_ELEMENTS("dalvik.system.DexPathList", "nativeLibraryPathElements"),
    MAKE_DEX_ELEMENTS("dalvik.system.DexPathList", "makePathElements()",
            "java.util.List", "java.io.File", "java.util.List"),
    MAKE_LIBRARY_ELEMENTS("dalvik.system.DexPathList", "makePathElements()", "java.util.List"),
    OPENING_ERRORS("dalvik.system.DexPathList", "dexElementsSuppressedExceptions"),
    ELEMENT_DEX_FILE("dalvik.system.DexPathList$Element", "dexFile"),
    ELEMENT_PATH("dalvik.system.DexPathList$Element", "path");

    final String owner;
    /** A method's name ends in "()". */
    final String member;
    final String[] parameters;
    private AccessibleObject resolved;

    Hidden(String owner, String member, String... parameters) {
        this.owner = owner;
        this.member = member;
        this.parameters = parameters;
    }

    static void require(Hidden... members) {
        for (Hidden member : members) {
            member.find();
        }
    }

    boolean exists() {
        try {
            return find() != null;
        } catch (IllegalStateException e) {
            return false;
        }
    }

    Object get(Object target) {
        try {
            return ((Field) find()).get(target);
        } catch (IllegalAccessException e) {
            throw createAccessError(e);
        }
    }

    void set(Object target, Object value) {
        try {
            ((Field) find()).set(target, value);
        } catch (IllegalAccessException e) {
            throw createAccessError(e);
        }
    }

    /** Invokes the method or constructor, and rethrows its exception unwrapped. */
    Object call(Object target, Object... arguments) {
        try {
            AccessibleObject callee = find();
            return callee instanceof Method ? ((Method) callee).invoke(target, arguments)
                    : ((Constructor<?>) callee).newInstance(arguments);
        } catch (InvocationTargetException e) {
            if (e.getCause() instanceof Error) {
                throw (Error) e.getCause();
            }
            throw (RuntimeException) e.getCause();
        } catch (ReflectiveOperationException e) {
            throw createAccessError(e);
        }
    }

    private synchronized AccessibleObject find() {
        if (resolved == null) {
            try {
                resolved = lookUpMember();
            } catch (ReflectiveOperationException e) {
                throw createAccessError(e);
            }
            resolved.setAccessible(true);
        }
        return resolved;
    }

    private AccessibleObject lookUpMember() throws ReflectiveOperationException {
        Class<?> type = Class.forName(owner);
        if (!member.endsWith("()")) {
            return type.getDeclaredField(member);
        }
        Class<?>[] types = new Class<?>[parameters.length];
        for (int i = 0; i < types.length; i++) {
            types[i] = Class.forName(parameters[i]);
        }
        return member.equals("<init>()") ? type.getDeclaredConstructor(types)
                : type.getDeclaredMethod(member.substring(0, member.length() - 2), types);
    }

    private IllegalStateException createAccessError(Exception cause) {
        return new IllegalStateException("this Android lacks " + owner + "." + member, cause);
    }
}
