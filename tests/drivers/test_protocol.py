import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rtilab import RtilabError
from rtilab.core.documents import validated
from rtilab_drivers.frames import adalight, enttec
from rtilab_drivers.protocol import Step, load_protocol
from rtilab_simulators.domes import CONTROLLERS
from rtilab_simulators.domes.controller import Controller
from tests.drivers.plugged import COUNT, plugged

LEAST = "baud: 9600\nall_off: [{send: X}]\n"


class LineController(Controller):
    def receive(self, data):
        if data != b"WHO\n":
            self.leds.show({int(data[1:3]) - 1} if re.fullmatch(rb"M\d\d\n", data) else set())
        return {b"WHO\n": b"MyDome 2\r\n", b"X\n": b"dark\r\n"}.get(data, b"lit %s\r\n" % data[1:3])


def test_the_manuals_new_controller_needs_only_yaml(tmp_path):
    manual = (Path(__file__).parents[2] / "docs/controllers.md").read_text(encoding="utf-8")
    (profile := tmp_path / "my dome.yaml").write_text(re.search(r"(?s)# mydome.yaml\n(.*?)```", manual)[1])
    with plugged(str(profile), LineController(COUNT)) as (dome, _, leds):
        dome.light(4, 5)
        assert leds.lit == {4}
    assert not leds.lit


def test_frames_match_their_specifications():
    assert adalight(b"\0\xff").hex(" ") == "41 64 61 00 01 54 00 00 00 ff ff ff"
    assert adalight(bytes(300))[:6].hex(" ") == "41 64 61 01 2b 7f"
    assert enttec(b"\0\xff") == bytes.fromhex("7e 06 19 00 00 00 ff") + bytes(22) + b"\xe7"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("light_on: [{send: 'L{adress}'}]", "did you mean 'address'"),
        ("light_on: [{send: 'L€'}]", "not one byte"),
        ("light_on: [{send_hex: 'F5 1'}]", "pairs of hex digits"),
        ("light_on: [{send: a, send_hex: '01'}]", "not both"),
        ("light_on: [{send: a, match: '(('}]", "not a regular expression"),
        ("light_on: [{send_hex: '{frame}'}]", "needs the key 'frame'"),
        ("light_on: [{send: '{b}'}]\ntable: '01 02'", "needs the key 'table'"),
        ("light_on: [{send: a}]\ntable: xyz", "bytes of hex"),
        ("light_on: [{send: a}]\ninit: [{send: '{address}'}]", "each_light"),
        ("based_on: nabb", "did you mean 'nab'"),
        ("", "light_on: is missing"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, message):
    (profile := tmp_path / "mine.yaml").write_text(LEAST + text, encoding="utf-8")
    with pytest.raises(RtilabError, match=message):
        load_protocol(str(profile))


pieces = st.sampled_from(["{address}", "{address:03}", "{", "}", "0A", "f", " ", "(", "\\", "é", "€", "{x}"])


@given(
    st.dictionaries(
        st.sampled_from(["send", "send_hex", "expect_hex", "match"]),
        st.lists(pieces, max_size=4).map("".join),
        max_size=2,
    )
)
def test_a_step_is_refused_or_can_be_filled(keys):
    try:
        step = validated(Step, keys)
    except RtilabError:
        return
    assert isinstance(step.command({"address": 7}), bytes)
    assert re.compile(step.wanted({"address": 7}))


def test_an_enttec_box_stops_its_output_when_asked_for_its_serial_number():
    box, frame = CONTROLLERS["enttec"](4), enttec(b"\0\xff")
    box.receive(frame + bytes.fromhex("7E 0A 00 00 E7"))
    assert not box.leds.lit
    box.receive(frame + bytes.fromhex("7E 03 02 00 00 00 E7"))
    assert box.leds.lit == {1}
