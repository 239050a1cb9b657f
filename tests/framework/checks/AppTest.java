package checks;

import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertSame;
import static org.robolectric.util.ReflectionHelpers.getField;

import android.app.Application;
import android.content.Context;
import android.content.res.Configuration;
import java.io.IOException;
import java.util.List;
import java.util.Locale;
import java.util.function.LongSupplier;
import org.junit.After;
import org.junit.Rule;
import org.junit.rules.TemporaryFolder;
import org.junit.runner.RunWith;
import org.robolectric.RobolectricTestRunner;
import org.robolectric.annotation.Config;

/** Starts the sample app in one of the scenarios that test_framework.py makes. */
@RunWith(RobolectricTestRunner.class)
@Config(sdk = Config.ALL_SDKS, shadows = {
    Shadows.JvmDexFile.class, Shadows.PackageService.class, Shadows.RealContext.class,
    Shadows.RealLoadedApk.class, Shadows.UnreportedLoader.class})
public abstract class AppTest {
    static final List<String> UNPATCHED =
            List.of("attach old Helo", "provider old true", "create old Helo");
    static final List<String> PATCHED =
            List.of("attach new Hello", "provider new true", "create new Hello");

    @Rule
    public final TemporaryFolder scratch = new TemporaryFolder();
    SystemServer server;
    Application app;

    @After
    public void resetAppState() {
        Thread.currentThread().setContextClassLoader(getClass().getClassLoader());
    }

    void install(String scenario) throws IOException {
        server = new SystemServer(scenario, scratch.getRoot().toPath());
    }

    void start(long patch, List<String> events) throws Exception {
        app = server.start();
        assertEquals(events, SystemServer.EVENTS);
        assertEquals(patch, ((LongSupplier) app).getAsLong());
        assertSame(app, getField(app.getBaseContext(), "mOuterContext"));
        List<Application> all = getField(server.thread, "mAllApplications");
        assertSame(app, all.get(all.size() - 1));
    }

    void startPatched() throws Exception {
        start(1, PATCHED);
        ClassLoader loader = app.getClass().getClassLoader();
        assertSame(loader, app.getClassLoader());
        assertSame(loader, app.getResources().getClassLoader());
        assertSame(loader, Thread.currentThread().getContextClassLoader());
        assertEquals("new", server.newActivity().toString());
        assertPatched(app);
        assertPatched(server.createActivityContext());
        if (SystemServer.REUSES_LOADED_APK) {
            assertPatched(app.createPackageContext(SystemServer.PACKAGE, 0));
        }
        assertEquals("Hallo", SystemServer.getString(createContext(Locale.GERMAN), "greeting"));
    }

    static void assertPatched(Context context) throws IOException {
        assertEquals("Hello", SystemServer.getString(context, "greeting"));
        assertEquals("Added", SystemServer.getString(context, "new_one"));
        assertEquals("Fixed.", readNotice(context));
    }

    Context createContext(Locale locale) {
        Configuration configuration = new Configuration();
        configuration.setLocale(locale);
        return app.createConfigurationContext(configuration);
    }

    static String readNotice(Context context) throws IOException {
        return new String(context.getAssets().open("notice.txt").readAllBytes());
    }
}
