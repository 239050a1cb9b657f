package com.example.store;

import org.patchd.Replace;

class TaxFix {
    @Replace(clazz = "com.example.store.Tax", method = "getRate")
    static int getRate() {
        return 7;
    }
}
