package android.os;

import java.util.Timer;
import java.util.TimerTask;

public final class Handler {
    public interface Callback {}

    private final Looper looper;
    private Callback mCallback;

    public Handler(Looper looper) {
        this.looper = looper;
    }

    public boolean post(Runnable message) {
        return looper.messages.add(message);
    }

    public boolean postDelayed(Runnable message, long millis) {
        new Timer().schedule(new TimerTask() {
            @Override
            public void run() {
                post(message);
            }
        }, millis);
        return true;
    }
}
