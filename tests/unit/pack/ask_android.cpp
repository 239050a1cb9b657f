// ask_android APK LANGUAGE NAME: prints a string resource (package:string/name), or an asset, as
// Android's own AssetManager2 finds it. Exits with 1 if it finds none.
#include <androidfw/ApkAssets.h>
#include <androidfw/AssetManager2.h>

#include <cstdio>
#include <cstring>

using namespace android;

namespace
{

bool print_string(const AssetManager2 &manager, const char *name)
{
    Res_value value;
    ResTable_config chosen;
    uint32_t flags;
    const ApkAssetsCookie cookie =
        manager.GetResource(manager.GetResourceId(name), false, 0, &value, &chosen, &flags);
    if (cookie == kInvalidCookie || value.dataType != Res_value::TYPE_STRING)
        return false;
    fputs(manager.GetStringPoolForCookie(cookie)->string8ObjectAt(value.data).c_str(), stdout);
    return true;
}

bool print_asset(const AssetManager2 &manager, const char *name)
{
    std::unique_ptr<Asset> asset = manager.Open(name, Asset::ACCESS_BUFFER);
    if (asset)
        fwrite(asset->getBuffer(false), 1, static_cast<size_t>(asset->getLength()), stdout);
    return asset != nullptr;
}

} // namespace

int main(int argc, char **argv)
{
    const std::unique_ptr<const ApkAssets> apk = argc == 4 ? ApkAssets::Load(argv[1]) : nullptr;
    if (!apk)
        return 2;
    AssetManager2 manager;
    manager.SetApkAssets({apk.get()});
    ResTable_config configuration = {};
    configuration.setBcp47Locale(argv[2]);
    configuration.sdkVersion = 29;
    manager.SetConfiguration(configuration);
    return (strchr(argv[3], ':') ? print_string : print_asset)(manager, argv[3]) ? 0 : 1;
}
