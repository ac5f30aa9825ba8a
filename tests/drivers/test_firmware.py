"""The reference sketch, compiled for an Uno and run in simavr under the real driver."""

import random
import shutil
import subprocess
import threading
from pathlib import Path

import pytest

from rtilab.acquire.devices import DeviceError
from rtilab_drivers.protocol import load_protocol
from rtilab_drivers.serial_link import SerialLink
from rtilab_simulators.domes.rtilab_firmware import RtilabController
from tests.drivers.plugged import eventually, serial_dome

SKETCH = Path(__file__).parents[2] / "drivers/firmware/rtilab_dome/rtilab_dome.ino"
ARDUINO = Path("/usr/share/arduino/hardware/arduino/avr")
# As docs/firmware.md gives them; A0 is pin 14.
ROWS, COLUMNS, SHUTTER = range(2, 10), (10, 11, 12, 14, 15, 16, 17, 18), 19

pytestmark = pytest.mark.skipif(
    not (shutil.which("avr-g++") and ARDUINO.is_dir() and Path("/usr/include/simavr").is_dir()),
    reason="needs Debian's gcc-avr, avr-libc, arduino-core-avr, libsimavr-dev and libelf-dev",
)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder, core = tmp_path_factory.mktemp("firmware"), ARDUINO / "cores/arduino"
    uno = ["-mmcu=atmega328p", "-DF_CPU=16000000L", "-DARDUINO=10807", "-DDECIMAL_DIG=__DECIMAL_DIG__", "-Os"]
    uno += ["-ffunction-sections", "-fdata-sections", f"-I{core}", f"-I{ARDUINO}/variants/standard"]
    cpp = ["avr-g++", *uno, "-std=gnu++11", "-fno-exceptions", "-fno-threadsafe-statics"]
    parts = ("main", "HardwareSerial", "HardwareSerial0", "Print", "abi")
    host = Path(__file__).with_name("simulated_uno.c")
    for command in (
        ["avr-gcc", *uno, "-c", core / "wiring.c", core / "wiring_digital.c", core / "hooks.c"],
        [
            *cpp,
            "-Wall",
            "-Wextra",
            "-Werror",
            "-include",
            "Arduino.h",
            "-x",
            "c++",
            "-c",
            SKETCH,
            "-o",
            "dome.o",
        ],
        [
            *cpp,
            *(core / f"{part}.cpp" for part in parts),
            "dome.o",
            "wiring.o",
            "wiring_digital.o",
            "hooks.o",
            "-Wl,--gc-sections",
            "-o",
            "dome.elf",
        ],
        ["gcc", "-O2", "-I/usr/include/simavr", host, "-o", "uno", "-lsimavr", "-lelf", "-lutil"],
    ):
        subprocess.run(command, cwd=folder, check=True)
    return folder


class Board:
    def __init__(self, output):
        self.port, self.changes = output.readline().strip(), [(0, 0)]
        self.reader = threading.Thread(target=self._read, args=[output])
        self.reader.start()

    def _read(self, output):
        for line in output:
            self.changes.append(tuple(map(int, line.split())))

    @staticmethod
    def leds_of(pins):
        rows, columns = ([n for n, pin in enumerate(some) if pins >> pin & 1] for some in (ROWS, COLUMNS))
        return {8 * row + column for row in rows for column in columns}

    @property
    def lit(self):
        return self.leds_of(self.changes[-1][1])

    def spell_ms(self, is_on):
        """How long the last spell lasted on the chip's own clock; None until it is over."""
        changes = list(self.changes)
        on = [place for place, (_, pins) in enumerate(changes) if is_on(pins)]
        if on and on[-1] + 1 < len(changes):
            return (changes[on[-1] + 1][0] - changes[on[-1]][0]) / 1000
        return None


@pytest.fixture
def board(built):
    command = [built / "uno", built / "dome.elf"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as chip:
        yield (running := Board(chip.stdout))
        chip.kill()
        running.reader.join()


@pytest.fixture
def dome(board, tmp_path):
    # On a loaded machine the simulated chip falls behind the clock.
    (profile := tmp_path / "patient.yaml").write_text("based_on: rtilab\ntimeout_s: 3\nboot_s: 20")
    (dome := serial_dome(board.port, str(profile))).open()
    yield dome
    dome.close()


def test_each_of_the_64_leds_lights_alone(board, dome):
    for address in range(64):
        dome.light(address, 30)
    with pytest.raises(DeviceError, match="ERR range"):
        dome.light(64, 30)
    eventually(lambda: board.spell_ms(lambda pins: board.leds_of(pins) == {63}))
    shown = [lit for _, pins in board.changes if (lit := board.leds_of(pins))]
    assert (shown, board.lit) == ([{address} for address in range(64)], set())


def test_the_shutter_pulse_ends_and_the_led_is_cut_off_without_the_host(board, dome):
    dome.fire_shutter()
    assert eventually(lambda: board.spell_ms(lambda pins: pins >> SHUTTER)) == pytest.approx(100, abs=1)
    # Longer than the watchdog's time, which would show if it were not fed.
    dome.light(9, 0.7)
    assert eventually(lambda: board.spell_ms(board.leds_of)) == pytest.approx(700, abs=1)


def test_the_sketch_and_the_simulated_controller_answer_alike(board):
    chance, framed, model = random.Random(0), load_protocol("rtilab").framed, RtilabController(64)
    commands = [b"ID", b"OFF", b"ON 5 30000", b"ON 63 29999", b"ON 064 9", b"ON 1 0", b"ON 1 30001", b"ON 1"]
    commands += [b"ON 4294967297 9", b"ON -1 9", b"ON  1 9", b"OFF 1", b"on 1 9", b"SHUTTER 0", b"SHUTTER 5"]
    lines = [*map(framed, commands), b"$\n", b"$*00\n", b"$" + b"9" * 99 + b"\n", b"$ON 1$OFF*4F\r\n"]
    for _ in range(60):
        line = bytearray(framed(chance.choice(commands[:4])))
        line[chance.randrange(1, len(line) - 1)] ^= 1 << chance.randrange(8)
        lines += [framed(b"ON 7 30000"), bytes(line)]
    link = SerialLink(board.port, 115200)
    eventually(
        lambda: link.send(framed(b"ID")) or b"OK ID" in link.read_until(lambda reply: b"64\n" in reply, 3)
    )
    for line in lines:
        link.send(line)
        expected = model.receive(line)
        assert link.read_until(lambda reply: reply.endswith(expected), 10).endswith(expected), line  # noqa: B023
        eventually(lambda: board.lit == model.leds.lit)
    link.close()
