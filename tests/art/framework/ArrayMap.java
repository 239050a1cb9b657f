package android.util;

import java.util.HashMap;

public final class ArrayMap<K, V> extends HashMap<K, V> {
    private static final long serialVersionUID = 1;
}
