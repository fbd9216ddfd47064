"""Write a page, and beside it its tables and figures as files."""

import io
from pathlib import Path

from matplotlib.figure import Figure

from jaxcoevo.report.page import Page
from jaxcoevo.runs.storage.replacing import write_page_files
from jaxcoevo.runs.storage.tables import table_text

_DOTS_PER_INCH = 150


def write_page(path: Path, page: Page) -> None:
    """Write the HTML to `path`, and each named section's CSV and PNG to a folder beside it."""
    files = {}
    for section in (section for section in page.sections if section.name):
        if section.data is not None:
            files[f"{section.name}.csv"] = table_text(section.data).encode()
        if section.figure is not None:
            files[f"{section.name}.png"] = as_png(section.figure)
    write_page_files(path, page.html(), path.with_name(f"{path.stem}_files"), files)


def as_png(figure: Figure) -> bytes:
    figure.savefig(picture := io.BytesIO(), format="png", dpi=_DOTS_PER_INCH)
    return picture.getvalue()
