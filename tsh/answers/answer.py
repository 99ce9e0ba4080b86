"""What an answer holds, and how a gold one is written (appendix B.7)."""

from dataclasses import dataclass

from tsh.answers.clock import Clock

Kind = tuple[str, ...]  # the parts that an answer must have; after a No, only the verdict
BOOLEAN: Kind = ("verdict",)
COUNT: Kind = ("count",)
ACTIVITY: Kind = ("activity",)
RANGE: Kind = ("span",)
ANOMALY: Kind = ("verdict", "activity")
ANOMALY_RANGE: Kind = ("verdict", "activity", "span")
KINDS = (BOOLEAN, COUNT, ACTIVITY, RANGE, ANOMALY, ANOMALY_RANGE)


@dataclass(frozen=True, slots=True)
class Answer:
    verdict: bool | None = None
    count: int | None = None
    activity: str | None = None
    span: tuple[int, int] | None = None  # samples
    regime: str | None = None  # of the background; written, but not scored


NOTHING = Answer()  # to a question about an activity that is not there; it is written "None."


def write_answer(answer: Answer, clock: Clock) -> str:
    span = answer.span and clock.span(*answer.span)
    if answer.verdict and answer.activity:
        where = span or f"in the {answer.regime} background"
        return f"Yes, there is anomalous {answer.activity} activity {where}."
    if answer.verdict is not None:
        return "Yes." if answer.verdict else "No."
    text = span or answer.activity or str(answer.count)
    # Upper case would change some letters for good: a dotless i comes back with a dot.
    capital = text[0].upper() if text[0].isascii() else text[0]
    return f"{capital}{text[1:]}."
