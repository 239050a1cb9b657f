package com.example.shop;

import android.app.Application;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.reflect.Method;
import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicInteger;
import org.patchd.Patchd;

/** Prints its answer at startup, then calls the method that each input line names. */
public final class Shop extends Application implements Runnable {
    private final Cart cart = new Cart();
    private final CountDownLatch leave = new CountDownLatch(1);
    private final AtomicInteger mixed = new AtomicInteger();
    private final AtomicInteger seen = new AtomicInteger();
    private FutureTask<String> parked;

    @Override
    public void onCreate() {
        // Otherwise the automatic confirmation races with tests that expect the state "loaded".
        Patchd.deferConfirmation();
        System.out.println(Cart.answer());
        new Thread(this).start();
    }

    @Override
    public void run() {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        try {
            for (String line = input.readLine(); line != null; line = input.readLine()) {
                System.out.println(Shop.class.getDeclaredMethod(line).invoke(this));
            }
        } catch (java.io.IOException | ReflectiveOperationException e) {
            throw new IllegalStateException(e);
        }
        Runtime.getRuntime().halt(0);
    }

    Object confirm() {
        Patchd.confirm();
        return "done";
    }

    Object answer() {
        return Cart.answer();
    }

    Object calls() throws Exception {
        Method total = Cart.class.getDeclaredMethod("total");
        Callable<String> dispatched = cart;
        Basket overridden = cart;
        return "static=" + Cart.answer() + " virtual=" + cart.total() + " private=" + cart.reveal()
                + " overloads=" + cart.add(1) + "," + cart.add(1L << 40, 2.5, 0.5f, "n", 1, 2, 3, 4)
                + "," + cart.add("x") + " override=" + overridden.label() + ","
                + new Basket().label() + " super=" + new Cart.Gift().total() + " interface="
                + dispatched.call() + " reflected=" + total.invoke(cart) + " owner="
                + total.getDeclaringClass().getSimpleName() + " locked=" + cart.locked();
    }

    Object late() {
        return Late.total(cart);
    }

    Object lazy() {
        return System.getProperty("lazy") + " " + new Cart.Lazy().size();
    }

    Object renamed() {
        return new Cart.Aa().a(new Cart.Aa());
    }

    Object collect() {
        for (int i = 0; i < 3; i++) {
            Runtime.getRuntime().gc();
        }
        return "done";
    }

    Object threads() {
        int count = 0;
        for (Thread thread : Thread.getAllStackTraces().keySet()) {
            count += thread.getName().equals("patchd-instant") ? 1 : 0;
        }
        return count;
    }

    Object park() throws InterruptedException {
        final CountDownLatch entered = new CountDownLatch(1);
        parked = new FutureTask<>(new Callable<String>() {
            @Override
            public String call() throws InterruptedException {
                return cart.inside(entered, leave);
            }
        });
        new Thread(parked).start();
        entered.await();
        return "done";
    }

    Object unpark() throws Exception {
        leave.countDown();
        return parked.get();
    }

    /** Starts threads that detect a state in which only some of the methods are replaced. */
    Object hammer() {
        for (int i = 0; i < 3; i++) {
            new Thread() {
                @Override
                public void run() {
                    while (true) {
                        int before = Cart.answer();
                        int version = Cart.version();
                        if (before == Cart.answer() && before != 41 + version) {
                            mixed.incrementAndGet();
                        }
                        seen.set(new int[] {version}[0]);
                    }
                }
            }.start();
        }
        return "done";
    }

    Object hammered() {
        return "version=" + seen + " mixed=" + mixed;
    }

    Object change() throws InterruptedException {
        int before = Cart.answer();
        System.out.println("waiting");
        while (Cart.answer() == before) {
            Thread.sleep(1);
        }
        return Cart.answer();
    }

    /** Nanoseconds for a million calls: of a method that the fixes replace, and of another. */
    Object time() {
        long start = System.nanoTime();
        for (int i = 0; i < 1000000; i++) {
            Cart.answer();
        }
        long middle = System.nanoTime();
        for (int i = 0; i < 1000000; i++) {
            cart.fee();
        }
        return (middle - start) + " " + (System.nanoTime() - middle);
    }

    /** Not loaded, and so not verified, until its first use. */
    private static final class Late {
        static int total(Cart cart) {
            return cart.total();
        }
    }
}
