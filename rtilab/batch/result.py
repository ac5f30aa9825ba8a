"""A finished batch, with its table and its page."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from rtilab.batch.records import THUMBNAIL, Record
from rtilab.core.analysis import flags_of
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

    @property
    def values(self) -> dict[str, Any]:
        """What was measured, by the names of the table's columns."""
        if not self.record:
            return {}
        classes = self.record.findings.classes
        shares = {f"{each.name} share": each.share for each in classes}
        areas = {f"{each.name} mm2": each.area_mm2 for each in classes if each.area_mm2 is not None}
        return {**self.record.findings.values, **shares, **areas}

    def row(self) -> dict[str, Any]:
        """The same whether the item was done just now or skipped."""
        return {
            "item": printable(self.name),
            "status": "ok" if self.record else "failed",
            "error": self.error and printable(as_flags(self.error)),
            "folder": self.folder if self.record else None,
            "notes": as_flags("; ".join(self.record.findings.notes)) if self.record else None,
            **self.values,
        }


@dataclass(frozen=True)
class Batch:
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
        return [item.row() for item in self.items]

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
            "items": [item.row() | {"skipped": item.status == "skipped"} for item in self.items],
        }

    def save(self) -> None:
        with filling(self.out, KIND) as scratch:
            write_csv(scratch / TABLE, self.rows())
            (scratch / INDEX).write_text(self._page(), encoding="utf-8", errors="replace")

    def _page(self) -> str:
        from jinja2 import Environment, PackageLoader, StrictUndefined

        environment = Environment(
            loader=PackageLoader("rtilab.batch", "page"),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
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
