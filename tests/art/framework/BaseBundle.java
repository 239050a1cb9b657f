package android.os;

/** The manifest's meta-data, backed by system properties. */
public class BaseBundle {
    public String getString(String name) {
        return System.getProperty(name);
    }

    public boolean getBoolean(String name) {
        return Boolean.getBoolean(name);
    }
}
