#include "scratch.h"

#include "device/packages.h"
#include "server/peer.h"

static bool load_package_list(struct package_list *list, const char *text, struct error *error)
{
    struct scratch scratch = scratch_create();
    scratch_write(scratch.fd, PACKAGES_FILE, text);
    char path[DEVICE_PATH_SIZE];
    text_format(path, sizeof path, "%s/" PACKAGES_FILE, scratch.path);
    bool ok = package_list_load(list, path, error);
    scratch_remove(&scratch);
    return ok;
}

TEST(reads_the_lines_of_every_release)
{
    struct error error;
    struct package_list list = {};
    assert_ok(load_package_list(
        &list,
        "z.oreo 10001 0 /data/user/0/z.oreo default:targetSdkVersion=26 3003,3002\n"
        "q.ten 10002 1 null platform:privapp:targetSdkVersion=29 none 1 8589934593\n"
        "b.later 1000 0 /mnt/expand/a-b/user/0/b.later platform none 0 7 1 @system x\n"
        "c.short 10004 0 /data/user/0/c.short\n"
        "d.root 0 0 /data/user/0/d.root default none\n"
        "f.astray 10006 0 /mnt/expand/../user/0/f.astray default none\n"
        "../e 10005 0 /data/user/0/e default none\n",
        &error));
    assert_int_equal(list.entries.count, 3);

    const struct listed_package *package = package_list_find(&list, "z.oreo");
    assert_true(package->app_id == 10001 && !package->version_code && !package->confined_domain);
    package = package_list_find(&list, "q.ten");
    assert_true(package->version_code == UINT64_C(8589934593));
    assert_string_equal(package->volume, "data");
    assert_string_equal(package->confined_domain, "platform_app");
    package = package_list_find(&list, "b.later");
    assert_string_equal(package->volume, "mnt/expand/a-b");
    assert_string_equal(package->confined_domain, "system_app");

    assert_error(load_package_list(&list, "", &error), ERROR_MALFORMED, "no package");
    assert_non_null(package_list_find(&list, "z.oreo"));
    package_list_free(&list);
}

TEST(finds_the_domain_in_a_context)
{
    assert_string_equal(selinux_parse_domain((char[]){"u:r:system_server:s0:c1,c2"}),
                        "system_server");
    assert_null(selinux_parse_domain((char[]){"unconfined"}));
}

RUN_TESTS(cmocka_unit_test(reads_the_lines_of_every_release),
          cmocka_unit_test(finds_the_domain_in_a_context))
