package checks;

import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertFalse;
import static org.junit.Assert.assertNotSame;
import static org.junit.Assert.assertSame;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;

import android.app.ResourcesManager;
import android.content.Context;
import java.io.FileNotFoundException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import org.junit.Test;
import org.robolectric.annotation.Config;

public final class ColdStartTest extends AppTest {
    @Test
    public void withoutAPatchTheInstalledCodeRuns() throws Exception {
        install("none");
        start(0, UNPATCHED);
    }

    @Test
    public void everyComponentRunsThePatch() throws Exception {
        install("full");
        startPatched();
    }

    @Test
    public void theApplicationAloneLoadsThePatch() throws Exception {
        install("full");
        server.setFactory(null);
        startPatched();
    }

    @Test
    @Config(minSdk = 29)
    public void theFactoryAloneLoadsThePatch() throws Exception {
        install("full");
        server.info.className = SystemServer.PACKAGE + ".App";
        server.metaData.clear();
        startPatched();
    }

    @Test
    public void prependingKeepsTheInstalledLoader() throws Exception {
        install("full");
        server.metaData.putBoolean("org.patchd.prepend", true);
        startPatched();
        assertSame(server.getInstalledLoader(), app.getClassLoader());
    }

    @Test
    @Config(minSdk = 28)
    public void theAppsOwnFactoryIsPatchedAndUsed() throws Exception {
        install("full");
        server.metaData.putString("org.patchd.factory", "Factory");
        startPatched();
        assertTrue(SystemServer.EVENTS.contains("Factory new"));
    }

    @Test
    @Config(minSdk = 28)
    public void androidxsFactoryIsUsedIfNoneIsNamed() throws Exception {
        install("full");
        startPatched();
        assertTrue(SystemServer.EVENTS.contains("CoreComponentFactory new"));
    }

    @Test
    public void aCodeFixKeepsTheInstalledResources() throws Exception {
        install("code");
        start(1, List.of("attach new Helo", "provider new true", "create new Helo"));
        assertNotSame(server.getInstalledLoader(), app.getClassLoader());
        assertEquals(server.info.sourceDir, app.getPackageResourcePath());
    }

    @Test
    public void aResourceFixKeepsTheInstalledCode() throws Exception {
        install("resources");
        start(1, List.of("attach old Hello", "provider old true", "create old Hello"));
        assertSame(server.getInstalledLoader(), app.getClassLoader());
    }

    @Test
    public void removedResourcesAreAbsent() throws Exception {
        install("removal");
        start(1, PATCHED);
        assertEquals("Sample", SystemServer.getString(createContext(Locale.ENGLISH), "label"));
        assertThrows(FileNotFoundException.class, () -> readNotice(app));
    }

    /** Robolectric's older AssetManager cannot load splits. */
    @Test
    @Config(minSdk = 28)
    public void aSplitsResourcesAreReplaced() throws Exception {
        install("splits");
        start(1, UNPATCHED);
        assertEquals("Hallo", SystemServer.getString(createContext(Locale.GERMAN), "greeting"));
    }

    @Test
    public void unloadableResourcesAlsoDisableTheCode() throws Exception {
        install("full");
        Path archive = server.getStagedPath("res/resources.apk");
        Files.write(archive, new byte[(int) Files.size(archive)]);
        start(0, UNPATCHED);
        assertTrue(server.readHealth().contains("it could not be loaded"));
    }

    @Test
    public void thePatchSurvivesAnOverlayChange() throws Exception {
        install("full");
        startPatched();
        Context before = server.createActivityContext();
        server.announceOverlays();
        assertFalse(SystemServer.EVENTS.contains("configure new Helo"));
        assertPatched(before);
        assertPatched(app);
        assertPatched(server.createActivityContext());
    }

    /** From Android 10 on, getPackageInfo may update the LoadedApk that it finds. */
    @Test
    @Config(minSdk = 29)
    public void thePatchSurvivesAnUpdateDuringALaunch() throws Exception {
        install("full");
        startPatched();
        server.getLoadedApk()
                .updateApplicationInfo(server.newInfo(), List.of(server.info.sourceDir));
        assertPatched(server.createActivityContext());
    }

    /** As WebViewDelegate.addWebViewAssetPath does it. */
    @Test
    public void webViewCanAddItsAssets() throws Exception {
        install("full");
        startPatched();
        Context activity = server.createActivityContext();
        Object before = activity.getAssets();
        ResourcesManager.getInstance().appendLibAssetForMainAssetPath(
                activity.getApplicationInfo().getBaseResourcePath(),
                System.getProperty("scenarios") + "/webview.apk");
        assertNotSame(before, activity.getAssets());
        assertPatched(activity);
    }
}
