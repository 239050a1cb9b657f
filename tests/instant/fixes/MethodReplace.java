package com.alipay.euler.andfix.annotation;

import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;

/** A compile-time stub. */
@Retention(RetentionPolicy.RUNTIME)
public @interface MethodReplace {
    String clazz();

    String method();
}
