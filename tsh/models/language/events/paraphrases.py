"""Further wordings for the event reader to learn from, as fifteen a task teach too little English.

A language model wrote them from a description and one training wording of each task, and saw none that is held out.
"""

import re
from itertools import product

PARAPHRASES: dict[str, tuple[str, ...]] = {
    "existence": (
        "(Does|Did) the (recording|data|signal|trace) (contain|include|show|capture) any {activity}?",
        "(Did|Does) the (person|wearer|subject|user) (ever|at any point|at some time) do {activity}?",
        "(Tell me|Check|Determine|Say) (whether|if) {activity} (happens|appears|takes place|shows up).",
        "Can you (find|spot|detect|see) (a|at least one) (bout|episode|stretch|spell) of {activity}?",
        "I am (looking at|reviewing) this (log|clip|session). Is {activity} (present|in it|there at all)?",
        "(Any|Is there any) (sign|evidence|trace) of {activity} (here|in the wrist data|)?",
        "(Was|Is) {activity} (recorded|observed|picked up|performed) (at all|anywhere|by any chance)?",
        "(Yes or no|True or false|Quick question): {activity} (occurs|turns up|features) in the (data|sample).",
        "Has the (sensor|watch|device) (logged|registered|caught) an (instance|occurrence|event) of {activity}?",
        "(I wonder|I want to know|Please confirm) if (they|the participant) (did|engaged in) {activity}.",
        "Would you say (a|some) (period|segment|burst) of {activity} (exists|can be found) (here|in the signal)?",
        "(Based on|Going by) the (accelerometer|readings), is {activity} (among|one of) the things they did?",
    ),
    "localization": (
        "(At what time|When|At what point) (did|does) the (person|wearer|subject|user) do {activity}?",
        "Where in the (recording|data|signal|trace) is the {activity} (bout|episode|stretch|spell)?",
        "(Give|Report|State|Provide) the (start and end|time range|timestamps|onset and offset) of {activity}.",
        "(Tell me|Check|Determine|Say) when {activity} (happens|appears|takes place|shows up).",
        "Can you (locate|pinpoint|mark|find) the {activity} (event|segment|burst) (in time|on the timeline)?",
        "I am (looking at|reviewing) this (log|clip|session). When does {activity} (begin and end|start and stop)?",
        "(During|In|Over) (which|what) (interval|window|time span) was {activity} (recorded|observed|performed)?",
        "(From when to when|Between what times) did the (sensor|watch|device) (pick up|register) {activity}?",
        "There is (one|a single) (instance|occurrence|period) of {activity}. (When|Where) is it?",
        "(I wonder|I want to know) (when|at what time) (they|the participant) (did|engaged in) {activity}.",
        "(Which|What) (part|portion|section) of the (wrist data|sample) (contains|shows|covers) {activity}?",
        "(Based on|Going by) the (accelerometer|readings), what (is|was) the (timing|time frame) of {activity}?",
    ),
    "counting": (
        "How many times (did|does) the (person|wearer|subject|user) (do|perform|engage in) {activity}?",
        "(Count|Tally|Count up) the {activity} (bouts|episodes|stretches|spells) in the (recording|data|trace).",
        "(Tell me|Check|Determine|Say) how (often|many times) {activity} (happens|appears|takes place|shows up).",
        "What is the (total|) (number|count) of {activity} (events|segments|bursts) (here|in the signal|)?",
        "I am (looking at|reviewing) this (log|clip|session). How many (periods|rounds) of {activity} are there?",
        "On how many (separate|distinct|) occasions (was|is) {activity} (recorded|observed|picked up)?",
        "Can you (give|report|provide) (a count|the number|a tally) of {activity} (instances|occurrences)?",
        "The (sensor|watch|device) (logged|registered|caught) how many (bouts|episodes) of {activity}?",
        "(I wonder|I want to know) how (often|many times) (they|the participant) did {activity}.",
        "(Based on|Going by) the (readings|wrist data), {activity} (occurs|turns up) how many times (in all|)?",
    ),
    "ordering": (
        "(Did|Does) the (person|wearer|subject|user) do {activity} (before|prior to|ahead of) {other}?",
        "(Does|Did) {activity} (precede|come before|predate) {other} in the (recording|data|signal|trace)?",
        "(Tell me|Check|Determine|Say) (whether|if) {activity} (happens|appears|shows up) earlier than {other}.",
        "(Was|Is) the {activity} (bout|episode|stretch|spell) (earlier|sooner) than the {other} one?",
        "(Yes or no|True or false): {activity} (came|occurred|took place) first, (then|and later) {other}.",
        "I am (looking at|reviewing) this (log|clip|session). Is {activity} (before|ahead of) {other}?",
        "(Of|Between) {activity} and {other}, (was|is) the former (recorded|observed|performed) first?",
        "(Was|Is) {activity} followed (later|at some point) by {other} (here|in the wrist data|)?",
        "(Did|Does) {other} (happen|occur|take place|come) (after|later than) {activity}?",
        "(Does|Did) the {other} (event|segment|burst|bout) (follow|come after) the {activity} one?",
        "(I wonder|I want to know) if (they|the participant) did {other} (after|following|later than) {activity}.",
        "(Based on|Going by) the (sensor|watch|readings), (was|is) {other} preceded by {activity}?",
    ),
    "state_query": (
        "What was the (person|wearer|subject|user) (mainly|mostly|generally) doing around the {activity} bout?",
        "(Which|What) (background|underlying|ongoing) activity surrounds the {activity} (episode|stretch|spell)?",
        "(Tell me|Determine|Name|Identify) the (broader|general|overall) (state|regime) when {activity} happens.",
        "(During|Within|Amid) (which|what) (longer|sustained) activity did {activity} (occur|take place|show up)?",
        "I am (looking at|reviewing) this (log|clip|session). What is the (context|backdrop) of {activity}?",
        "The (sensor|watch|device) (logged|caught) {activity}. What was going on (in the background|around it)?",
        "Can you (give|report|say) the (main|dominant|prevailing) activity (around|at the time of) {activity}?",
        "(I wonder|I want to know) what (they were|the participant was) in the middle of when {activity} came up.",
        "In the (recording|data|signal), what (long|wider) activity is the {activity} (event|burst) embedded in?",
        "(Based on|Going by) the (readings|wrist data), what (state|ongoing activity) did {activity} interrupt?",
    ),
    "antecedent": (
        "What did the (person|wearer|subject|user) do (right|just|directly) (before|prior to) {activity}?",
        "(Which|What) (bout|episode|event|activity) (precedes|comes just before) {activity} in the (data|trace)?",
        "(Tell me|Check|Determine|Say) what (happens|appears|takes place) (right|just) ahead of {activity}.",
        "(Name|Identify|Report) the (last|previous|most recent) activity before the {activity} (stretch|spell).",
        "I am (looking at|reviewing) this (log|clip|session). What (led up to|preceded|led into) {activity}?",
        "The (sensor|watch|device) (logged|caught) {activity}. What (came|occurred) just (before it|beforehand)?",
        "Can you (give|find|name) the (bout|burst|activity) that {activity} (directly|immediately) follows?",
        "(I wonder|I want to know) what (they|the participant) did last (before|prior to) {activity}.",
        "In the (recording|signal), {activity} (comes|occurs|shows up) (right|straight) after (what|which bout)?",
        "(Based on|Going by) the (readings|wrist data), {activity} (was|is) (directly|) preceded by what?",
    ),
    "comparison": (
        "When did the (person|wearer|subject|user) (have|spend) the {extremum} (time|spell) {polarity} {activity}?",
        "(Find|Locate|Identify|Mark) the {extremum} (stretch|interval|span|run) {polarity} {activity}.",
        "(Tell me|Determine|Say) when the {extremum} period {polarity} {activity} (happens|takes place|shows up).",
        "Where in the (recording|data|signal|trace) is the {extremum} (segment|window) {polarity} {activity}?",
        "(Of|Among) all the (periods|stretches|episodes) {polarity} {activity}, which (is|was) the {extremum}?",
        "I am (looking at|reviewing) this (log|clip). Which part {polarity} {activity} is {extremum}?",
        "Can you (give|report) the (start and end|time range) of the {extremum} bout {polarity} {activity}?",
        "(I wonder|I want to know) which (interval|section|spell) {polarity} {activity} (lasted|ran) {extremum}.",
        "(Compare|Look at) the (spans|segments) {polarity} {activity}. (When|Where) is the {extremum} one?",
        "(Based on|Going by) the (sensor|watch|readings), when is the {extremum} time {polarity} {activity}?",
    ),
    "multi_hop": (
        "When did the (person|wearer|subject|user) (do|perform) {activity} for the {k} time {direction} {anchor}?",
        "(Find|Locate|Identify|Mark) the {k} {activity} (bout|episode|stretch|spell) {direction} {anchor}.",
        "(Tell me|Determine|Say) when the {k} {activity} {direction} {anchor} (happens|takes place|shows up).",
        "Where in the (recording|data|signal) is the {k} (instance|burst) of {activity} {direction} {anchor}?",
        "(Starting|Counting|Moving away) from {anchor}, (when|where) is the {k} {activity} {direction} it?",
        "The (sensor|watch|device) (logged|caught) {anchor}. When is the {k} {activity} event {direction} that?",
        "Can you (give|report) the (start and end|time range) of the {k} {activity} {direction} {anchor}?",
        "(I wonder|I want to know) when the {k} (nearest|closest) {activity} {direction} {anchor} occurred.",
        "(Take|Use) {anchor} as the (reference|anchor). At what time is the {k} {activity} {direction} it?",
        "(Looking|Searching) {direction} {anchor}, what (interval|window) holds the {k} {activity} (segment|bout)?",
    ),
    "anomaly_detection": (
        "Did the (person|wearer|subject|user) do anything (unusual|odd|out of character)? If (so|yes), what?",
        "Does the (recording|data|signal|trace) (contain|show) an (anomalous|abnormal|atypical) bout? Which one?",
        "(Tell me|Check|Determine|Say) (whether|if) anything (out of place|unexpected) happens, and name it.",
        "Can you (find|spot|detect) any (episode|stretch|spell) that does not (fit|match|suit) the background?",
        "I am (looking at|reviewing) this (log|clip|session). Does anything (stand out|seem off|not belong)?",
        "(Any|Are there any) (anomalies|outliers|irregularities) (here|in the wrist data|)? Name the activity.",
        "(Is|Was) some (event|segment|burst) (inconsistent|at odds) with the (regime|activity level)? What is it?",
        "Has the (sensor|watch|device) (logged|caught) something (strange|weird|surprising), and if so what?",
        "(I wonder|I want to know) if an activity (clashes with|deviates from) its (context|surroundings).",
        "(Flag|Report|Identify) the (mismatched|out-of-regime|odd) (activity|bout), if (there is one|any).",
    ),
}
PARAPHRASES["anomaly_localization"] = PARAPHRASES["anomaly_detection"]  # its reply always says when


def expanded(template: str) -> list[str]:
    """With each choice among the alternatives in brackets."""
    parts = [part.split("|") for part in re.split(r"[()]", template)]
    return [" ".join("".join(chosen).split()) for chosen in product(*parts)]
