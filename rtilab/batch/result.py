"""A finished batch, with its table and its page."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from rtilab.batch.records import THUMBNAIL, Findings, Record
from rtilab.core.analysis import flags_of
from rtilab.core.errors import some
from rtilab.core.files import write_csv
from rtilab.core.outputs import filling
from rtilab.core.text import as_flags, printable
from rtilab.core.version import VERSION
from rtilab.registry import load_analysis

KIND = "batch"
TABLE = "results.csv"
INDEX = "index.html"


@dataclass(frozen=True)
class BatchItem:
    name: str
    """Its path in the tree."""
    folder: str
    """Where its results are, within the batch's folder."""
    status: Literal["done", "skipped", "failed"]
    record: Record | None = None
    error: str | None = None

    @classmethod
    def of(cls, name: str, folder: str, record: Record, *, is_skipped: bool) -> "BatchItem":
        """An altered capture keeps its results, and fails."""
        if altered := record.findings.altered:
            return cls(
                name, folder, "failed", record, f"altered since it was captured: {some(altered, 4, '; ')}"
            )
        return cls(name, folder, "skipped" if is_skipped else "done", record)

    @property
    def values(self) -> dict[str, Any]:
        """The analysis's figures, and `NAME share` and `NAME mm2` for each class."""
        if not self.record:
            return {}
        classes = self.record.findings.classes
        shares = {f"{each.name} share": each.share for each in classes}
        areas = {f"{each.name} mm2": each.area_mm2 for each in classes if each.area_mm2 is not None}
        return {**self.record.findings.values, **shares, **areas}

    def row(self) -> dict[str, Any]:
        """The same whether the item was done just now or skipped."""
        findings = self.record.findings if self.record else Findings(values={})
        return {
            "item": printable(self.name),
            "object": printable(findings.name) or None,
            "accession": printable(findings.accession) or None,
            "status": "failed" if self.error else "ok",
            "error": self.error and printable(as_flags(self.error)),
            "folder": self.folder if self.record else None,
            "notes": as_flags("; ".join(findings.notes)) if self.record else None,
            **findings.values,
        }

    def rows(self) -> list[dict[str, Any]]:
        """One for each class, as those of two objects need have nothing in common but their numbers."""
        classes = self.record.findings.classes if self.record else ()
        cells = (each.model_dump(exclude={"colour"}) for each in classes)
        return [self.row() | {f"class_{key}": value for key, value in each.items()} for each in cells] or [
            self.row()
        ]


@dataclass(frozen=True)
class Batch:
    """What `run_batch` did: an entry in `items` for everything that it found under `tree`."""

    analysis: str
    tree: Path
    out: Path
    options: dict[str, Any]
    items: list[BatchItem]
    notes: list[str]

    @property
    def failed(self) -> list[BatchItem]:
        return [item for item in self.items if item.status == "failed"]

    @property
    def counts(self) -> dict[str, int]:
        statuses = [item.status for item in self.items]
        return {status: statuses.count(status) for status in ("done", "skipped", "failed")}

    def rows(self) -> list[dict[str, Any]]:
        return [row for item in self.items for row in item.rows()]

    def summary(self) -> dict[str, Any]:
        return {
            "format": 1,
            "rtilab": VERSION,
            "analysis": self.analysis,
            "tree": str(self.tree),
            "options": self.options,
            **self.counts,
            "notes": self.notes,
            "table": str(self.out / TABLE),
            "index": str(self.out / INDEX),
            "items": [
                item.row() | item.values | {"skipped": item.status == "skipped"} for item in self.items
            ],
        }

    def save(self) -> None:
        with filling(self.out, KIND) as scratch:
            write_csv(scratch / TABLE, self.rows())
            (scratch / INDEX).write_text(self._page(), encoding="utf-8", errors="replace")

    def _page(self) -> str:
        from rtilab.core.templates import page_templates

        environment = page_templates("rtilab.batch")
        environment.filters["first_part"] = lambda path: path.partition("/")[0]
        # The page may leave this machine, so files go by their names alone.
        analysis = load_analysis(self.analysis)
        files = [name for name, flag in flags_of(analysis.options) if flag.metavar == "FILE"]
        names = {name: Path(self.options[name]).name for name in files if name in self.options}
        return environment.get_template(INDEX).render(
            batch=self,
            analysis=analysis,
            options=self.options | names,
            has_classes=any(item.record and item.record.findings.classes for item in self.items),
            table=TABLE,
            thumbnail=THUMBNAIL,
            version=VERSION,
        )
