"""What was read from files that needed cleaning, and what was dropped."""

from tsh.data.cohort import Cohort

REPEATED = "with a repeated time"
_LISTS = {
    "columns": "Columns used",
    "ignored_columns": "Columns ignored",
    "skipped_files": "Files skipped, as they hold no recording",
    "merged": "Spellings merged",
    "evened": "Clocks evened out, as their rows came in bursts",
}


def describe_report(cohort: Cohort) -> str:
    report, recordings = cohort.report, len({run.recording for run in cohort._runs})
    dropped = ", ".join(f"{count:,} {reason}" for reason, count in report["dropped"].items() if count)
    lines = [
        f"Read {report['rows']:,} rows at about {report['recorded_rate']:g} Hz from {report['files']:,} file(s): "
        f"{len(cohort.participants):,} people and {len(cohort.activities)} activities.",
        f"Dropped rows: {dropped or 'none'}.",
        f"Kept {len(cohort.signal):,} samples at {cohort.rate:g} Hz, in {recordings:,} unbroken recordings; "
        f"{1 - cohort.bouts.seconds.sum() * cohort.rate / len(cohort.signal):.0%} unlabelled.",
    ]
    lines += [f"{title}: {', '.join(report[key])}." for key, title in _LISTS.items() if report.get(key)]
    return "\n".join(lines)
