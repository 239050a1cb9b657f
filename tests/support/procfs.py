"""Parses /proc/PID/stat. Imports only the standard library, since the adb suite copies it."""
import os
from pathlib import Path
from typing import NamedTuple


class ProcessStat(NamedTuple):
    state: str
    process_group: int
    thread_count: int
    cpu_seconds: float  # user and system time, without that of child processes
    child_cpu_seconds: float  # of the child processes that it has waited for


def read_process_stat(pid):
    """Returns a ProcessStat, or None if the process does not exist."""
    try:
        text = Path(f"/proc/{pid}/stat").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return None
    # The fields after the command name, which may itself contain spaces and parentheses.
    fields = text.rpartition(")")[2].split()
    user, system, child_user, child_system = (
        int(ticks) / os.sysconf("SC_CLK_TCK") for ticks in fields[11:15])
    return ProcessStat(state=fields[0], process_group=int(fields[2]), thread_count=int(fields[17]),
                       cpu_seconds=user + system, child_cpu_seconds=child_user + child_system)
