package android.content.res;

public final class Resources {
    private ResourcesImpl mResourcesImpl;

    public void setImpl(ResourcesImpl impl) {
        mResourcesImpl = impl;
    }
}
