package com.example.sample;

/** A compile-time stub. The real class is in tests/support/sample. */
final class Main {
    static native int nativeAnswer();
}
