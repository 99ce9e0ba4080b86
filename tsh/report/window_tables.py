"""Our Tables 3 to 9."""

import pandas as pd

from tsh.analysis.published import published_table
from tsh.benchmark.store import Benchmark
from tsh.benchmark.windows import index_windows
from tsh.data.cohort import SPLITS, Cohort
from tsh.report.style import length_name
from tsh.report.tables import percent, wide


def table3(cohort: Cohort, contexts: list[float]) -> pd.DataFrame:
    """Natural windows with a majority. On Capture-24, also the count by the authors' rule, and the published one."""
    published, rows = published_table(3).set_index("context_seconds").total, []
    for seconds in contexts:
        windows, by_authors_rule = index_windows(cohort, seconds)
        counts = windows.split.value_counts()
        row = {split.title(): f"{counts[split]:,}" for split in SPLITS} | {"Total": f"{len(windows):,}"}
        if cohort.name == "capture24":
            row["By the authors' rule"] = f"{by_authors_rule:,}"
            row["Published"] = f"{published[seconds]:,}" if seconds in published else ""
            row["Difference"] = f"{by_authors_rule - published[seconds]:,}" if seconds in published else ""
        rows.append({"Context": length_name(seconds)} | row)
    return pd.DataFrame(rows)


def table4(windows: dict[float, Benchmark], caps: dict[str, int]) -> pd.DataFrame:
    rows = []
    for seconds, bench in windows.items():
        row = {"Context": length_name(seconds)}
        for split, picked in bench.table.groupby("split", sort=False):
            how = f"stitched, {picked.repeated.mean():.0%} repeated" if picked.stitched.any() else "all"
            row[split.title()] = f"{len(picked):,} ({'random' if how == 'all' and len(picked) == caps[split] else how})"
        rows.append(row)
    return pd.DataFrame(rows)


def class_table(windows: dict[float, Benchmark], split: str) -> pd.DataFrame:
    """Tables 5, 6 and 7."""
    counts = pd.DataFrame(
        {
            _column(seconds, bench.table.stitched.any()): bench.table[bench.table.split == split].answer.value_counts()
            for seconds, bench in windows.items()
        }
    )
    counts = counts.fillna(0).astype(int).sort_values(counts.columns[0], ascending=False, kind="stable")
    cells = counts.map("{:,}".format) + (counts / counts.sum()).map(" ({:.1%})".format)
    total = counts.sum().map("{:,}".format).to_frame("Total").T
    return pd.concat([cells, total]).rename_axis("Activity").reset_index()


def table8(per_class: pd.DataFrame, results: pd.DataFrame) -> pd.DataFrame:
    rows = per_class[(per_class.model != "majority") & (per_class.n > 0)].itertuples()
    return _marked(
        wide([(r.model, r.activity, r.context_seconds, percent(r.f1, r.ci_low, r.ci_high)) for r in rows], "Activity"),
        results,
    )


def table9(results: pd.DataFrame) -> pd.DataFrame:
    names, cells = {"macro_f1": "Macro-F1", "balanced_accuracy": "Balanced accuracy"}, []
    for r in results.to_dict("records"):
        for column, name in names.items():
            text = (
                percent(r[column], r[f"{column}_low"], r[f"{column}_high"])
                if r["status"] == "ok"
                else r["status"].partition(":")[0]
            )
            cells.append((r["model"], name, r["context_seconds"], text))
    for r in published_table(9).to_dict("records"):
        cells += [
            (r["model"], f"{name}, published", r["context_seconds"], str(r[column])) for column, name in names.items()
        ]
    return _marked(wide(cells, "Score"), results)


def _column(seconds: float, stitched: bool) -> str:
    return length_name(seconds) + " (stitched)" * bool(stitched)


def _marked(table: pd.DataFrame, results: pd.DataFrame) -> pd.DataFrame:
    stitched = results[results.stitched.eq(True)].context_seconds
    return table.rename(columns={length_name(seconds): _column(seconds, True) for seconds in stitched})
