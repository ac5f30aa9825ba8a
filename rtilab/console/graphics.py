"""This terminal's best way to show an image. Importing asks the terminal, so it must precede the app."""

import logging
import sys

if sys.platform != "win32" and sys.stdout.isatty():
    import termios

    # It logs a traceback if the terminal does not answer, and then rightly draws with coloured cells.
    logging.getLogger("textual_image").addHandler(logging.NullHandler())
    # textual-image divides by the terminal's size, which some report as 0 × 0.
    if 0 in termios.tcgetwinsize(sys.stdout):
        termios.tcsetwinsize(sys.stdout, (24, 80))

import textual_image.widget as images
from textual_image._terminal import get_cell_size
from textual_image.renderable import Image as Detected
from textual_image.renderable import SixelImage, TGPImage

HAS_GRAPHICS = Detected in (SixelImage, TGPImage)
TerminalImage = images.Image if HAS_GRAPHICS else images.HalfcellImage
CELL_PIXELS: tuple[int, int] = get_cell_size() if HAS_GRAPHICS else (1, 2)
