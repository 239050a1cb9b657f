package checks;

import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertTrue;

import java.io.File;
import java.io.IOException;
import java.lang.reflect.Field;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Collectors;
import java.util.zip.ZipFile;
import org.junit.Test;
import org.objectweb.asm.ClassReader;
import org.objectweb.asm.tree.AbstractInsnNode;
import org.objectweb.asm.tree.AnnotationNode;
import org.objectweb.asm.tree.ClassNode;
import org.objectweb.asm.tree.FieldInsnNode;
import org.objectweb.asm.tree.FieldNode;
import org.objectweb.asm.tree.MethodInsnNode;
import org.objectweb.asm.tree.MethodNode;

/** Checks the Android members that the loader uses against the jar in the property `android`. */
public final class MembersTest {
    private static final int LEVEL = Integer.getInteger("level");
    private static final File LOADER = new File(System.getProperty("loader"));

    @Test
    public void everyReflectedMemberExistsAndIsAccessibleToApps() throws Exception {
        Object[] members = new URLClassLoader(new URL[] {LOADER.toURI().toURL()})
                .loadClass("org.patchd.Hidden").getEnumConstants();
        assertTrue(members.length > 0);
        List<String> faults = new ArrayList<>();
        for (Object hidden : members) {
            String parameters = Arrays.stream((String[]) readField(hidden, "parameters"))
                    .map(type -> "L" + type + ";").collect(Collectors.joining());
            String name = ((String) readField(hidden, "member"))
                    .replace("()", "(" + parameters + ")");
            List<AnnotationNode> annotations = declared(((String) readField(hidden, "owner"))
                    .replace('.', '/')).get(name.replace('.', '/'));
            if (annotations == null) {
                faults.add(hidden + " is missing");
            } else if (LEVEL >= 29 && annotations.stream().noneMatch(MembersTest::allowsAnyApp)) {
                faults.add(hidden + " is restricted");
            }
        }
        assertEquals(List.of(), faults);
    }

    @Test
    public void everyLinkedMemberExistsAndIsNotMarkedAsHidden() throws Exception {
        Set<String> faults = new TreeSet<>();
        int checked = 0;
        for (File file : new File(LOADER, "org/patchd").listFiles()) {
            for (MethodNode method : parse(Files.readAllBytes(file.toPath())).methods) {
                if (LEVEL < 28 && file.getName().equals("PatchdFactory.class")
                        || LEVEL < 29 && method.name.equals("instantiateClassLoader")) {
                    continue;
                }
                for (AbstractInsnNode instruction : method.instructions) {
                    if (instruction instanceof MethodInsnNode call) {
                        String signature = formatSignature(call.name, call.desc);
                        checked += checkMember(call.owner, signature, faults);
                    } else if (instruction instanceof FieldInsnNode access) {
                        checked += checkMember(access.owner, access.name, faults);
                    }
                }
            }
        }
        assertTrue(checked > 0);
        assertEquals(Set.of(), faults);
    }

    private static int checkMember(String owner, String member, Set<String> faults)
            throws IOException {
        if (!owner.startsWith("android/") && !owner.startsWith("dalvik/")) {
            return 0;
        }
        List<AnnotationNode> annotations = null;
        for (String type = owner; annotations == null && !type.startsWith("java/");) {
            annotations = declared(type).get(member);
            type = loadAndroidClass(type).superName;
        }
        if (annotations == null || annotations.stream().anyMatch(
                each -> each.desc.matches(".*/(UnsupportedAppUsage|SystemApi|TestApi);"))) {
            faults.add(owner + "." + member);
        }
        return 1;
    }

    /** From Android 10 on, the hidden API lists are generated from these annotations. */
    private static boolean allowsAnyApp(AnnotationNode annotation) {
        return annotation.desc.endsWith("/UnsupportedAppUsage;")
                && (annotation.values == null || !annotation.values.contains("maxTargetSdk"));
    }

    /** The annotations of each field and method. */
    private static Map<String, List<AnnotationNode>> declared(String type) throws IOException {
        Map<String, List<AnnotationNode>> members = new HashMap<>();
        ClassNode node = loadAndroidClass(type);
        for (FieldNode field : node.fields) {
            members.put(field.name, concat(field.visibleAnnotations, field.invisibleAnnotations));
        }
        for (MethodNode method : node.methods) {
            // Robolectric has renamed the original, which keeps the annotations.
            String name = method.name.replaceFirst("^\\$\\$robo.*\\$", "")
                    .replace("__constructor__", "<init>");
            List<AnnotationNode> own =
                    concat(method.visibleAnnotations, method.invisibleAnnotations);
            members.merge(formatSignature(name, method.desc), own, MembersTest::concat);
        }
        return members;
    }

    private static List<AnnotationNode> concat(List<AnnotationNode> some,
            List<AnnotationNode> more) {
        List<AnnotationNode> all = new ArrayList<>(some == null ? List.of() : some);
        all.addAll(more == null ? List.of() : more);
        return all;
    }

    private static String formatSignature(String name, String descriptor) {
        return name + descriptor.substring(0, descriptor.indexOf(')') + 1);
    }

    private static ClassNode loadAndroidClass(String type) throws IOException {
        try (ZipFile jar = new ZipFile(System.getProperty("android"))) {
            return parse(jar.getInputStream(jar.getEntry(type + ".class")).readAllBytes());
        }
    }

    private static ClassNode parse(byte[] bytes) {
        ClassNode node = new ClassNode();
        new ClassReader(bytes).accept(node, 0);
        return node;
    }

    private static Object readField(Object owner, String name) throws ReflectiveOperationException {
        Field field = owner.getClass().getDeclaredField(name);
        field.setAccessible(true);
        return field.get(owner);
    }
}
