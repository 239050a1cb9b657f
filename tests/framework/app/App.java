package com.example.sample;

import android.app.Application;
import android.content.Context;
import android.content.res.Configuration;
import checks.SystemServer;
import java.util.function.LongSupplier;
import org.patchd.Patchd;

public final class App extends Application implements LongSupplier {
    /** The driver replaces this text to make the fixed build. */
    static final String BUILD = "old";

    @Override
    protected void attachBaseContext(Context base) {
        super.attachBaseContext(base);
        note("attach");
    }

    @Override
    public void onCreate() {
        super.onCreate();
        note("create");
    }

    @Override
    public void onConfigurationChanged(Configuration configuration) {
        super.onConfigurationChanged(configuration);
        note("configure");
    }

    @Override
    public long getAsLong() {
        return Patchd.running();
    }

    private void note(String event) {
        SystemServer.EVENTS.add(
                event + " " + BUILD + " " + SystemServer.getString(this, "greeting"));
    }
}
