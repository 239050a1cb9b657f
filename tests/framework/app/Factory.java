package com.example.sample;

import android.app.Activity;
import android.app.AppComponentFactory;
import android.content.Intent;
import checks.SystemServer;

public class Factory extends AppComponentFactory {
    @Override
    public Activity instantiateActivity(ClassLoader loader, String name, Intent intent)
            throws InstantiationException, IllegalAccessException, ClassNotFoundException {
        SystemServer.EVENTS.add(getClass().getSimpleName() + " " + App.BUILD);
        return super.instantiateActivity(loader, name, intent);
    }
}
