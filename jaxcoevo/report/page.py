"""One self-contained HTML page: no scripts, and nothing fetched."""

import base64
import dataclasses
import importlib.resources
import io
from collections.abc import Sequence

import jinja2
import pandas as pd
from matplotlib.figure import Figure

from jaxcoevo.report import SIGNATURE


@dataclasses.dataclass(frozen=True)
class Section:
    """A heading, then paragraphs of plain text, a table and a figure."""

    heading: str
    paragraphs: Sequence[str] = ()
    table: pd.DataFrame | None = None
    figure: Figure | None = None
    folded: bool = False  # closed until the reader opens it
    name: str | None = None  # of the files that hold its figure and its `data`
    data: pd.DataFrame | None = None  # the table as numbers
    animation: bytes | None = None  # a GIF


@dataclasses.dataclass(frozen=True)
class Page:
    """A title, the findings in sentences, and sections."""

    title: str
    summary: Sequence[str]
    sections: Sequence[Section]

    def html(self) -> str:
        """All text is escaped."""
        environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
        environment.filters["data_url"] = _data_url
        environment.filters["base64"] = lambda data: base64.b64encode(data).decode()
        source = importlib.resources.files(__package__).joinpath("page.html.jinja")
        template = environment.from_string(source.read_text("utf-8"))
        return template.render(**vars(self), signature=SIGNATURE.decode())


def _data_url(figure: Figure) -> str:
    picture = io.BytesIO()
    figure.savefig(picture, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(picture.getvalue()).decode()
