package org.patchd;

import java.io.IOException;
import java.lang.reflect.Executable;
import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Reflection for instant fixes. replace.c passes three strings per call, in dex notation. */
@SuppressWarnings("deprecation") // Only DexFile defines a class in an existing loader.
final class Instant {
    /** After this many requests, ART on ARM finishes initializing a class's static methods. */
    private static final int REQUESTS_TO_PUBLISH = 128;
    private static final String PRIMITIVE_LETTERS = "VZBSCIJFD";
    private static final Class<?>[] PRIMITIVES = {void.class, boolean.class, byte.class,
        short.class, char.class, int.class, long.class, float.class, double.class};

    private final ClassLoader loader;
    /** Never closed, since a thread may be executing their code. */
    private final Map<String, dalvik.system.DexFile> files = new HashMap<>();

    Instant(ClassLoader loader) {
        this.loader = loader;
    }

    long defineClass(String type, String path, String unused) throws IOException {
        if (!files.containsKey(path)) {
            files.put(path, new dalvik.system.DexFile(path));
        }
        if (files.get(path).loadClass(toClassName(type), loader) == null) {
            throw new IOException("ART refused the class " + toClassName(type));
        }
        return 0;
    }

    long initializeIfStatic(String owner, String name, String type)
            throws ReflectiveOperationException {
        if (Modifier.isStatic(findExecutable(owner, name, type).getModifiers())) {
            for (int i = 0; i <= REQUESTS_TO_PUBLISH; i++) {
                Class.forName(toClassName(owner), true, loader);
            }
        }
        return 0;
    }

    /**
     * Returns the ArtMethod's address; a jmethodID may be an index instead. The non-SDK field is
     * not in Hidden, because tests/framework has no java.lang to check it against. If the field is
     * missing, the self-test fails.
     */
    long getArtMethod(String owner, String name, String type) throws ReflectiveOperationException {
        Field address = Executable.class.getDeclaredField("artMethod");
        address.setAccessible(true);
        return address.getLong(findExecutable(owner, name, type));
    }

    long getArtField(String owner, String name, String type) throws ReflectiveOperationException {
        Field field = findClass(owner).getDeclaredField(name);
        if (field.getType() != findClass(type)) {
            throw new NoSuchFieldException(name);
        }
        long id = Native.getFieldId(field);
        if (id % 2 != 0) {
            throw new NoSuchFieldException("a debuggable app's private fields are inaccessible");
        }
        return id;
    }

    long runProbe(String unused1, String unused2, String unused3) {
        return Probe.callTarget();
    }

    private Executable findExecutable(String owner, String name, String type)
            throws ReflectiveOperationException {
        List<Class<?>> list = new ArrayList<>();
        int start = 1;
        for (int end = start; type.charAt(start) != ')'; start = ++end) {
            while (type.charAt(end) == '[') {
                end++;
            }
            end = type.charAt(end) == 'L' ? type.indexOf(';', end) : end;
            list.add(findClass(type.substring(start, end + 1)));
        }
        Class<?>[] parameters = list.toArray(new Class<?>[0]);
        if (name.equals("<init>")) {
            return findClass(owner).getDeclaredConstructor(parameters);
        }
        Class<?> result = findClass(type.substring(start + 1));
        // Listing all methods fails if any of them names a class that this device lacks.
        Method candidate = findClass(owner).getDeclaredMethod(name, parameters);
        if (candidate.getReturnType() == result) {
            return candidate;
        }
        for (Method method : findClass(owner).getDeclaredMethods()) {
            if (method.getName().equals(name) && method.getReturnType() == result
                    && Arrays.equals(method.getParameterTypes(), parameters)) {
                return method;
            }
        }
        throw new NoSuchMethodException(name + type);
    }

    private Class<?> findClass(String type) throws ClassNotFoundException {
        if (type.length() == 1) {
            return PRIMITIVES[PRIMITIVE_LETTERS.indexOf(type)];
        }
        // A patch's class loader has a copy of its own.
        return toClassName(type).equals(Probe.class.getName()) ? Probe.class
                : Class.forName(toClassName(type), false, loader);
    }

    private static String toClassName(String type) {
        return (type.startsWith("L") ? type.substring(1, type.length() - 1) : type)
                .replace('/', '.');
    }
}
