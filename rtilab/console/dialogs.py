"""Small questions, and the list of keys."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import ClassVar, TypeVar

from rich.table import Table
from rich.text import Text
from textual.app import ComposeResult
from textual.await_complete import AwaitComplete
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Input, Label, OptionList, Static

from rtilab.core.text import printable

T = TypeVar("T")


class Overlay(ModalScreen[T]):
    def dismiss(self, result: T | None = None) -> AwaitComplete:
        # Keys that came in a burst can ask again, which would close the screen beneath.
        return super().dismiss(result) if self.is_active else AwaitComplete()


class Dialog(Overlay[T | None]):
    """Escape answers None."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss(None)", "Cancel")]
    DEFAULT_CLASSES = "dialog"


class Ask(Dialog[list[str]]):
    """Some lines of text. Enter accepts them all; Tab moves between them."""

    # With priority, Tab keeps its place among keys that arrive in a burst, as from a barcode reader.
    BINDINGS: ClassVar[list[BindingType]] = [Binding("tab", "app.focus_next", priority=True)]

    def __init__(self, title: str, fields: dict[str, str], swatches: Sequence[Text] = ()) -> None:
        super().__init__()
        self._title, self._fields, self._swatches = title, fields, swatches

    def compose(self) -> ComposeResult:
        with VerticalScroll(can_focus=False) as box:
            box.border_title, box.border_subtitle = self._title, "Enter accepts · Tab next · Esc cancels"
            for (label, value), swatch in zip_longest(self._fields.items(), self._swatches):
                yield Label(Text.assemble(swatch or "", label))
                yield Input(value, compact=True, max_length=2000)

    def on_input_submitted(self) -> None:
        self.dismiss([field.value.strip() for field in self.query(Input)])


class Pick(Dialog[int]):
    """One of a list, by index."""

    def __init__(self, title: str, choices: Sequence[str], highlighted: int = 0) -> None:
        super().__init__()
        self._title, self._list = (
            title,
            OptionList(*(Text(printable(choice)) for choice in choices), compact=True),
        )
        self._list.highlighted = highlighted

    def compose(self) -> ComposeResult:
        with Vertical() as box:
            box.border_title, box.border_subtitle = self._title, "Enter picks · Esc cancels"
            yield self._list

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.dismiss(event.option_index)


class Notice(Dialog[None]):
    """Some text to read or copy."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "dismiss(None)", "Close")]
    # An address can be copied only if it stands on one line, with no border beside it.
    DEFAULT_CSS = "Notice > Static { padding: 1 0; background: #1c222b; }"

    def __init__(self, text: Text) -> None:
        super().__init__()
        self._text = text

    def compose(self) -> ComposeResult:
        yield Static(self._text)


class Help(Dialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("question_mark,q", "dismiss(None)", "Close")]

    def __init__(self, keys: Sequence[tuple[str, str]]) -> None:
        super().__init__()
        self._keys = keys

    def compose(self) -> ComposeResult:
        table = Table.grid(padding=(0, 2))
        for key, meaning in self._keys:
            table.add_row(Text(key, "bold #ffe14d"), Text(meaning))
        with VerticalScroll() as box:
            box.border_title, box.border_subtitle = "Keys", "Esc closes"
            yield Static(table)
