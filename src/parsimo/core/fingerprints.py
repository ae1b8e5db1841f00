"""What identifies a simulator: the names of its parts, each with its text or a digest of its content."""

from collections.abc import Mapping

#: Parts that are looked up rather than stated. One may be absent from this machine, or from an older study.
FOUND = ("the content of program ", "the content of module ")
#: The part that holds an output's line under [outputs], as JSON.
READING = 'the reading of "{}"'


def changed_parts(before: Mapping[str, str], now: Mapping[str, str]) -> list[str]:
    return [
        part
        for part in {**before, **now}
        if before.get(part) != now.get(part)
        and (not part.startswith(FOUND) or (part in before and part in now))
    ]


def difference(part: str, before: Mapping[str, str], now: Mapping[str, str]) -> str:
    return f"{part} is {before.get(part, 'absent')} in the study but {now.get(part, 'absent')} now"


def differences(before: Mapping[str, str], now: Mapping[str, str]) -> list[str]:
    return [difference(part, before, now) for part in changed_parts(before, now)]
