package com.example.shop;

import org.patchd.Replace;

/** A valid class, and one that ART's verifier rejects because an Aa is not a Basket. */
class Unverifiable {
    @Replace(clazz = "com.example.shop.Cart", method = "answer")
    static int answer() {
        return 44;
    }

    static class Second extends Basket {
        @Replace(clazz = "com.example.shop.Cart$Aa", method = "b")
        int b() {
            Basket self = this;
            return self.fee();
        }
    }
}
