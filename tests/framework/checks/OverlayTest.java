package checks;

import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertFalse;
import static org.junit.Assert.assertTrue;

import android.content.Context;
import java.util.Locale;
import java.util.stream.Stream;
import org.junit.Test;
import org.robolectric.annotation.Config;

/**
 * From Android 11 on, an overlay applies only where the path of its target is loaded. Robolectric
 * cannot load an overlay, so these look at the paths, and at the values that they give.
 */
@Config(minSdk = 30)
public final class OverlayTest extends AppTest {
    private static final String[] OVERLAYS = {"/product/overlay/Theme.apk"};

    @Test
    public void theTargetOfAnOverlayStaysLoadedUnderThePatch() throws Exception {
        install("full");
        server.info.resourceDirs = OVERLAYS;
        startPatched();
        assertTrue(loadsTarget(app) && loadsTarget(server.createActivityContext()));
    }

    @Test
    public void theTargetIsLoadedWhenAnOverlayIsAdded() throws Exception {
        install("full");
        startPatched();
        assertFalse(loadsTarget(app));
        server.info.resourceDirs = OVERLAYS;
        server.announceOverlays();
        assertPatched(app);
        assertTrue(loadsTarget(app) && loadsTarget(server.createActivityContext()));
    }

    @Test
    public void anOverlayOverridesAPatchThatRemovesResources() throws Exception {
        install("removal");
        server.info.resourceDirs = OVERLAYS;
        start(0, UNPATCHED);
        assertTrue(server.readHealth().contains("has an overlay"));
    }

    @Test
    public void aFrameworkOverlayDoesNotOverrideThePatch() throws Exception {
        install("removal");
        server.info.resourceDirs = server.framework.resourceDirs = OVERLAYS;
        start(1, PATCHED);
        assertEquals("Sample", SystemServer.getString(createContext(Locale.ENGLISH), "label"));
    }

    private boolean loadsTarget(Context context) {
        return Stream.of(context.getAssets().getApkAssets())
                .anyMatch(archive -> archive.getAssetPath().equals(server.info.sourceDir));
    }
}
