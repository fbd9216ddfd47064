"""Write a page, and beside it its tables and figures as files."""

from pathlib import Path

from jaxcoevo.errors import InputError
from jaxcoevo.paths import as_path
from jaxcoevo.report.figures import file_of
from jaxcoevo.report.page import Page
from jaxcoevo.runs.storage.replacing import check_replaceable, write_page_files
from jaxcoevo.runs.storage.tables import table_text


def write_page(path: Path, page: Page) -> None:
    """Write the HTML to `path`, and each named section's files to a folder beside it."""
    files = {}
    for section in (each for each in (page.picture, *page.sections) if each and each.name):
        if section.data is not None:
            files[f"{section.name}.csv"] = table_text(section.data).encode()
        names = section.name, f"{section.name}_2"
        for name, figure, drawing in zip(names, section.figures, section.drawings, strict=False):
            engine = figure.get_layout_engine()
            figure.set_layout_engine("none")  # it has been laid out, which is half of the work
            files |= {f"{name}.{kind}": file_of(figure, kind) for kind in ("png", "pdf")}
            files[f"{name}.svg"] = drawing
            figure.set_layout_engine(engine)
    write_page_files(path, page.html(), path.with_name(f"{path.stem}_files"), files)


def page_path(out: str | Path) -> Path:
    """Check where a page is to be written."""
    if (path := as_path(out)).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{path}: a report's name ends in .html")
    check_replaceable(path)
    return path
