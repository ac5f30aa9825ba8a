"""One seeded capture under random faults, resumed until it is whole, with every promise checked.

The capture runs in a child process. The dome stays in this one, so that it outlives a kill.
"""

import hashlib
import itertools
import multiprocessing
import os
import random
import signal
import threading
import time
from collections import Counter
from contextlib import closing, nullcontext, suppress
from functools import cache

import numpy as np

from rtilab import Plan, Rig, RtilabError, capture, verify
from rtilab.acquire import runner
from rtilab.core.errors import explain
from rtilab.stack.capture_folder import CaptureFolder
from rtilab.stack.encoding import to_display
from rtilab.stack.images import read_image
from rtilab_simulators import shutter
from rtilab_simulators.domes import CONTROLLERS
from rtilab_simulators.port import LineFaults, SimulatedPort
from rtilab_simulators.scenes import build_scene
from rtilab_simulators.scenes.render import Renderer

SIZE, MAX_ON_S = (72, 64), 0.6
LIGHTS = {"rings": [{"count": 5, "elevation": 30}, {"count": 3, "elevation": 60, "first_azimuth": 20}]}
UV = {"list": [{"azimuth": 0, "elevation": 80, "band": "uv"}]}
SHUTTER_S, UV_SHUTTER_S = 0.01, 0.1
# These answer the host, so a spoiled byte can be noticed. The others get a clean line.
ANSWERING = ("rtilab", "nab", "illuminate", "wled", "firmata")
FAULTY_SITTINGS = 3
# For a controller with no timer the host does the timing, and a busy machine is late.
SLACK_S = float(os.environ.get("RTILAB_SOAK_SLACK_S", 2))
CAMERA_FAULTS = ("busy", "hang", "crash", "truncated", "repeat", "surplus", "unlit")


@cache
def processes():
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["tests.acquire.soak_warm_up"])
    return context


def rig_for(port, protocol, camera):
    profile = {"dome": {"driver": "serial", "port": port, "protocol": protocol}, "lights": LIGHTS | UV}
    camera = {"driver": "simulated", "width": SIZE[0], "height": SIZE[1], "exposure_s": SHUTTER_S, **camera}
    return Rig.model_validate(profile | {"camera": camera, "max_on_s": MAX_ON_S})


def shoot(plan, rig, folder, pipe):
    """The child. Its camera asks the parent what the dome really did."""

    asking, numbers = threading.Lock(), itertools.count()

    def ask(*question):
        """A signal can leave an earlier answer unread."""
        with asking:
            pipe.send((*question, number := next(numbers)))
            while (answer := pipe.recv())[0] != number:
                pass
        return answer[1]

    def light_during(bench, start, end):
        shares = ask("light", start, end)
        return [(led, shares[led.address]) for led in bench.rig.leds if led.address in shares]

    def await_dome(bench):
        ask("catch up")

    shutter.light_during, shutter.await_dome, runner.RETRY_WAIT_S = light_during, await_dome, 0.05
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
    try:
        try:
            pipe.send(("ready",))
            ending = capture(plan, rig, folder, resume=True).outcome
        except RtilabError as error:
            ending = f"failed: {error}"
        except Exception as error:
            ending = f"unexpected {explain(error)}"
        pipe.send(("ending", ending))
    except KeyboardInterrupt:
        pass


class Sitting:
    """One program at work on the folder."""

    def __init__(self, plan, rig, folder, port):
        self.port, self.ending, self.ready_at = port, "cut off", None
        self.pipe, theirs = processes().Pipe()
        self.process = processes().Process(target=shoot, args=(plan, rig, folder, theirs))
        self.process.start()
        theirs.close()

    def serve(self):
        """Answer the child; False once it has gone."""
        with suppress(EOFError, OSError):
            match self.pipe.recv() if self.pipe.poll(0.02) else None:
                case ("light", start, end, number):
                    self.pipe.send((number, self.port.device.leds.shares(start, end)))
                case ("catch up", number):
                    self.pipe.send((number, self.port.catch_up()))
                case ("ready",):
                    self.ready_at = time.monotonic()
                case ("ending", ending):
                    self.ending = ending
            return True
        self.process.join()
        return False


def random_faults(chance, protocol):
    """For the camera, for the line, and a signal."""
    camera = {name: chance.choice([0.03, 0.1, 0.2]) for name in CAMERA_FAULTS if chance.random() < 0.2}
    camera |= {"seed": chance.randrange(10**6), "hang_s": MAX_ON_S + 0.1, "stale": chance.random() < 0.15}
    if chance.random() < 0.15:
        camera["disk_full_after"] = chance.randrange(60)
    line = {"seed": chance.randrange(10**6)}
    if protocol in ANSWERING and chance.random() < 0.25:
        line[chance.choice(["lost_bytes", "garbled_bytes"])] = 0.003
    if chance.random() < 0.15:
        line |= {"unplug_after": chance.randrange(3, 25), "replug_after_s": 0.1}
    return (
        camera,
        line,
        chance.choice([None, None, None, signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL]),
    )


def journalled(folder):
    """The checksum of every frame that the journal has ever held."""
    with suppress(RtilabError):
        return {
            entry["sha256"]
            for entry in CaptureFolder(folder).entries
            if entry["event"] in ("frame", "bracket")
        }
    assert not (folder / "capture.yaml").exists(), "the folder cannot be read"
    return set()


