"""What may differ between the plan that a capture was begun with and the one that resumes it."""

from pathlib import Path
from typing import Any

from rtilab.acquire.bench import Bench
from rtilab.acquire.plan import Plan
from rtilab.acquire.suitability import check_analysis
from rtilab.core.documents import validated
from rtilab.core.errors import RtilabError
from rtilab.core.progress import announce
from rtilab.segment.options import ANALYSIS, store_options
from rtilab.stack.capture_folder import CaptureFolder
from rtilab.stack.capture_writer import CaptureWriter
from rtilab.stack.manifest import Manifest, Subject


def begun_plan(folder: CaptureFolder, subject: Subject | None = None) -> Plan:
    begun = folder.manifest
    plan = validated(Plan, begun.plan, folder.path)
    subject = (subject or Subject()).model_copy(update={"name": ""})
    return plan.model_copy(update={"object": subject.over(begun.object)})


def check_unchanged(folder: CaptureFolder, wanted: Manifest) -> None:
    """Refuse to add frames that would not belong with those in the folder."""
    begun, place = folder.manifest, f"{folder.path} was begun with"
    for key in ("ambient", "bracket", "shutter"):
        if (was := begun.plan.get(key)) != wanted.plan.get(key):
            raise RtilabError(f"{place} '{key}: {str(was).lower()}'" if was else f"{place} no '{key}'")
    if begun.shots != wanted.shots:
        raise RtilabError(
            f"{place} plan {begun.plan.get('name', 'plan')} on rig {begun.rig.get('name')}, "
            "whose lights differ from these"
        )
    if wanted.object.name not in ("", begun.object.name) and begun.object.name:
        raise RtilabError(f"{place} the object '{begun.object.name}', not '{wanted.object.name}'")
    if not folder.is_complete and (changes := begun.changes(wanted.camera)):
        raise RtilabError(
            f"{place} other camera settings: {changes}. Set them back, or choose another folder"
        )


def edits(folder: CaptureFolder, plan: Plan) -> dict[str, Any]:
    """The entries of capture.yaml that the plan would change. A field left empty changes nothing."""

    def choices(plan: Plan) -> dict[str, Any]:
        # A file's folder depends on where the command was typed.
        given = plan.analysis.model_dump(mode="json")
        return given | {key: Path(given[key] or "").name for key in ("model", "mask", "teach")}

    begun, changes = folder.manifest, dict[str, Any]()
    if (subject := plan.object.over(begun.object)) != begun.object:
        changes["object"] = subject
    if choices(plan) != choices(begun_plan(folder)):
        changes["plan"] = begun.plan | {
            "analysis": plan.analysis.model_dump(mode="json", exclude_defaults=True)
        }
    return changes


def take_edits(folder: CaptureWriter, plan: Plan, bench: Bench) -> None:
    """Choices made in the console stay, unless the plan's own have been edited."""
    changes = edits(folder, plan)
    if "plan" in changes:
        check_analysis(plan, bench)
    if "plan" in changes or not (folder.path / ANALYSIS).exists():
        store_options(folder.path, plan.analysis)
    if changes:
        folder.amend(**changes)
        what = {"object": "the object's record", "plan": "the analysis options"}
        announce(f"updated {' and '.join(what[key] for key in changes)} in {folder.path}")
