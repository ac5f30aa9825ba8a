import time


async def until(pilot, condition, timeout=180):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline, "the console never got there"
        await pilot.pause(0.05)
    await pilot.pause()
