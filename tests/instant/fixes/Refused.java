package com.example.shop;

import org.patchd.Replace;

/** One example of each fix that pack must refuse. */
class Refused {
    private static final String CART = "com.example.shop.Cart";
    private int extra;
    private int limit;
    private int sold;

    @Replace(clazz = CART, method = "absent")
    void absent() {}

    @Replace(clazz = CART, method = "total")
    long total() {
        return 0;
    }

    @Replace(clazz = CART, method = "answer")
    int answer() {
        return 0;
    }

    @Replace(clazz = CART, method = "fee")
    int fee() {
        return 0;
    }

    @Replace(clazz = CART, method = "<init>")
    void create() {}

    @Replace(clazz = CART, method = "reveal")
    String reveal() {
        limit = extra + sold;
        return "";
    }

    @Replace(clazz = CART, method = "label")
    String again() {
        return "";
    }

    @Replace(clazz = CART, method = "label")
    String label() {
        return "";
    }

    static class Missing {
        @Replace(clazz = "com.example.shop.Trolley", method = "push")
        void push() {}
    }

    static class Early {
        @Replace(clazz = "com.example.shop.Cart$Lazy", method = "count")
        static int count() {
            return 1;
        }
    }

    static class Serialized {
        private int number;

        @Replace(clazz = "com.example.shop.Cart$Order", method = "number")
        int number() {
            return number + 1;
        }
    }
}
