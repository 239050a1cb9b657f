package com.example.sample;

/** A compile-time stub. The real class is in tests/support/sample. */
final class Answer {
    static native int get();
}
