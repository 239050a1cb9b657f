package com.example.sample;

import android.app.Application;
import android.os.Handler;
import android.os.Looper;
import java.io.BufferedReader;
import java.io.File;
import java.io.IOException;
import java.io.InputStreamReader;
import java.net.URL;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.Semaphore;
import org.patchd.Patchd;

/** Prints its answers at startup, then one reply line for each command on standard input. */
public final class App extends Application implements Runnable {
    /** In libouter.so, which needs libinner.so: a digit from each. */
    private static native int nested();

    @Override
    public void onCreate() {
        if (Boolean.getBoolean("sample.defer")) {
            Patchd.deferConfirmation();
        }
        if (Boolean.getBoolean("sample.tinker")) {
            Patchd.stageForTinker(this);
        }
        System.loadLibrary("sample");
        System.out.println("patch " + Patchd.running() + ": Java says " + Answer.get()
                + ", C says " + Main.nativeAnswer());
        new Thread(this).start();
    }

    @Override
    public void run() {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        try {
            for (String line = input.readLine(); line != null; line = input.readLine()) {
                System.out.println(tryToAnswer(line.split(" ")));
            }
        } catch (IOException e) {
            throw new IllegalStateException(e);
        }
        Runtime.getRuntime().halt(0);
    }

    private Object tryToAnswer(String[] words) {
        try {
            return answer(words[0], words.length > 1 ? words[1] : null);
        } catch (IOException | ReflectiveOperationException e) {
            return e;
        }
    }

    private Object answer(String command, String word)
            throws IOException, ReflectiveOperationException {
        ClassLoader loader = App.class.getClassLoader();
        switch (command) {
            case "await":
                return Patchd.awaitPatch(Patchd.running(), Integer.parseInt(word));
            case "confirm":
                Patchd.confirm();
                return "done";
            case "fail":
                Patchd.fail(word);
                return "done";
            case "get":
                return Class.forName("com.example.sample." + word).getMethod("get").invoke(null);
            case "hang":
                return hangMainThread();
            case "load":
                System.load(Patchd.libraryPath("outer"));
                return nested();
            case "loadLibrary":
                System.loadLibrary("outer");
                return nested();
            case "loader":
                return loader.getClass().getName() + " "
                        + (loader == Thread.currentThread().getContextClassLoader());
            case "resources":
                return firstLines(Collections.list(loader.getResources(word)));
            case "searchPath":
                return loader.getClass().getMethod("getLdLibraryPath").invoke(loader);
            case "submit":
                Patchd.submit(new File(word));
                return "done";
            default:
                throw new IllegalArgumentException(command + (word == null ? "" : " " + word));
        }
    }

    private static List<String> firstLines(List<URL> resources) throws IOException {
        List<String> lines = new ArrayList<>();
        for (URL resource : resources) {
            lines.add(new BufferedReader(new InputStreamReader(resource.openStream())).readLine());
        }
        return lines;
    }

    private static String hangMainThread() {
        new Handler(Looper.getMainLooper()).post(new Runnable() {
            @Override
            public void run() {
                new Semaphore(0).acquireUninterruptibly();
            }
        });
        return "done";
    }
}
