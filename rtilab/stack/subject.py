"""What is recorded of the object in a stack."""

from pathlib import Path

from rtilab.core.documents import FormatOne, read_document
from rtilab.core.outputs import MANIFEST
from rtilab.stack.manifest import Manifest, Subject
from rtilab.stack.stack import Stack

OBJECT_FILE = "object.yaml"
FIELD_NAMES = {
    "accession": "Accession number",
    "institution": "Institution",
    "operator": "Operator",
    "rights": "Rights",
    "stage": "Treatment stage",
}


class _ObjectFile(Subject):
    format: FormatOne = 1


def folder_of(stack: Path) -> Path:
    """The stack may be given by its light list."""
    return stack.parent if stack.is_file() else stack


def read_subject(stack: Path) -> Subject:
    """From a capture's record, else from object.yaml beside the light list. Fields not given are empty."""
    if (stack / MANIFEST).is_file():
        return read_document(Manifest, stack / MANIFEST).object
    if (path := folder_of(stack) / OBJECT_FILE).is_file():
        return Subject(**read_document(_ObjectFile, path).model_dump(exclude={"format"}))
    return Subject()


def subject_of(stack: Stack) -> Subject:
    """Named after its folder, if nothing else names it."""
    if stack.arrays:
        return Subject(name=stack.path.name)
    return read_subject(stack.path).over(Subject(name=folder_of(stack.path).resolve().name))


def particulars(subject: Subject) -> dict[str, str]:
    """Those of `FIELD_NAMES` that are given, as people read them."""
    return {label: value for key, label in FIELD_NAMES.items() if (value := getattr(subject, key))}
