"""Tells from a header which column is which."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from tsh._errors import InputError, check_name

_SENSOR = r"(raw|wrist|watch)?(a|acc|accel|acceleration|accelerometer)"
# Matched against a name without its case, spaces, punctuation or bracketed units. Later patterns are second choices.
ROLES = {
    "time": (
        r"(unix|epoch|sensor)?(time|timestamp|datetime|ts|t|epoch)(s|sec|seconds|ms|us|ns|utc)?|seconds(elapsed)?",
        "date",
    ),
    **{axis: (rf"({_SENSOR})?{axis}(axis)?({_SENSOR})?(g|mg|ms2)?",) for axis in "xyz"},
    "activity": (r"(activity|label|annotation)(name|label|type)?", r"class|activity(id|code)|action"),
    "participant": (r"(participant|subject|user|person|patient|volunteer)(id|name|no|number)?|pid",),
}


def plain(text: str) -> str:
    """Without differences of letter case and spacing."""
    return " ".join(text.casefold().split())


@dataclass
class Exact:
    """For files whose columns have known names."""

    required: Collection[str]

    def roles(self, names: list[str]) -> list[str]:
        return [plain(name) for name in names]

    def missing(self, roles: list[str]) -> list[str]:
        return [role for role in self.required if role not in roles]

    def check(self, names: list[str], roles: list[str], place: str) -> None:
        if missing := self.missing(roles):
            raise InputError(
                f"{place}: the header has no column {', '.join(missing)}. {self.remedy(missing[0], names)}"
            )
        for role in (role for role in dict.fromkeys([*self.required, "participant"]) if roles.count(role) > 1):
            rivals = [name for name, its in zip(names, roles, strict=True) if its == role]
            raise InputError(f"{place}: more than one column could be {role}. {self.remedy(role, rivals)}")

    def remedy(self, role: str, names: list[str]) -> str:
        return f"Save the file as UTF-8 CSV with one each of the columns {', '.join(self.required)}."


class Recogniser(Exact):
    """For anyone's files: common names, unless `chosen` names a role's column."""

    def __init__(self, chosen: Mapping[str, str]) -> None:
        for role in chosen:
            check_name("key of columns", role, ROLES)
        self.chosen = {plain(str(name)): role for role, name in chosen.items()}
        self.required = [role for role in ROLES if role != "participant" or role in chosen]
        self.used: set[str] = set()
        self.ignored: set[str] = set()

    def roles(self, names: list[str]) -> list[str]:
        roles = [self.chosen.get(plain(name), "") for name in names]
        bare = [re.sub(r"\(.*\)|\[.*\]|[\W_]", "", name.casefold()) for name in names]
        for role in (role for role in ROLES if role not in self.chosen.values()):
            for pattern in ROLES[role]:
                if role not in roles:
                    roles = [
                        its or role * bool(re.fullmatch(pattern, name)) for its, name in zip(roles, bare, strict=True)
                    ]
        return roles

    def check(self, names: list[str], roles: list[str], place: str) -> None:
        super().check(names, roles, place)
        self.used |= {name.strip() for name, role in zip(names, roles, strict=True) if role}
        self.ignored |= {name.strip() for name, role in zip(names, roles, strict=True) if not role} - {""}

    def remedy(self, role: str, names: list[str]) -> str:
        return f"Pass columns={{{role!r}: ...}}, with one of: {', '.join(map(repr, names))[:500]}."
