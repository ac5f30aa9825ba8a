"""Simulated light controllers, each written from its own device's documented behaviour."""

from collections.abc import Callable

from rtilab_simulators.domes.adalight import AdalightController
from rtilab_simulators.domes.controller import Controller
from rtilab_simulators.domes.enttec import EnttecController
from rtilab_simulators.domes.firmata import FirmataController
from rtilab_simulators.domes.illuminate import IlluminateController
from rtilab_simulators.domes.nab import NabController
from rtilab_simulators.domes.rtilab_firmware import RtilabController
from rtilab_simulators.domes.southampton import OxfordController, SouthamptonController
from rtilab_simulators.domes.wled import WledController

CONTROLLERS: dict[str, Callable[[int], Controller]] = {
    "adalight": AdalightController,
    "enttec": EnttecController,
    "firmata": FirmataController,
    "illuminate": IlluminateController,
    "nab": NabController,
    "oxford": OxfordController,
    "rtilab": RtilabController,
    "southampton": SouthamptonController,
    "wled": WledController,
}
"""By the name of the bundled protocol; each is built from its number of LEDs."""
