package com.example.store;

public final class Tax {
    private Tax() {}

    public static int getRate() {
        return 19;
    }
}
