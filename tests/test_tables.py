"""The tables and sentences that the notebooks make from their results."""

import pandas as pd
import pytest

from tsh.tables import against_controls, show

CONSTANT = "In 2 of its 2 cells it scores exactly 50%"


@pytest.mark.parametrize(
    ("lows", "said", "unsaid"),
    [
        ((-0.01, -0.01), ["At no length", CONSTANT], ["gains"]),
        ((-0.01, 0.01), ["(1.0 to 5.0) at 1 h", "nothing clear at 10 s", "chance", CONSTANT], ["At no length"]),
        ((0.01, 0.01), ["at 10 s and", "at 1 h"], ["At no length", "nothing clear", CONSTANT]),
    ],
)
def test_a_gain_at_one_length_does_not_hide_the_others(lows, said, unsaid):
    lengths = pd.DataFrame({"context_seconds": [10, 3600]})
    rows = lengths.assign(model="mine", task="existence", n=100, accuracy=0.5, status="ok", model_size="small")
    finding = against_controls("Mine", "mine", rows, lengths.assign(gain=0.03, ci_low=lows, ci_high=0.05))
    assert all(words in finding for words in said) and not any(words in finding for words in unsaid)


def test_one_tables_style_cannot_stop_another_from_wrapping():
    short, long = (show(pd.DataFrame({"answer": [text]})).to_html() for text in ("No.", "<b>" + "a long answer " * 20))
    assert short.partition("</style>")[0] == long.partition("</style>")[0]  # a page applies each to all its tables
    assert 'short" >No.' in short and 'long" >&lt;b&gt;a long' in long


def test_a_name_with_dollars_is_kept_from_mathjax():
    page = show(pd.DataFrame({"activity": [r"$\alpha$ walk"]})).to_html()
    assert "mathjax_ignore" in page.partition("<table")[2].partition(">")[0] and r"$\alpha$ walk" in page
