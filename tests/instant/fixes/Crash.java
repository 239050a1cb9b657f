package com.example.shop;

import org.patchd.Replace;

/** A fix that crashes the app. */
class Crash {
    @Replace(clazz = "com.example.shop.Cart", method = "answer")
    static int answer() {
        throw new ArithmeticException("worse");
    }
}
