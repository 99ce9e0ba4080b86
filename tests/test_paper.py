"""The PDF, as it is set from the committed results and from altered copies of them."""

import json
import re
import shutil
import string

import pandas as pd
import pytest
from pypdf import PdfReader

from tests.project import ROOT, copy_project, files_in, make, run
from tsh.make.pdf import finished_run, pdf_path, set_pdf
from tsh.printing import latex_table

COMMITTED = ROOT / "figures/laptop"


def pages_of(path):
    return [" ".join(page.extract_text().split()) for page in PdfReader(path).pages]


def text_of(finished):
    set_pdf(finished)
    return " ".join(pages_of(pdf_path(finished))).replace("\xad ", "")


@pytest.fixture
def clone(tmp_path):
    shutil.copytree(COMMITTED, copy_project(tmp_path) / "figures/laptop")
    return finished_run(tmp_path, "laptop")


def test_every_committed_figure_has_a_pdf_and_its_data_beside_it():
    figures = list(COMMITTED.glob("*.svg"))
    assert COMMITTED / "main.svg" in figures
    for figure in figures:
        assert figure.with_suffix(".pdf").exists()
        assert figure.with_suffix(".csv").exists() or figure.with_suffix(".json").exists()


def test_a_record_with_the_released_settings_of_the_folds_opens(clone):
    record = clone.read("run")
    record["settings"]["length"] |= {"folds": [0, 1, 2], "fold_changes": {"training": {"epochs": 2}}}
    clone.results.path("run", ".json").write_text(json.dumps(record))
    opened = finished_run(clone.root, "laptop")
    assert (opened.name, opened.settings) == ("laptop", clone.settings)


def test_the_committed_paper_is_short_cites_in_order_and_keeps_the_originals_numbers():
    pages = pages_of(ROOT / "paper/laptop.pdf")
    assert len(pages) <= 22 and ["References [1]" in page for page in pages].index(True) < 10
    own, _, appendix = " ".join(pages).partition("References [1]")
    for kind, ours, originals in ("Figure", 4, 12), ("Table", 2, 11):
        assert re.findall(rf"{kind} (\d+): ", own) == [str(number + 1) for number in range(ours)]
        assert [*dict.fromkeys(re.findall(rf"{kind} (\d+)\b(?!:)", own))] == re.findall(rf"{kind} (\d+): ", own)
        assert re.findall(rf"{kind} A(\d+): ", appendix) == [str(number + 1) for number in range(originals)]


def test_no_text_of_a_committed_figure_is_under_seven_points():
    for figure in COMMITTED.glob("*.svg"):
        sizes = re.findall(r"font(?:-size)?: ([\d.]+)px", figure.read_text(encoding="utf-8"))
        assert min(map(float, sizes)) >= 7, figure.name


@pytest.mark.slow
def test_make_pdf_draws_everything_again_from_the_result_files_alone(clone, empty_cache):
    folder = clone.results.folder
    for path in [path for ending in ("svg", "pdf", "tex", "txt") for path in folder.glob(f"*.{ending}")]:
        path.unlink()
    assert "cannot draw" not in make(clone.root, "pdf", "RUN=laptop")
    expected, found = files_in(COMMITTED), files_in(folder)
    assert found.keys() == expected.keys()
    assert [name for name in found if name.endswith((".tex", ".txt")) and found[name] != expected[name]] == []
    assert pages_of(pdf_path(clone))[0] == pages_of(ROOT / "paper/laptop.pdf")[0]
    assert not empty_cache.exists()
    assert "RUN= one that has: laptop" in make(clone.root, "pdf", "RUN=other", fails=True)


