"""Fonts for users' names, which may be in any script."""

from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, fontManager, get_font
from matplotlib.text import Text


def add_fallback_fonts(figure: Figure) -> str:
    """Give the figure's texts the installed fonts that their letters need. Returns those that none has."""
    texts = figure.findobj(Text)
    missing = {letter for text in texts for letter in text.get_text() if not letter.isspace()}
    # Last Resort has a box for every letter.
    others = sorted({font.name for font in fontManager.ttflist if "Last Resort" not in font.name})
    families = []
    for family in ["DejaVu Sans", *others]:
        if not missing:
            break
        font = get_font(findfont(FontProperties(family=[family])))
        if found := {letter for letter in missing if font.get_char_index(ord(letter))}:
            families.append(family)
            missing -= found
    if families not in ([], ["DejaVu Sans"]):
        for text in texts:
            text.set_fontfamily(list(dict.fromkeys(["DejaVu Sans", *families])))
    return "".join(sorted(missing))
