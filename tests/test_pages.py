"""What any page promises: a bounded size, and words that stay text."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from jaxcoevo.cli import main
from jaxcoevo.runs.storage.tables import parse_table, table_text


@pytest.mark.parametrize(
    "word", ["=1+1", "'=1", "-x", "+a", "@a", "\t=1", "a=1", "'a", "-1", "-1e-05"]
)
def test_a_table_gives_back_its_words_and_shows_no_formula(word):
    table = pd.DataFrame({"seed": [0], word: [word]})
    text = table_text(table)
    assert parse_table(text.encode(), dtype={word: str, f"'{word}": str}).equals(table)
    assert (f",{word}\n" in text) == (word in ("a=1", "'a", "-1", "-1e-05"))


@pytest.mark.parametrize("name", ["battle", pytest.param("forage", marks=pytest.mark.slow)])
def test_a_studys_page_is_small_at_20_000_generations_and_leads_with_few_findings(name, tmp_path):
    archive = Path(__file__).parent / f"stored/format_2_archives/{name}.tar.xz"
    shutil.unpack_archive(archive, tmp_path, filter="data")
    rng = np.random.default_rng(0)
    for path in tmp_path.glob("*/*/metrics.csv"):
        table = pd.read_csv(path)
        long = pd.MultiIndex.from_product(
            [range(20_000), table.seed.unique()], names=["generation", "seed"]
        )
        rows = table.drop(columns=long.names).sample(len(long), replace=True, random_state=rng)
        rows.set_index(long).to_csv(path)
    assert main(["report", str(tmp_path / name)]) == 0
    page = (tmp_path / name / "report.html").read_text()
    assert len(page) < 2.5e6 and 1 <= page.count("<li>") <= 5
    assert (tmp_path / name / "report_files/comparison.pdf").read_bytes().startswith(b"%PDF")
