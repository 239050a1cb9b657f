import com.tencent.tinker.build.dexpatcher.DexPatchGenerator;
import com.tencent.tinker.commons.dexpatcher.DexPatchApplier;
import java.io.File;
import java.io.IOException;

/** Writes applied.dex from diff in each directory. A missing diff is generated from new.dex. */
public final class DiffDex {
    private DiffDex() {}

    public static void main(String[] directories) throws IOException {
        for (String directory : directories) {
            File old = new File(directory, "old.dex");
            File diff = new File(directory, "diff");
            if (!diff.exists()) {
                new DexPatchGenerator(old, new File(directory, "new.dex")).executeAndSaveTo(diff);
            }
            new DexPatchApplier(old, diff).executeAndSaveTo(new File(directory, "applied.dex"));
        }
    }
}