@pytest.mark.slow
def test_the_sentences_follow_the_results(clone):
    claims = "neither confirmed nor refuted", "compression’s share of that fall", "not interchangeable"
    claims += "official archive", "our reproduction did not learn", "So it finds needles", "So both matter"
    text = text_of(clone)
    assert [claim for claim in claims if claim not in text] == []

    effects, day = clone.read("factors_contrasts"), clone.read("day_means")
    effects.loc[effects.contrast.str.startswith("teaching"), ["points", "ci_low", "ci_high"]] = 0, -2, 2
    day.loc[day.model == "event-reader", "ci_low"] = 0.1
    clone.save(effects, "factors_contrasts")
    clone.save(day, "day_means")
    means, contrasts = clone.read("figure02b"), clone.read("length_contrasts")
    means.loc[means.model == "flamingo", ["accuracy", "ci_low", "ci_high"]] += 0.5
    contrasts.loc[contrasts.contrast.str.match("share.*fixed less"), ["points", "ci_low", "ci_high"]] += 9
    clone.save(means, "figure02b")
    clone.save(contrasts, "length_contrasts")
    clone.save(clone.read("data") | {"sensor": "airflow"}, "data")
    record = clone.read("run")
    record["dataset"]["name"] = "csv"
    record["notebooks"] = {"14_anchoring": {"commit": "abcdef", "seconds": 5, "work_seconds": None}}
    clone.results.path("run", ".json").write_text(json.dumps(record))
    for pattern in "natural*", "transfer*", "table11.*", "figure0[13-9].*", "figure1?.*":
        for path in clone.results.folder.glob(pattern):
            path.unlink()
    text = text_of(clone)
    assert not any(claim in text for claim in claims) and not re.search("wrist|wearer", text, re.IGNORECASE)
    assert "compression explains is not settled" in text
    assert "teaching is not shown to" in text and "not clearly above its controls" in text
    assert re.search(r"Flamingo scores 7\d", text) and "leaves the study out" in text and "commit abcdef" in text


@pytest.mark.slow
@pytest.mark.parametrize("missing", ["anchored", "^flamingo", "^itformer", "^oracle", "^segmenter", "shuffled"])
def test_the_paper_is_set_without_any_one_kind_of_model(clone, missing):
    for name in "figure02b", "retrieval":
        rows = clone.read(name)
        clone.save(rows[~rows.model.str.contains(missing)], name)
    assert ("no mean score for an anchored model" in text_of(clone)) == (missing == "anchored")


@pytest.mark.slow
def test_odd_names_are_printed_as_they_were_written(clone):
    names = ["+stairs", "bell\a", "#strong[x] $y$", "Ходьба"]
    clone.save(pd.DataFrame({"Activity": names}), "cohort")
    text = text_of(clone)
    assert "Activity +stairs bell<U+0007> #strong[x] $y$" in text
    assert "Ходьба" in text
    assert "\n+stairs" in clone.results.path("cohort", ".tex").read_text(encoding="utf-8")


@pytest.mark.slow
@pytest.mark.skipif(not (shutil.which("pdflatex") and shutil.which("bibtex")), reason="needs LaTeX, with booktabs")
def test_latex_compiles_every_table_a_figure_and_the_references(clone):
    folder = clone.results.folder
    odd = [[character, f"{character}Café\a\n\n--- 1 ± 2 → −3"] for character in string.punctuation]
    (folder / "odd.tex").write_text(latex_table(["a", "b"], odd), encoding="utf-8")
    tables = [rf"\input{{{path.name}}}\clearpage" for path in sorted(folder.glob("*.tex"))]
    assert len(tables) > 11
    start = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}\includegraphics{main.pdf}"
    end = r"\nocite{*}\bibliographystyle{plain}\bibliography{references}\end{document}"
    (folder / "all.tex").write_text("\n".join([start, *tables, end]))
    shutil.copy(ROOT / "paper/references.bib", folder)
    latex = "pdflatex", "-interaction=nonstopmode", "-halt-on-error", "all"
    for command in latex, ("bibtex", "all"), latex:
        run(folder, *command)
    text = " ".join(pages_of(folder / "all.pdf"))
    assert "Anomaly localization" in text and "Zumarraga" in text
