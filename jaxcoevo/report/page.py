"""One self-contained HTML page: no scripts, and nothing fetched."""

import base64
import dataclasses
import functools
import importlib.resources
from collections.abc import Sequence
from typing import Self

import jinja2
import pandas as pd
from matplotlib.figure import Figure

from jaxcoevo.report import SIGNATURE
from jaxcoevo.report.figures import file_of

MOST_FINDINGS = 5


@dataclasses.dataclass(frozen=True)
class Section:
    """A heading, then paragraphs of plain text, figures and a table."""

    heading: str
    paragraphs: Sequence[str] = ()
    table: pd.DataFrame | None = None
    figure: Figure | None = None
    folded: bool = False  # closed until the reader opens it
    name: str | None = None  # of the files that hold its figures and its `data`
    data: pd.DataFrame | None = None  # the table as numbers
    animation: bytes | None = None  # a GIF
    beside: Figure | None = None  # a second figure

    @property
    def figures(self) -> list[Figure]:
        return [figure for figure in (self.figure, self.beside) if figure is not None]

    @functools.cached_property
    def drawings(self) -> list[bytes]:
        """Its figures, as SVG."""
        return [file_of(figure, "svg") for figure in self.figures]

    def fold(self) -> Self:
        return dataclasses.replace(self, folded=True)


@dataclasses.dataclass(frozen=True)
class Page:
    """It opens with what was asked and done, a picture of the task, and a few findings."""

    title: str
    asked: str
    done: str
    findings: Sequence[str]  # at most `MOST_FINDINGS`
    sections: Sequence[Section]
    picture: Section | None = None

    def html(self) -> str:
        """All text is escaped."""
        environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
        environment.filters["base64"] = lambda data: base64.b64encode(data).decode()
        source = importlib.resources.files(__package__).joinpath("page.html.jinja")
        template = environment.from_string(source.read_text("utf-8"))
        return template.render(**vars(self), signature=SIGNATURE.decode())
