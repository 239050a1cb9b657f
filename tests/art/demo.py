"""Demo on real ART: applies a patch, rolls back a crashing one, and revokes the first."""
from art.app_runtime import THROWS, add_entries, build_answer_dex
from demo.demo import print_heading, run_patchctl
from instant.shop import Shop, wait_for_answer
from support.device import Device, Publisher


def main():
    with Device("handoff", sdk=29, echo_log=False) as device:
        shop = Shop(device.root)
        runtime = shop.runtime
        publisher = Publisher(device.root / "publisher")
        device.trust(publisher)
        app = device.start().install(runtime.old)
        runtime.old.write(publisher.directory / "old.apk")
        sign = ["--key", publisher.key.name]

        def run_ctl(*arguments):
            run_patchctl(publisher.directory, *arguments, "--socket", device.socket)

        def publish(number, build):
            build.write(publisher.directory / "new.apk")
            run_patchctl(publisher.directory, "pack", *sign, "--number", number, "--base",
                         "old.apk", "--fixed", "new.apk", "-o", f"{number}.patchd")
            run_ctl("push", f"{number}.patchd")

        def start():
            process = runtime.start(device, app)
            if process.answers:
                process.ask("confirm")
            process.kill()
            print("app:", process.answers or "(crashes)", flush=True)

        print_heading(
            f"The app starts on Android 10's ART, as uid {app.get_uid()}. The right answer is 42.")
        start()
        print_heading("The publisher fixes a class and a native library.")
        publish(1, runtime.new)
        start()
        run_ctl("status")
        print_heading(
            "The next fix throws at every start. After three, the app goes back by itself.")
        publish(2, add_entries(runtime.new, build_answer_dex(*THROWS)))
        for _ in range(4):
            start()
        run_ctl("status")
        print_heading("Revoking the first fix restores the installed code.")
        run_ctl("revoke", *sign, "--package", app.package, "--number", 1)
        start()

        print_heading("The next release takes instant fixes. One process runs through all of this.")
        app = device.install(shop.build)
        process = shop.start(device, app)
        print("app:", process.answers, flush=True)
        run_patchctl(publisher.directory, "pack", *sign, "--number", 3, "--base", shop.apk,
                     "--instant", shop.dex("Every"), "-o", "3.patchd")
        for answer, signed_command in ((42, ["push", "3.patchd"]),
                                       (41, ["revoke", *sign, "--package", app.package, "--number",
                                             3])):
            run_ctl(*signed_command)
            wait_for_answer(process, answer)
            print("app:", process.ask("answer"), flush=True)


if __name__ == "__main__":
    main()
