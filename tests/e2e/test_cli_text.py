"""patchctl escapes text from a device. The real daemon sanitizes its replies, so a mock sends
them."""
import json
import socket
import threading

import pytest

from support.device import get_program_path, run

UNSAFE_TEXT = b'\x1b[2J"\\%s\n\xff\xc2\x9b\xe2\x80\xae\xc3\xa9'
SANITIZED_TEXT = '?[2J"\\%s???????\xe9'


def encode_padded_field(number, *contents):
    body = b"".join(contents)
    assert len(body) < 1 << 14
    return bytes([number << 3 | 2, len(body) & 0x7F | 0x80, len(body) >> 7]) + body


def list_strings(*numbers):
    return b"".join(encode_padded_field(number, UNSAFE_TEXT) for number in numbers)


WELCOME = encode_padded_field(2, b"\x08\x01", list_strings(2), b"\x30\x01")
STATE_FROM_THE_FUTURE = b"\x38\x63"
ROW = list_strings(1, 4, 5, 8, 9) + STATE_FROM_THE_FUTURE
REPLIES = {
    "status": encode_padded_field(5, encode_padded_field(1, ROW)),
    "log": encode_padded_field(6, encode_padded_field(1, list_strings(2, 5, 6))),
    "doctor": encode_padded_field(8, encode_padded_field(1, list_strings(1, 3))),
    "enable": encode_padded_field(5, encode_padded_field(1, ROW)),
    "disable": encode_padded_field(1, b"\x08\x08", list_strings(2)),
}


def run_against_mock(directory, command, *options):
    def serve():
        with listener.accept()[0] as client, client.makefile("rb") as requests:
            for reply in WELCOME, REPLIES[command]:
                requests.read(int.from_bytes(requests.read(4), "little"))
                client.sendall(len(reply).to_bytes(4, "little") + reply)

    with socket.create_server(str(directory / "s"), family=socket.AF_UNIX) as listener:
        threading.Thread(target=serve, daemon=True).start()
        package = [] if command == "doctor" else ["a.b"]
        return run(get_program_path("patchctl"), command, *package, *options, "--socket", "s",
                   cwd=directory, check=False)


@pytest.mark.parametrize("command", REPLIES)
def test_device_text_is_sanitized_on_a_terminal(tmp_path, command):
    result = run_against_mock(tmp_path, command)
    output = result.stdout + result.stderr
    assert SANITIZED_TEXT in output and output.replace("\n", "").isprintable()


@pytest.mark.parametrize("command, key, name", [
    ("status", "patches", "reason"),
    ("log", "entries", "message"),
    ("doctor", "findings", "topic"),
])
def test_device_text_is_escaped_in_json(tmp_path, command, key, name):
    assert (json.loads(run_against_mock(tmp_path, command, "--json").stdout)[key][-1][name]
            == SANITIZED_TEXT)
