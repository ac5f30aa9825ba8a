from rtilab import load_rig
from rtilab.acquire.rig import DeviceEntry


def replay(stack, **faults):
    rig = load_rig(f"replay:{stack}")
    return rig.model_copy(update={"camera": DeviceEntry(**rig.camera.model_dump() | {"faults": faults})})
