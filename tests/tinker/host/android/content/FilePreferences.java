package android.content;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;

/** A file for each key. */
record FilePreferences(Path directory) implements SharedPreferences, SharedPreferences.Editor {
    @Override
    public int getInt(String key, int otherwise) {
        try {
            return Integer.parseInt(Files.readString(directory.resolve(key)));
        } catch (IOException absent) {
            return otherwise;
        }
    }

    @Override
    public Editor edit() {
        return this;
    }

    @Override
    public Editor putInt(String key, int value) {
        try {
            Files.writeString(Files.createDirectories(directory).resolve(key),
                    String.valueOf(value));
            return this;
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    @Override
    public Editor putBoolean(String key, boolean value) {
        return putInt(key, value ? 1 : 0);
    }

    @Override
    public boolean commit() {
        return true;
    }
}
