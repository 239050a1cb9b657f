"""Runs a command in a sandbox that isolates adb and adbd from real devices and networks.

Debian's adbd offers an unauthenticated shell over TCP and vsock, and an adb server claims every USB
device. The sandbox therefore has only a loopback interface, no vsock, and no USB in /dev. All of
its processes are killed when the command exits.
"""
import errno
import os
import socket
import sys

import pyseccomp as seccomp


def assert_confined():
    """Fails unless the caller runs inside the sandbox."""
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "start this through ./dev"
    assert not os.path.exists("/dev/bus/usb") and not os.path.exists("/dev/socket")
    try:
        socket.socket(socket.AF_VSOCK).close()
    except OSError as refusal:
        assert refusal.errno == errno.EAFNOSUPPORT
    else:
        raise AssertionError("vsock is not blocked")


def main(command):
    rules = seccomp.SyscallFilter(seccomp.ALLOW)
    rules.add_rule(seccomp.ERRNO(errno.EAFNOSUPPORT), "socket",
                   seccomp.Arg(0, seccomp.EQ, socket.AF_VSOCK))
    rules.load()
    os.execvp("bwrap", ["bwrap", "--dev-bind", "/", "/", "--dev", "/dev", "--proc", "/proc",
                        "--unshare-net", "--unshare-pid", "--die-with-parent", *command])


if __name__ == "__main__":
    main(sys.argv[1:])