def check_nothing_lost(folder, promised):
    present = {hashlib.sha256(path.read_bytes()).hexdigest() for path in folder.glob("[fe]*/*.jpg")}
    assert promised <= present, "a journalled frame is lost or altered"


def check_pairing(path, room_light, plan):
    """Each file must be nearer to a fresh rendering of its own light and exposure than to any other."""
    folder, renderer = CaptureFolder(path), Renderer(build_scene("coin", *SIZE, 0))
    shots, room = folder.manifest.shots, room_light * renderer.render(shutter.WINDOW.direction)
    lights = [*(renderer.render(np.array(shot.direction), shot.band) for shot in shots), 0]
    for index, frame in folder.frames.items():
        brackets, base = folder.brackets.get(index, ()), (shots[index].exposure_s or SHUTTER_S) / SHUTTER_S
        for record, ratio in [(frame, 1), *((each, each.ratio) for each in brackets)]:
            truths = np.array([to_display((light + room) * base * ratio) for light in lights], float)
            errors = abs(truths - read_image(path / record.file)).mean(axis=(1, 2, 3))
            # A UV frame may rightly be black, so a dead UV LED cannot be told.
            allowed = [index, len(shots)] if shots[index].band == "uv" else [index]
            assert errors.argmin() in allowed and errors.min() < 6, f"{record.file} does not show its light"
        if plan.bracket and shots[index].band == "white":
            is_done = brackets or (plan.bracket == "auto" and frame.checks["clipped"] < 0.001)
            assert is_done, f"{frame.file} lacks its bracket"


def check_on_times(port):
    # A controller that boots with every LED lit does so whatever the host does.
    together = Counter(burn.start for burn in port.device.leds.burns)
    for burn in port.device.leds.burns:
        limit = burn.start + MAX_ON_S
        is_excused = any(start < limit + SLACK_S and end > burn.start for start, end in port.outages)
        if together[burn.start] == 1 and not is_excused:
            assert burn.end <= limit + SLACK_S, f"LED {burn.address} burned for {burn.end - burn.start:.2f} s"


def sit(plan, rig, folder, port, chance, stop, rival_port):
    """One sitting, perhaps with a second program on the folder. Returns the endings and any signal."""
    leds, first_burn = port.device.leds, len(port.device.leds.burns)
    sittings = [Sitting(plan, rig, folder, port)]
    if rival_port:
        rival = rig_for(rival_port.name, "rtilab", rig.camera.settings)
        sittings.append(Sitting(plan, rival, folder, rival_port))
    # Counted in LEDs as well as time, so that the moments spread over the run however slow the machine is.
    burns, delay = chance.randrange(12), chance.random() * 0.04
    alive, sent, due, give_up = list(sittings), [], None, time.monotonic() + 300
    while alive := [each for each in alive if each.serve()]:
        now = time.monotonic()
        if stop and sittings[0] in alive and sittings[0].ready_at and len(leds.burns) - first_burn >= burns:
            due = due or now + delay
            if now >= due:
                with suppress(ProcessLookupError):
                    os.kill(sittings[0].process.pid, stop)
                stop, sent = None, [stop.name]
        if now > give_up:
            for each in alive:
                each.process.kill()
            raise AssertionError("the program hung")
    return [each.ending for each in sittings] + sent


def soak(seed, folder, protocols=("rtilab",)):
    """Raises AssertionError if a promise is broken. Returns a count of what happened."""
    chance, seen, promised = random.Random(seed), Counter(), set()
    protocol, room_light = chance.choice(protocols), chance.choice([0, 0, 0.1])
    plan = Plan(
        dome=True,
        segment=False,
        ambient=chance.random() < 0.2,
        order=chance.choice(["spread", "listed"]),
        bracket=chance.choice([(), (), (), "auto", [-2]]),
        **chance.choice([{}, {}, {"bands": "uv", "shutter": {"uv": UV_SHUTTER_S}}]),
    )
    seen.update(name for name in ("bracket", "bands") if getattr(plan, name))
    for number in range(FAULTY_SITTINGS + 3):
        camera, line, stop = random_faults(chance, protocol) if number < FAULTY_SITTINGS else ({}, {}, None)
        has_rival, has_dead_led = (number == 0 and chance.random() < 0.1 for _ in range(2))
        with (
            closing(SimulatedPort(CONTROLLERS[protocol](9), faults=LineFaults(**line))) as port,
            closing(SimulatedPort(CONTROLLERS["rtilab"](9))) if has_rival else nullcontext() as spare,
        ):
            leds, port.device.uv_address = port.device.leds, 8
            leds.dead = {chance.randrange(8)} if has_dead_led else set()
            rig = rig_for(port.name, protocol, {"faults": camera, "room_light": room_light, "seed": 0})
            endings = sit(plan, rig, folder, port, chance, stop, spare)
            waited = time.monotonic() + MAX_ON_S + SLACK_S
            while leds.lit and time.monotonic() < waited:
                time.sleep(0.02)
            check_on_times(port)
        assert not any(ending.startswith("unexpected") for ending in endings), endings
        seen.update(["sittings", *(ending.split(":")[0] for ending in endings)])
        seen.update(
            name for name, value in (camera | line).items() if value and not name.endswith(("seed", "_s"))
        )
        seen.update(["two programs"] * has_rival + ["dead LED"] * has_dead_led)
        check_nothing_lost(folder, promised := promised | journalled(folder))
        with suppress(RtilabError):
            verify(folder)
            break
    else:
        raise AssertionError(f"the capture never became whole: {endings}")
    check_pairing(folder, room_light, plan)
    return seen
