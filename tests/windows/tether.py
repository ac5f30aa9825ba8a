"""`tether.py SHOTS ARGUMENT...` runs rtilab beside a dome on a socket and a tethering program."""

import sys
import threading
import time
import uuid
from pathlib import Path

from rtilab.cli.app import run
from rtilab.stack.lights import direction
from rtilab_simulators.domes import CONTROLLERS
from rtilab_simulators.port import SimulatedPort
from rtilab_simulators.scenes import build_scene
from rtilab_simulators.scenes.render import Renderer
from rtilab_simulators.sensor import Sensor

RIG = """
dome: {{driver: serial, port: '{}', protocol: nab}}
camera: {{driver: hot-folder, folder: tether, exposure_s: 0.01, files_per_shot: 1, timeout_s: 5}}
lights: {{rings: [{{count: 8, elevation: 45}}]}}
"""


def save(lit):
    light = sum(
        (renderer.render(direction(45 * address, 45)) for address in lit),
        0 * renderer.render(direction(0, 90)),
    )
    data = sensor.record(light).data
    with Path("tether", f"{uuid.uuid4().hex}.JPG").open("wb", buffering=0) as file:
        file.write(data[:999])
        time.sleep(0.2)
        file.write(data[999:])


def fire():
    if next(shots_left, None) is not None:
        threading.Thread(target=save, args=[dome.leds.lit]).start()


if __name__ == "__main__":
    shots_left, dome = iter(range(int(sys.argv[1]))), CONTROLLERS["nab"](8)
    renderer, sensor = (
        Renderer(build_scene("rust", 240, 192)),
        Sensor(240, 192, "jpeg", 0.004, int(sys.argv[1])),
    )
    dome.on_shutter = fire
    Path("tether").mkdir(exist_ok=True)
    Path("rig.yaml").write_text(RIG.format(SimulatedPort(dome).name))
    sys.exit(run(sys.argv[2:]))
