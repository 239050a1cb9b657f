package android.content.res;

public final class ResourcesImpl {}
