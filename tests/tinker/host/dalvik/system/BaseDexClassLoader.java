package dalvik.system;

import java.io.File;
import java.io.IOException;
import java.net.URLClassLoader;
import java.net.URL;

/** The JVM's system class loader, since Tinker's loader requires this class. */
public final class BaseDexClassLoader extends URLClassLoader {
    public BaseDexClassLoader(ClassLoader parent) throws IOException {
        super(new URL[0], parent);
        for (String path : System.getProperty("app.class.path").split(":")) {
            addURL(new File(path).toURI().toURL());
        }
    }
}
