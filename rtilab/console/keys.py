"""The keys that capturing and reviewing share. A narrow footer has room for the first few only."""

from textual.binding import Binding, BindingType

from rtilab.console.picture import ARROWS
from rtilab.segment.options import METHODS

LOOKING = ("help", "quit", "zoom", "pan", "fit", "turn", "view")
"""Actions that need no classes."""

SHARED_KEYS: list[BindingType] = [
    Binding("question_mark", "help", "Keys", tooltip="This list"),
    Binding("q,ctrl+c", "quit", "Quit", tooltip="Leave; the dome goes dark and saved frames stay"),
    Binding("z", "zoom(2)", "Zoom", tooltip="Zoom in; so does the wheel. Arrows or a drag pan"),
    Binding("b", "tool('brush')", "Brush", tooltip="Paint the picked class; the map follows"),
    Binding("u,ctrl+z", "undo", "Undo", tooltip="Undo the last change to the analysis"),
    Binding("e", "name_classes", "Names", tooltip="Name the classes; those given one name are merged"),
    Binding("v", "view", "View", tooltip="Show one picture large, the other, or both"),
    Binding("W", "workbench", "Browser", tooltip="Show this object at full resolution in a browser"),
    Binding("r", "tool('region')", "Region", tooltip="Draw the region: drag, or arrows and Enter"),
    Binding("x", "tool('exclude')", "Exclude", tooltip="Draw an area to leave out"),
    Binding("plus,equals_sign", "classes(1)", "More", tooltip="One class more"),
    Binding("minus", "classes(-1)", "Fewer", tooltip="One class fewer"),
    Binding("g", "bare", "Bare", tooltip="Show the bare picture, or the classes again"),
    Binding("f", "by_gloss", "By gloss", tooltip="Sort by gloss alone, or by material again"),
    Binding("k", "save_model", "Save model", tooltip="Save the classes as a model, and use it from now on"),
    Binding("o", "load_model", "Load model", tooltip="Label with a saved model; 0 finds classes afresh"),
    *(
        Binding(key, action, show=False, tooltip=meaning)
        for key, action, meaning in [
            ("Z", "zoom(0.5)", "Zoom out"),
            ("h", "fit", "Fit the object, or the whole frame"),
            ("comma", "turn(-1)", "The frame before"),
            ("full_stop", "turn(1)", "The next frame"),
            ("y", "style", "Outlines, or tints again"),
            *((str(label), f"pick({label})", "") for label in range(2, 10)),
            ("1", "pick(1)", "1 to 9 pick a class; so does a click on its row"),
            ("semicolon", "pick_next", "Pick the next class"),
            ("B", "new_class", "Paint a new class"),
            ("d", "tool('eraser')", "Erase paint"),
            ("left_square_bracket", "brush_size(0.5)", "A narrower brush"),
            ("right_square_bracket", "brush_size(2)", "A wider brush"),
            ("slash", "split", "Split the picked class in two"),
            ("j", "merge", "Join the picked class to another"),
            ("delete,backspace", "aside", "Set the picked class aside, or bring it back"),
            ("U,ctrl+y", "redo", "Redo"),
            ("0", "classes(0)", "Let the method find the classes afresh, without strokes or model"),
            ("c", "clear", "Forget the region and the excluded areas"),
            ("m", "method", "Next method: " + ", ".join(METHODS)),
            ("i", "tool('probe')", "Show a pixel's signal; a click does it too"),
            ("w", "spots", "List the spots that fit no class, and show one"),
            ("l", "relight", "Move the light over the finished stack"),
            *((key, f"pan({x}, {y})", "") for key, (x, y) in ARROWS.items()),
        ]
    ),
]
