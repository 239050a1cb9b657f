"""How soon an instant fix acts in a running app on ART, and what calls cost afterwards."""
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

from report import create_table, format_ms, print_progress

from instant.shop import Shop
from support.device import MODES, Device

SUITES = ["art"]
ROUNDS = 7


def measure_round(shop, device, publisher, patch_number):
    """In a new process, so that the self-test is part of the delay."""
    app = device.install(shop.build)
    bundle = shop.pack(publisher, "Next", patch_number)
    process = shop.start(device, app, options=[])
    process.ask("confirm")
    before = process.ask("time").split()
    process.ask("change")
    with ThreadPoolExecutor() as pool:
        start_time = time.perf_counter()
        push = pool.submit(device.push, bundle)
        assert process.receive() == "43"
        delay = time.perf_counter() - start_time
        push.result()
    after = process.ask("time").split()
    process.kill()
    device.push(publisher.sign_command("revoke", "--package", app.package, "--number",
                                       patch_number))
    return delay, *(int(total) / 1e6 for total in before + after)


def run(bench):
    print_progress("pushing instant fixes to an app on ART")
    rows = []
    with Device(echo_log=False) as shared_device:
        shop = Shop(shared_device.root)
        for mode in MODES:
            with Device(mode, echo_log=False) as device:
                device.trust(bench.publisher)
                device.start()
                rounds = [
                    measure_round(shop, device, bench.publisher, n + 1) for n in range(ROUNDS)
                ]
            delay, target, other, replaced, other_after = map(statistics.median, zip(*rounds))
            rows.append({"mode": mode, "push to new behaviour, ms": format_ms(delay),
                         "a call, ns": f"{target:.0f}", "once replaced, ns": f"{replaced:.0f}",
                         "another method, after / before": f"{other_after / other:.2f}"})
    return [create_table("instant", rows)]
