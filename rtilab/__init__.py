"""Reflectance Transformation Imaging: capture stacks and find which material is where.

The public names are listed in __init__.pyi. Each loads on first use, so importing rtilab stays quick.
"""

import lazy_loader

from rtilab.core.version import VERSION

__version__ = VERSION
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
