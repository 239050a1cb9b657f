package android.app;

import android.os.Process;
import java.util.List;

/** Lists only the current process. */
public final class ActivityManager {
    public static final class RunningAppProcessInfo {
        public final int pid = Process.myPid();
        public final int uid = 0;
        public final String processName = System.getProperty("process");
    }

    public List<RunningAppProcessInfo> getRunningAppProcesses() {
        return List.of(new RunningAppProcessInfo());
    }
}
