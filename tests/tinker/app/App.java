import com.tencent.tinker.lib.tinker.Tinker;
import com.tencent.tinker.lib.util.TinkerServiceInternals;
import com.tencent.tinker.loader.app.TinkerApplication;
import com.tencent.tinker.loader.shareutil.ShareConstants;
import java.lang.reflect.Field;

/** An app with every kind of patch enabled, and with verification on. */
final class App extends TinkerApplication {
    App() {
        super(ShareConstants.TINKER_ENABLE_ALL, "", "", true);
    }

    /** Tinker.install without the Android service that it would register. */
    void installTinker() throws ReflectiveOperationException {
        field(TinkerServiceInternals.class, "patchServiceProcessName").set(null, "app:patch");
        Tinker.create(new Tinker.Builder(this).build());
        field(Tinker.class, "sInstalled").set(null, true);
    }

    static Field field(Class<?> type, String name) throws NoSuchFieldException {
        Field field = type.getDeclaredField(name);
        field.setAccessible(true);
        return field;
    }
}
