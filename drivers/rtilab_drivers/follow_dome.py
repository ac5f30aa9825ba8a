"""A dome that steps through its lights and fires the camera on its own."""

from rtilab.acquire.devices import Dome


class FollowDome(Dome):
    """Nothing is connected, so there is nothing to switch: the camera's files are collected in order."""

    runs_itself = True

    def open(self) -> None:
        pass

    def close(self) -> None:
        pass

    def describe(self) -> str:
        return "a dome that runs itself"

    def light(self, address: int, limit_s: float) -> None:
        pass

    def all_off(self) -> None:
        pass
