package android.content.res;

import java.io.File;

public final class AssetManager implements AutoCloseable {
    public int addAssetPath(String path) {
        return new File(path).isFile() ? 1 : 0;
    }

    @Override
    public void close() {}
}
