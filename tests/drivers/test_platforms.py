"""What differs on Windows and macOS, against stand-ins for their system calls."""

import fcntl
import os
import runpy
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import MagicMock, Mock

import pytest
from serial.tools import list_ports

from rtilab import Plan, capture, verify
from rtilab.core import files
from rtilab_drivers import gphoto2_link, guardian, serial_link
from tests.builders import small_rig

# From Microsoft's list of process creation flags.
CREATE_NEW_PROCESS_GROUP, CREATE_NO_WINDOW = 0x200, 0x8000000


def loaded_on(platform, module):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "platform", platform)
        return SimpleNamespace(**runpy.run_path(module.__file__))


def test_on_macos_the_advice_names_the_service_that_holds_the_camera():
    advice = str(loaded_on("darwin", gphoto2_link).CameraFault(gphoto2_link.CLAIMED))
    assert "while :; do killall -9 ptpcamerad" in advice and "gio" not in advice


def test_on_windows_the_guardian_does_not_share_the_console(monkeypatch):
    monkeypatch.setattr(subprocess, "CREATE_NO_WINDOW", CREATE_NO_WINDOW, raising=False)
    monkeypatch.setattr(subprocess, "CREATE_NEW_PROCESS_GROUP", CREATE_NEW_PROCESS_GROUP, raising=False)
    monkeypatch.setattr(subprocess, "Popen", start := MagicMock())
    loaded_on("win32", guardian).Guardian("COM3", 9600, None, [b"off"], 0)
    assert start.call_args.kwargs["creationflags"] == CREATE_NO_WINDOW | CREATE_NEW_PROCESS_GROUP
    assert not start.call_args.kwargs["pass_fds"]


@pytest.mark.parametrize("name", ["COM12", "com12", r"\\.\COM12"])
def test_on_windows_a_port_is_identified_without_resolving_any_name(monkeypatch, name):
    ports = [SimpleNamespace(device=f"COM{n}", vid=0x2341, pid=n, serial_number=str(n)) for n in (1, 12)]
    with monkeypatch.context() as patch:
        patch.setattr(list_ports, "comports", lambda: ports)
        patch.setattr(sys, "platform", "win32")
        patch.setattr(os.path, "realpath", resolve := Mock())
        identity = serial_link.usb_identity(name)
    assert identity == (0x2341, 12, "12") and not resolve.called


def test_on_windows_a_capture_waits_for_a_virus_scanner(tmp_path, monkeypatch):
    replace, scanned = Path.replace, set()

    def held_at_first(old, new):
        if old not in scanned:
            scanned.add(old)
            raise PermissionError
        return replace(old, new)

    monkeypatch.setattr(files, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr(Path, "replace", held_at_first)
    capture(Plan(dome=True, segment=False), small_rig(), tmp_path)
    assert verify(tmp_path) == 8 and len(scanned) >= 8


def test_on_macos_each_frame_and_its_journal_line_are_flushed_past_the_drives_cache(tmp_path, monkeypatch):
    flushed, control = [], fcntl.fcntl

    def full_sync(descriptor, command, *rest):
        return (
            flushed.append(os.fstat(descriptor).st_ino)
            if command == 51
            else control(descriptor, command, *rest)
        )

    monkeypatch.setattr(files, "sys", SimpleNamespace(platform="darwin"))
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", full_sync)
    capture(Plan(dome=True, segment=False), small_rig(), tmp_path)
    assert [frame.stat().st_ino in flushed for frame in tmp_path.glob("frames/*.jpg")] == [True] * 8
    assert flushed.count((tmp_path / "journal.jsonl").stat().st_ino) >= 8
