import android.content.Context;
import com.tencent.tinker.loader.shareutil.SharePatchFileUtil;
import java.io.File;
import java.io.IOException;
import java.lang.reflect.Method;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;

/**
 * Install PATCH DIRECTORY STAGE...: runs stages of Tinker's installer (dex, res, lib), without
 * compiling. Prints the seconds of each, and the peak memory after it.
 */
public final class Install {
    private static final Map<String, String> CLASSES =
            Map.of("dex", "DexDiff", "res", "ResDiff", "lib", "BsDiff");

    private Install() {}

    private static String readMeta(File patch, String stage) throws IOException {
        try (ZipFile zip = new ZipFile(patch)) {
            ZipEntry meta = zip.getEntry("assets/" + stage.replace("lib", "so") + "_meta.txt");
            return meta == null ? null
                    : new String(zip.getInputStream(meta).readAllBytes(), StandardCharsets.UTF_8);
        }
    }

    private static void run(App app, File patch, File directory, String stage)
            throws IOException, ReflectiveOperationException {
        String name = CLASSES.get(stage);
        Class<?> type = Class.forName("com.tencent.tinker.lib.patch." + name + "PatchInternal");
        if (stage.equals("dex")) {
            // The installer expects a new process for each patch.
            ((Map<?, ?>) App.field(type, "classNDexInfo").get(null)).clear();
        }
        Method extract = type.getDeclaredMethod(
                "extract" + name.replace("Res", "Resource") + "Internals",
                Context.class, String.class, String.class, File.class, int.class);
        extract.setAccessible(true);
        String meta = readMeta(patch, stage);
        if (meta != null && !(Boolean) extract.invoke(null, app, directory + "/", meta, patch, 0)) {
            throw new IOException("Tinker's " + stage + " stage failed");
        }
    }

    public static void main(String[] arguments) throws IOException, ReflectiveOperationException {
        App app = new App();
        app.installTinker();
        for (int i = 2; i < arguments.length; i++) {
            File directory = new File(arguments[1], arguments[i]);
            SharePatchFileUtil.deleteDir(directory);
            long start = System.nanoTime();
            run(app, new File(arguments[0]), directory, arguments[i]);
            System.out.println("seconds=" + (System.nanoTime() - start) / 1e9);
            Files.readAllLines(Path.of("/proc/self/status")).stream()
                    .filter(line -> line.startsWith("VmHWM"))
                    .forEach(line -> System.out.println("peak_kib=" + line.replaceAll("\\D", "")));
        }
    }
}
