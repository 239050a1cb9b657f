package org.patchd;

/**
 * The fixture with which replace.c measures ART's structures and tests a replacement. ART orders
 * members by name, so no name may sort between left and right, or between first and second.
 * The members of each pair differ in a modifier other than visibility, which R8 may widen.
 */
abstract class Probe {
    volatile int left;
    transient int right;

    public abstract void first();

    public abstract void second(int... unused);

    long target(long value) {
        return value;
    }

    static long substitute(Probe self, long value) {
        return value + self.left;
    }

    /** Returns 1, or 2 while {@link #target} is redirected to {@link #substitute}. */
    static long callTarget() {
        Probe probe = new Probe() {
            @Override
            public void first() {}

            @Override
            public void second(int... unused) {}
        };
        probe.left = 1;
        return probe.target(1);
    }
}
