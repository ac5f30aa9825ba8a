"""HTML templates, in which users' text stays text."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from rtilab.core.text import as_flags


def page_templates(package: str) -> Environment:
    """Those in the package's folder `page`."""
    environment = Environment(
        loader=PackageLoader(package, "page"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["as_flags"] = as_flags
    return environment
