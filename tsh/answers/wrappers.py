"""Sets aside what a chat model writes around its answer: reasoning, invented turns, JSON, tags and LaTeX."""

import json
import re

_THOUGHT = r"(?:think|thinking|thought|reasoning|analysis|scratchpad)"
_OPENS = rf"[<\[]{_THOUGHT}[>\]]|<\|begin_of_thought\|>|<\|channel\|>analysis"
_CLOSES = rf"[<\[]/{_THOUGHT}[>\]]|<\|end_of_thought\|>|<\|channel\|>final<\|message\|>"
_REASONING = re.compile(rf"(?:{_OPENS}).*?(?:{_CLOSES}|\Z)", re.IGNORECASE | re.DOTALL)
_END_OF_TURN = re.compile(r"<[|｜](?:im_end|eot_id|end|return)[^<>]{0,30}>|</s>|<end_of_turn>|<eos>")
_NEXT_TURN = re.compile(r"^[#* ]{0,8}(?:question|q|human|user)[* ]{0,4}:.*", re.IGNORECASE | re.MULTILINE)
_QUESTION = re.compile(
    r"(?:^|(?<=[.!:] ))(?:is|are|was|were|do|does|did|would|shall|how|what|when|which) [^.?!\n]{0,300}\?",
    re.IGNORECASE | re.MULTILINE,
)
MARKER = re.compile(
    r"answer[*_`'\"\s]{0,8}[:：]|<(?:final_)?answer>|^[#* ]{0,8}(?:final )?answer[* \r]{0,4}$",
    re.IGNORECASE | re.MULTILINE,
)
_INVISIBLE = re.compile(r"[\0-\x08\xad\u034f\u061c\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufe00-\ufe0f\ufeff]")
BOXED = "⟦"
REMARK = r"(?:reason|explanation|rationale|justification|analysis|thought|confidence|note)"


def without_reasoning(output: str) -> str:
    """A block that never closes was cut off. One that never opens was opened by the chat template."""
    return re.split(_CLOSES, _REASONING.sub("\n", output), flags=re.IGNORECASE)[-1].strip()


def final_answer(output: str) -> str:
    return MARKER.split(without_reasoning(output))[-1].strip()


def unwrap(output: str) -> str:
    """What the model says in its own turn, less any question that it repeats or asks."""
    text = _END_OF_TURN.split(without_reasoning(_INVISIBLE.sub("", output)))[0]
    text = _from_json(re.sub(r"(?i)answer: <your answer>", "", text))
    # A base model answers, and then goes on to invent the next question.
    answered = MARKER.search(text) or re.match(r".{1,60}(?<=[\w.])\s*\n", text)
    if answered and (turn := _NEXT_TURN.search(text, answered.end())):
        text = text[: turn.start()]
    text = MARKER.sub("Answer:", text).replace("</answer>", "\n\n")
    # A model that repeats its answer is cut off in the last copy.
    before, copy, last = ["", "", "", *text.split("Answer:")[1:]][-3:]
    if copy and f"{copy}Answer:".startswith(last.rstrip()) and (before == copy or not last.strip("* \n")):
        text = text.rpartition("Answer:")[0]
    return _QUESTION.sub("", _NEXT_TURN.sub(lambda turn: "".join(turn[0].partition("Answer:")[1:]), text))


def plain(text: str) -> str:
    """Without tags, special tokens, LaTeX and the marks of a quotation."""
    closed = set(re.findall(r"</(\w+)>", text))
    text = re.sub(r"</?(\w+)>", lambda tag: " " if tag[1] in closed else tag[0], _INVISIBLE.sub("", text))
    text = re.sub(r"<[|｜][^<>]*>|\\[,;!()\[\]]|(?m:^> )", " ", text)
    # The prompt's "<your answer>" invites angle brackets.
    return re.sub(r"<([^<>]*)>|\\[a-z]+\{|[{}$]", r"\1", text.replace("\\boxed{", BOXED))


def _from_json(text: str) -> str:
    """An object becomes a line for each field, the answer first."""
    start, stop = text.find("{"), text.rfind("}") + 1
    try:
        fields = json.loads(text[start:stop]) if start >= 0 else {}
    except (ValueError, RecursionError):
        cut_off = text[start:].startswith('{"') and not stop and not MARKER.search(text)
        return "" if cut_off else text
    names = sorted(fields, key=lambda name: "answer" not in name.lower())
    lines = [f"{name}: {fields[name]}." for name in names if not re.match(REMARK, name.lower())]
    return text[:start] + "\n".join(lines) + text[stop:] if lines else text
