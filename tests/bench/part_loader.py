"""What the Java loader adds to a cold start on ART, beyond ART's own opening of the dex files."""
import re
import statistics

from report import create_table, format_ms, print_progress

from art.app_runtime import WITHOUT_LOADER, AppRuntime
from support.device import Device

SUITES = ["art"]
ROUNDS = 15
# On a device, the installed code was verified when it was installed.
OPTIONS = ["-Xverify:none"]


def run_start(runtime, device, app, properties, *options):
    """The log of one healthy start."""
    process = runtime.start(device, app, properties, options=[*OPTIONS, *options])
    process.ask("confirm")
    process.kill()
    return process.log


def measure_row(name, runtime, device, app, baseline_properties):
    # A zygote has Android's classes loaded before an app starts.
    log = run_start(runtime, device, app, {}, "-verbose:class").partition("made the Application")[0]
    classes = re.findall(r"Loaded class L((?:android|dalvik|java|libcore|sun)/\S+);", log)
    zygote = {"app.preload": ",".join(classes).replace("/", ".")}

    def time_start(properties):
        output = run_start(runtime, device, app, {**zygote, **properties})
        return int(re.search(r"made the Application in (\d+)", output)[1]) / 1e9

    rounds = [(time_start({**WITHOUT_LOADER, **baseline_properties}), time_start({}))
              for _ in range(ROUNDS)]
    art_seconds, loader_seconds = map(statistics.median, zip(*rounds))
    return {
        "start": name,
        "ART alone, ms": format_ms(art_seconds),
        "with the loader, ms": format_ms(loader_seconds),
        "added, ms": format_ms(loader_seconds - art_seconds),
    }


def run(bench):
    print_progress("starting an app on ART")
    with Device(echo_log=False) as device:
        runtime = AppRuntime(device.root)
        device.trust(bench.publisher)
        app = device.start().install(runtime.old)
        rows = [measure_row("no patch", runtime, device, app, {})]
        device.push(bench.publisher.pack(runtime.old, runtime.new, 1))
        dex, = device.list_patch_dirs(app)[0].glob("dex/*")
        rows.append(measure_row("a dex and a library", runtime, device, app,
                                {"app.reopen": f"{dex}:{app.apks[0]}"}))
    return [create_table("loader", rows)]
