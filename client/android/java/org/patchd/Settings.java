package org.patchd;

import android.os.Bundle;

/** The loader's meta-data in the app's manifest. */
final class Settings {
    private static volatile Settings current;

    /** The app's own Application class. */
    final String application;
    /** The app's own AppComponentFactory class, or null. */
    final String factory;
    final boolean prepend;
    /** Whether a running process applies instant fixes. */
    final boolean instant;

    private Settings(String packageName) {
        Bundle values = Framework.getApplicationInfo(packageName).metaData;
        if (values == null) {
            values = new Bundle();
        }
        String named = qualifyName(packageName, values.getString("org.patchd.application"));
        application = named == null ? "android.app.Application" : named;
        factory = qualifyName(packageName, values.getString("org.patchd.factory"));
        prepend = values.getBoolean("org.patchd.prepend");
        instant = values.getBoolean("org.patchd.instant");
    }

    /** Reads the meta-data once. Each package in a process has its own copy of this class. */
    static Settings of(String packageName) {
        if (current == null) {
            current = new Settings(packageName);
        }
        return current;
    }

    /** Qualifies a class name by the rules for android:name. */
    private static String qualifyName(String packageName, String value) {
        if (value == null) {
            return null;
        }
        String name = value.trim();
        int dot = name.indexOf('.');
        return dot > 0 ? name : packageName + (dot == 0 ? "" : ".") + name;
    }
}
