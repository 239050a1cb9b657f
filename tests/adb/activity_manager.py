"""Mock of `am`, `cmd` and `dumpsys`, which exist only on a booted Android.

It follows ActivityManagerService: force-stop skips persistent processes, stop-app exists from
Android 13, and stopping a protected package does nothing and reports no error.
"""
import json
import os
import sys
from pathlib import Path

from support.procfs import read_process_stat

STATE = Path("/mnt/device/android.json")


def is_alive(process):
    stat = read_process_stat(process["pid"])
    return stat is not None and stat.state != "Z"


def run_dumpsys(state, package):
    print("ACTIVITY MANAGER RUNNING PROCESSES (dumpsys activity processes)")
    for process in filter(is_alive, state["processes"]):
        if process["package"] == package:
            kind = "PERS" if process["persistent"] else "APP"
            print("  *{}* UID {uid} ProcessRecord{{4be1f02 {pid}:{name}/u0a100}}".format(
                kind, **process))
            print(f"    packageList={{{package}}}")


def kill_processes(state, chosen):
    if not state["protected"]:
        state["processes"] = [process for process in state["processes"] if not chosen(process)]


def run_am(state, command, *words):
    def is_named(process):
        return words == ("--user", str(process["uid"] // 100000), process["package"])

    if command == "force-stop":
        kill_processes(state, lambda process: is_named(process) and not process["persistent"])
    elif command == "stop-app" and state["sdk"] >= 33:
        kill_processes(state, is_named)
    elif command == "crash":
        kill_processes(state, lambda process: words == (str(process["pid"]),))
    elif command == "start" and words[words.index("-n") + 1] in state["activities"].values():
        state["opened"].append(words[words.index("-n") + 1])
    else:
        sys.exit(f"Error: cannot {command} {words}")


def main(program, *words):
    state = json.loads(STATE.read_text())
    if program == "dumpsys" and words[:2] == ("activity", "processes"):
        run_dumpsys(state, words[2])
    elif program == "cmd" and words[:3] == ("package", "query-activities", "--components"):
        category = words[words.index("-c") + 1].removeprefix("android.intent.category.")
        print(state["activities"].get(category, "No activities found"))
    else:
        state["commands"].append(words[0])
        run_am(state, *words)
        STATE.with_suffix(".new").write_text(json.dumps(state))
        STATE.with_suffix(".new").replace(STATE)


if __name__ == "__main__":
    main(os.path.basename(sys.argv[0]), *sys.argv[1:])
