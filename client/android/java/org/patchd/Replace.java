package org.patchd;

import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;

/** Marks a method of an instant fix, for {@code patchctl pack --instant}. */
@Retention(RetentionPolicy.RUNTIME)
@Target(ElementType.METHOD)
public @interface Replace {
    /** The class to patch, as {@link Class#getName} returns it before obfuscation. */
    String clazz();

    /** The method to replace. It must have the annotated method's parameter and return types. */
    String method();
}
