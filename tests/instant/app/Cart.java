package com.example.shop;

import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;

/** The class with the bugs. */
class Cart extends Basket implements Callable<String> {
    private static int sold = 7;
    int shelf = 30;
    private int items = 5;
    private final int limit;

    Cart() {
        limit = items;
    }

    static int answer() {
        return 41;
    }

    static int version() {
        return 0;
    }

    int total() {
        return items + limit;
    }

    private String secret() {
        return "old";
    }

    private int doubled(String number) {
        try {
            return 2 * items * Integer.parseInt(number);
        } catch (NumberFormatException e) {
            return -1;
        }
    }

    String reveal() {
        return secret() + doubled("1");
    }

    String add(int count) {
        return "old";
    }

    String add(long count, double price, float tax, String note, int a, int b, int c, int d) {
        return "old";
    }

    String add(String name) {
        return "kept";
    }

    @Override
    String label() {
        return "cart";
    }

    @Override
    public String call() {
        return "old";
    }

    synchronized String locked() {
        return "old";
    }

    String inside(CountDownLatch entered, CountDownLatch leave) throws InterruptedException {
        entered.countDown();
        leave.await();
        return "old";
    }

    static final class Gift extends Cart {
        @Override
        int total() {
            return -super.total();
        }
    }

    /** Its static initializer records that it ran. */
    static final class Lazy {
        static {
            System.setProperty("lazy", "initialized");
        }

        static int count() {
            return 0;
        }

        int size() {
            return 0;
        }
    }

    @SuppressWarnings("serial")
    static final class Order implements java.io.Serializable {
        private int number;

        int number() {
            return number;
        }
    }

    /** Simulates a class that R8 has renamed; test_pack.py has its mapping. */
    static class Aa {
        private int a = 20;

        int a(Aa other) {
            return 0;
        }

        int b() {
            return 1;
        }
    }
}
