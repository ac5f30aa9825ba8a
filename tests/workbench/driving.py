import json
from urllib.request import Request, urlopen

import numpy as np

from tests.builders import dome, write_stack

WIDTH, HEIGHT = 200, 120
RED, BLUE, PATCH = (20, 60), (100, 40), (95, 155)
"""Rows and columns."""
ACROSS_PATCH = ((140, 95), (170, 95))


def panel(folder):
    """Red above row 50 and blue below, with a teal patch. The left half faces left, and the right right."""
    y, x = np.mgrid[:HEIGHT, :WIDTH]
    normals = np.where((x < WIDTH / 2)[..., None], [-0.3, 0.15, 0.942], [0.3, 0.15, 0.942])
    albedo = np.where((y < 50)[..., None], [0.8, 0.2, 0.1], [0.1, 0.2, 0.6])
    albedo[80:110, 130:180] = 0.1, 0.3, 0.45
    rng = np.random.default_rng(0)
    frames = [albedo * (normals @ lamp)[..., None] + rng.normal(0, 0.003, albedo.shape) for lamp in dome(4)]
    return write_stack(folder, [(frame.clip(0, 1) * 65535).astype("u2") for frame in frames], dome(4))


def finished(editor):
    with editor.changed:
        assert editor.changed.wait_for(lambda: editor.result or editor.failure, 300)
        assert not editor.failure, editor.failure
        return editor.result


def ask(address, body=None, **headers):
    data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
    with urlopen(Request(address, data, headers), timeout=300) as response:
        return response.read()


def state_when(address, condition):
    state = {"version": -1}
    while not condition(state := json.loads(ask(f"{address}state?seen={state['version']}"))):
        assert not state["failure"], state["failure"]
    return state
