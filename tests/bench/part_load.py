"""Query latency under load, and resource use after thousands of push and revoke cycles."""
import math
import multiprocessing
import os
import random
import resource
import socket
import statistics
import time
from contextlib import ExitStack, contextmanager, suppress

from measure import time_call
from part_daemon import count_wake_ups, read_status_field
from report import create_table, format_mib, format_ms, format_number, print_progress

from support import wire
from support.device import MODES, Device, wait_until
from support.procfs import read_process_stat
from support.sample import OLD

SUITES = ["e2e"]
LARGE_SIZE = 200_000_000
LOAD_APP_COUNT, CONNECTIONS_PER_APP = 40, 25
QUERY_INTERVAL, SLOW_SEND_INTERVAL = 0.002, 0.1
# Enough for 1,000 queries or more, since a 99th percentile of fewer is mostly chance.
SMALL_PUSHES, LARGE_PUSHES = 25, 3
CYCLES, CYCLES_PER_ROW = 5000, 1000
STATE_HEADER_SIZE = 12
QUERY_APP = OLD.copy_with(package="com.example.query")


def count_descriptors(device):
    return len(os.listdir(f"/proc/{device.daemon.pid}/fd"))


@contextmanager
def run_in_background(function, *arguments):
    """Runs function(should_stop, ...) in a child. Yields a list that receives its result."""
    parent_end, child_end = multiprocessing.Pipe()
    # The child inherits the open sockets among `arguments`.
    process = multiprocessing.get_context("fork").Process(
        target=lambda: child_end.send(function(child_end.poll, *arguments)))
    process.start()
    child_end.close()
    result = []
    try:
        yield result
        parent_end.send("stop")
        result.append(parent_end.recv())
    finally:
        process.kill()
        process.join()


def send_slowly(should_stop, clients):
    """Sends a status request from each client, one byte every SLOW_SEND_INTERVAL seconds."""
    request = wire.encode_frame(status={})
    while True:
        for byte in request:
            for client in clients:
                client.socket.send(bytes([byte]))
                if should_stop(SLOW_SEND_INTERVAL / len(clients)):
                    return


def fill_send_buffer(client):
    client.socket.setblocking(False)
    with suppress(BlockingIOError):
        while True:
            client.socket.send(wire.encode_frame(status={}) * 1000)


