package com.example.sample;

import android.content.ContentProvider;
import android.content.ContentValues;
import android.database.Cursor;
import android.net.Uri;
import checks.SystemServer;

public final class Provider extends ContentProvider {
    @Override
    public boolean onCreate() {
        App app = (App) getContext();
        boolean current = app == app.getApplicationContext();
        return SystemServer.EVENTS.add("provider " + App.BUILD + " " + current);
    }

    @Override
    public Cursor query(Uri uri, String[] columns, String where, String[] values, String order) {
        return null;
    }

    @Override
    public String getType(Uri uri) {
        return null;
    }

    @Override
    public Uri insert(Uri uri, ContentValues row) {
        return null;
    }

    @Override
    public int delete(Uri uri, String where, String[] values) {
        return 0;
    }

    @Override
    public int update(Uri uri, ContentValues row, String where, String[] values) {
        return 0;
    }
}
