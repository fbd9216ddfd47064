"""One self-contained HTML page: no scripts, and nothing fetched."""

import base64
import dataclasses
import importlib.resources
import io
from collections.abc import Sequence

import jinja2
import pandas as pd
from matplotlib.figure import Figure


@dataclasses.dataclass(frozen=True)
class Section:
    """A heading, then paragraphs of plain text, a table and a figure."""

    heading: str
    paragraphs: Sequence[str] = ()
    table: pd.DataFrame | None = None
    figure: Figure | None = None
    folded: bool = False  # closed until the reader opens it


def render_page(title: str, summary: Sequence[str], sections: Sequence[Section]) -> str:
    """Return the page's HTML. All text is escaped."""
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    environment.filters["data_url"] = _data_url
    source = importlib.resources.files(__package__).joinpath("page.html.jinja").read_text("utf-8")
    return environment.from_string(source).render(title=title, summary=summary, sections=sections)


def _data_url(figure: Figure) -> str:
    picture = io.BytesIO()
    figure.savefig(picture, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(picture.getvalue()).decode()