@contextmanager
def open_connections(device, apps):
    """Opens connections: a fifth each idle, watching, slow, stalled in a frame, and not reading."""
    with ExitStack() as stack:
        slow = []
        for app in apps:
            for _ in range(CONNECTIONS_PER_APP // 5):
                _, watching, slow_client, stalled, non_reading = (
                    stack.enter_context(wire.Client(device.socket, app.get_uid()))
                    for _ in range(5))
                assert watching.call(watch={"package": app.package}).HasField("changed")
                slow.append(slow_client)
                stalled.socket.sendall(wire.encode_frame(data=bytes(wire.CHUNK))[:1000])
                fill_send_buffer(non_reading)
        wait_until(lambda: not count_wake_ups(device, 0.1), "the connections to be served")
        with run_in_background(send_slowly, slow):
            yield
        assert count_descriptors(device) > len(apps) * CONNECTIONS_PER_APP


def time_queries(should_stop, address, uid, request, answer_size):
    """Returns sorted latencies in seconds, with a sample for each query that a slow one delayed."""
    os.setuid(uid)
    times = []
    while not should_stop(QUERY_INTERVAL):
        start_time = time.perf_counter()
        with socket.socket(socket.AF_UNIX) as client:
            client.connect(str(address))
            client.sendall(request)
            assert len(client.recv(answer_size, socket.MSG_WAITALL)) == answer_size
            elapsed = time.perf_counter() - start_time
        times += [
            elapsed - delayed * QUERY_INTERVAL
            for delayed in range(math.ceil(elapsed / QUERY_INTERVAL))
        ]
    return sorted(times)


def serve_baseline(should_stop, listener, answer_size):
    """Replies with zeros. Its latency is the scheduling delay that any server would have."""
    listener.settimeout(0.1)
    while not should_stop():
        with suppress(TimeoutError), listener.accept()[0] as client:
            client.recv(4096)
            client.sendall(bytes(answer_size))


def build_start_request(device, app):
    """What libpatchd sends at a cold start with its patch in place, and the size of the answer."""
    record, health = ((device.get_data_dir(app) / "tinker" / name).read_bytes()[STATE_HEADER_SIZE:]
                      for name in ("patchd.record", "patchd.health"))
    start = {"report": {
        "package": app.package,
        "record": wire.record_pb.Record.FromString(record),
        "health": wire.record_pb.Health.FromString(health)}}
    with wire.Client(device.socket, app.get_uid()) as client:
        reply = client.call(start=start)
        assert [patch.number for patch in reply.assignment.record.patches] == [1]
        answers = wire.Reply(welcome=client.welcome), reply
    return (wire.encode_frame(hello={"version": 1}) + wire.encode_frame(start=start),
            sum(4 + answer.ByteSize() for answer in answers))


def format_percentile(times, fraction):
    return format_ms(times[math.ceil(fraction * len(times)) - 1])


def measure_queries(bench, mode, base, bundles):
    with Device(mode, echo_log=False) as device, socket.socket(socket.AF_UNIX) as baseline:
        device.trust(bench.publisher)
        device.install(base, OLD.package, OLD.version_code)
        query_app = device.install(QUERY_APP)
        apps = [device.install(query_app.apks[0], f"com.example.load{index}")
                for index in range(LOAD_APP_COUNT)]
        device.start().push(bench.publisher.pack(QUERY_APP, QUERY_APP.copy_with(answer=1), 1))
        assert device.run_app(query_app) == 1
        request, size = build_start_request(device, query_app)
        query = query_app.get_uid(), request, size
        baseline.bind(str(device.root / "baseline"))
        os.chmod(baseline.getsockname(), 0o666)
        baseline.listen()
        os.sync()
        with (open_connections(device, apps), run_in_background(serve_baseline, baseline, size),
              run_in_background(time_queries, baseline.getsockname(), *query) as floor,
              run_in_background(time_queries, device.socket, *query) as latencies):
            seconds = [time_call(device.push, bundle)[0] for bundle in bundles]
        assert device.get_state(len(bundles), package=OLD.package) in ("staged", "ready")
        assert get_total_size(device.root / "data/user", device.store / "cache") > LARGE_SIZE
    return {
        "mode": mode,
        "bundle, bytes": format_number(bundles[0].stat().st_size),
        "push, ms": format_ms(statistics.median(seconds)),
        "queries": format_number(len(latencies[0])),
        "median, ms": format_percentile(latencies[0], 0.5),
        "99%, ms": format_percentile(latencies[0], 0.99),
        "worst, ms": format_percentile(latencies[0], 1),
        "99% of the floor, ms": format_percentile(floor[0], 0.99),
    }


def renumber_bundle(bundle, count, key):
    manifest, payload = wire.split_bundle(bundle.read_bytes())
    for serial in range(1, count + 1):
        manifest.patch.number = serial
        copy = bundle.with_suffix(f".{serial}.patchd")
        copy.write_bytes(wire.build_bundle(manifest, payload, key))
        yield copy


def measure_load(bench):
    directory = bench.create_directory()
    generator = random.Random(1)
    large_app = OLD.copy_with(entries={f"assets/{index}.png": generator.randbytes(LARGE_SIZE // 20)
                                 for index in range(20)})
    fixed = large_app.copy_with(greeting="Hello").write(directory / "fixed.apk")
    for app, count in ((large_app, SMALL_PUSHES), (OLD, LARGE_PUSHES)):
        base = app.write(directory / "base.apk")
        bundles = list(
            renumber_bundle(bench.publisher.pack(base, fixed, 1), count, bench.publisher.key)
        )
        for mode in MODES:
            print_progress(f"queries during {count} pushes, in {mode} mode")
            yield measure_queries(bench, mode, base, bundles)


def get_total_size(*paths):
    return sum(file.stat().st_size for path in paths for file in [path, *path.rglob("*")]
               if file.is_file())


def get_cpu_seconds(device):
    """Returns the CPU time of the daemon and its workers."""
    stat = read_process_stat(device.daemon.pid)
    return stat.cpu_seconds + stat.child_cpu_seconds


def measure_cycles(bench):
    key = bench.publisher.key
    patch, payload = wire.split_bundle(bench.publisher.pack(OLD, OLD.copy_with(answer=1),
                                                            1).read_bytes())
    revoke, _ = wire.split_bundle(
        bench.publisher.sign_command("revoke", "--package", OLD.package, "--number",
                                     1).read_bytes())

    def sign_cycle(serial):
        patch.patch.number = revoke.revoke.number = serial
        return wire.build_bundle(patch, payload, key), wire.build_bundle(revoke, b"", key)

    def push(file):
        with wire.Client(device.socket) as client:
            return client.push(file)

    with Device(echo_log=False) as device:
        device.trust(bench.publisher)
        app = device.install(OLD)
        device.start()
        for done in range(CYCLES_PER_ROW, CYCLES + 1, CYCLES_PER_ROW):
            print_progress(f"push and revoke, up to cycle {done}")
            before = get_cpu_seconds(device)
            for bundle, revocation in map(sign_cycle, range(done - CYCLES_PER_ROW + 1, done + 1)):
                assert push(bundle).pushed.patches[0].state == wire.protocol_pb.STATE_STAGED
                assert push(revocation).pushed.patches[0].state == wire.protocol_pb.STATE_REVOKED
            wait_until(lambda: not count_wake_ups(device, 0.5), "the daemon to become idle")
            yield {
                "cycles": format_number(done),
                "CPU for each, ms": format_ms((get_cpu_seconds(device) - before) / CYCLES_PER_ROW),
                "anonymous, MiB": format_mib(read_status_field(device, "RssAnon") << 10),
                "descriptors": format_number(count_descriptors(device)),
                "database, MiB": format_mib(get_total_size(device.store / "patchd.db")),
                "its log, MiB": format_mib(get_total_size(device.store / "patchd.db-wal")),
                "orders, MiB": format_mib(get_total_size(device.store / "orders")),
                "cache and app, bytes": format_number(
                    get_total_size(device.store / "cache", device.get_data_dir(app))
                ),
            }
        assert "revoked" in push(sign_cycle(1)[0]).error.message


def run(bench):
    _, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, hard_limit))
    return [
        create_table("load", list(measure_load(bench))),
        create_table("cycles", list(measure_cycles(bench))),
    ]
