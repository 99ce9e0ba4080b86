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


@pytest.mark.slow
def test_the_committed_paper_is_short_cites_in_order_and_keeps_the_originals_figures():
    pages = pages_of(ROOT / "paper/laptop.pdf")
    assert [number for number, page in enumerate(pages) if "The original, claim by claim" in page][0] <= 10
    text = " ".join(pages)
    for kind, originals in ("Figure", 12), ("Table", 11):
        numbers = [int(number) for number in re.findall(rf"{kind} (\d+): ", text)]
        assert numbers == list(range(1, len(numbers) + 1))
        theirs = re.findall(rf"\(The original’s {kind} (\d+)\.\)", text)
        assert sorted(map(int, theirs)) == list(range(1, originals + 1))
    own = re.sub(r"\(The original’s [^)]*\)", "", text[: text.index("The original, claim by claim")])
    for kind in "Figure", "Table":
        cited = list(dict.fromkeys(re.findall(rf"{kind} (\d+)\b(?!:)", own)))
        assert cited == re.findall(rf"{kind} (\d+): ", own)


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
    claims = "neither confirmed nor refuted", "that fall is 6% (−43", "not interchangeable", "official archive"
    claims += ("in 1 of 10 comparisons: Flamingo’s at 1 h, by 3.0 points (0.7 to 5.3)",)
    text = text_of(clone)
    assert all(claim in text for claim in claims) and "a difference of −10.0 (−30.4 to +10.4)" in text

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
    assert "Flamingo scores 75.3 to 80.0%" in text and "leaves the study out" in text and "abcdef 5 –" in text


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
