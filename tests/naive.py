"""A second solver that shares no code with tsh. It works on one label a sample, and on the wall clock."""

from collections import Counter
from datetime import timedelta
from itertools import groupby


def labels_of(sample):
    return [segment.activity for segment in sample.timeline for _ in range(segment.start, segment.stop)]


def runs(flags):
    return [(group[0], group[-1] + 1) for group in _true_groups(flags)]


def _true_groups(flags):
    return [list(group) for flag, group in groupby(range(len(flags)), key=flags.__getitem__) if flag]


def solve(sample, regimes):
    labels, query = labels_of(sample), sample.query
    bouts = runs([label == query.get("activity", "") for label in labels])

    def span(start, stop):
        times = (sample.start + timedelta(seconds=position / sample.rate) for position in (start, stop))
        return "from {} to {}".format(*(f"{t:%I:%M:%S}:{t.microsecond // 1000:03} {t:%p}" for t in times))

    if "activity" in query and not bouts and sample.task not in ("existence", "counting"):
        return "none"
    match sample.task:
        case "existence":
            return "yes" if query["activity"] in labels else "no"
        case "localization":
            (bout,) = bouts
            return span(*bout)
        case "counting":
            return str(len(bouts))
        case "ordering":
            return "yes" if labels.index(query["activity"]) < labels.index(query["other"]) else "no"
        case "state_query":
            ((start, stop),) = bouts
            (state,) = {labels[start - 1], labels[stop]}
            return state
        case "antecedent":
            ((start, _),) = bouts
            return [s.activity for s in sample.timeline if s.inserted and s.stop <= start][-1]
        case "comparison":
            periods = bouts if query["polarity"] == "with" else runs([x != query["activity"] for x in labels])
            return span(*{"longest": max, "shortest": min}[query["extremum"]](periods, key=lambda p: p[1] - p[0]))
        case "multi_hop":
            anchor = labels.index(query["anchor"])
            side = [bout for bout in bouts if (bout[0] > anchor) == (query["direction"] == "after")]
            return span(*sorted(side, key=lambda bout: abs(bout[0] - anchor))[query["k"] - 1])
    regime_of = {activity: regime for regime, members in regimes.items() for activity in members}
    background = Counter(regime_of[label] for label in labels).most_common(1)[0][0]
    odd = runs([regime_of[label] != background for label in labels])
    if not odd:
        return "no"
    (bout,) = odd
    where = span(*bout) if sample.task == "anomaly_localization" else f"in the {background} background"
    return f"yes, there is anomalous {labels[bout[0]]} activity {where}"
