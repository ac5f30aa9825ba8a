import shutil
import zipfile

import bagit
import pytest

from rtilab import RtilabError, archive_stack, capture, open_stack, verify
from rtilab.stack.subject import read_subject
from tests.batch.trees import tiny_stack
from tests.builders import RING8, small_rig


def unpacked(path):
    with zipfile.ZipFile(path) as archive:
        archive.extractall(path.parent)
    bag = bagit.Bag(str(path.with_suffix("")))
    bag.validate()
    return bag


@pytest.fixture
def captured(tmp_path):
    capture(RING8.model_copy(update={"segment": False}), small_rig(), tmp_path / "capture", name="Seal")
    return tmp_path / "capture"


def test_a_plain_stack_is_deposited_with_its_record_and_results(cli, tmp_path):
    stack, out = tiny_stack(tmp_path / "seal"), tmp_path / "dépôt 1.zip"
    (stack / "object.yaml").write_text("Accession: 1920.10\nrights: |\n  CC BY 4.0\n  Payload-Oxum: 1.1\n")
    (tmp_path / "100% é.csv").write_text("a\n")
    for _ in range(2):
        assert cli("archive", stack, "-o", out, "--results", tmp_path / "100% é.csv")[0] == 0
    bag, folder = unpacked(out), out.with_suffix("")
    assert (bag.info["External-Identifier"], bag.info["Rights"]) == ("1920.10", "CC BY 4.0 Payload-Oxum: 1.1")
    assert verify(out) == verify(folder) == len(open_stack(folder / "data/frames")) == 6
    assert read_subject(folder / "data/frames").accession == "1920.10"
    assert str(tmp_path) not in (folder / "data/stack.json").read_text()
    (folder / "data/results/100% é.csv").write_text("b\n")
    (folder / "data/frames/000.tif").rename(folder / "data/frames/x.tif")
    (folder / "bag-info.txt").write_text("")
    message = cli("verify", folder)[2]
    for words in ("é.csv has changed", "000.tif is missing", "x.tif is not in", "bag-info.txt has changed"):
        assert words in message
    out.write_bytes((data := out.read_bytes())[:3000] + b"x" + data[3001:])
    assert "is damaged" in cli("verify", out)[2]


def test_a_capture_stays_a_capture_in_its_deposit(captured, tmp_path):
    for _ in range(2):
        archive_stack(captured, captured / "results/bag.zip")
    bag = unpacked(shutil.move(captured / "results/bag.zip", tmp_path / "bag.zip"))
    assert verify(tmp_path / "bag/data") == 8 and bag.info["External-Description"] == "Seal"
    assert not list((tmp_path / "bag").rglob("*.zip"))


def test_an_edited_record_fails_verification_and_is_not_deposited(captured, tmp_path):
    manifest = captured / "capture.yaml"
    manifest.write_text(manifest.read_text().replace("Seal", "Coin"))
    for action in (verify, lambda folder: archive_stack(folder, tmp_path / "bag.zip")):
        with pytest.raises(RtilabError, match=r"capture\.yaml has changed"):
            action(captured)


def test_a_zip_of_the_users_is_not_replaced(tmp_path):
    zipfile.ZipFile(tmp_path / "mine.zip", "w").close()
    with pytest.raises(RtilabError, match="no deposit that rtilab wrote"):
        archive_stack(tiny_stack(tmp_path / "seal"), tmp_path / "mine.zip")
