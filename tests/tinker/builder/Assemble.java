import java.io.IOException;
import org.jf.smali.Smali;
import org.jf.smali.SmaliOptions;

/** Assembles each directory of smali files into DIRECTORY.dex, in one JVM. */
public final class Assemble {
    private Assemble() {}

    public static void main(String[] directories) throws IOException {
        for (String directory : directories) {
            SmaliOptions options = new SmaliOptions();
            options.apiLevel = Integer.getInteger("api");
            options.jobs = 1;
            options.outputDexFile = directory + ".dex";
            if (!Smali.assemble(options, directory)) {
                throw new IOException("cannot assemble " + directory);
            }
        }
    }
}
