"""Just enough reading of Python and JavaScript to show a line. It goes by indentation."""

import re
from collections.abc import Callable, Container, Sequence
from functools import cached_property

_FUNCTION = re.compile(r"(export )?(async )?(def|function)\b")
_SAYS_NOTHING = re.compile(
    _FUNCTION.pattern
    + r"""|\W*(try|else|finally|raise|return)?\W*$|(class|import|from) |[#/*@"']"""
)
_TEST = re.compile(r"(if|elif|except)\b.*:$|\} catch\b|(\} else )?if\b.*\{$")
_LOOP = re.compile(r"(async )?(for|while)\b")
_ASSIGNMENT = re.compile(r"(?:const |let |var )?([][{}\w, ]+?) *[+|]?=(?!=)")
_UNFINISHED = re.compile(r"([(\[]|[(,=] ?\{)$")
_NAME = re.compile(r"(?<![.\w])[A-Za-z_]\w*")
_MAX_STATEMENT_LINES = 12


class Line:
    """`where` is as "agent.py:41", and `source` gives a file's lines by its name."""

    def __init__(self, where: str, source: Callable[[str], Sequence[str]]) -> None:
        self.where = where
        self.file, _, number = where.rpartition(":")
        self.number = int(number) if number.isdecimal() else 0
        self._source = source
        self._all = source(self.file)
        self.code = self._statement()
        self.says_nothing = bool(_SAYS_NOTHING.match(self.code))
        self.is_loop = bool(_LOOP.match(self.code))
        self.is_test = bool(_TEST.match(self.code))

    @property
    def names(self) -> set[str]:
        return set(_NAME.findall(self.code))

    @property
    def assigned(self) -> set[str]:
        assignment = _ASSIGNMENT.match(self.code)
        return set(_NAME.findall(assignment[1])) if assignment else set()

    @property
    def blocks(self) -> list["Line"]:
        """The lines that open the blocks around it, within its function."""
        return [Line(f"{self.file}:{number}", self._source) for number in self._openings[:-1]]

    def continues(self, others: Container[str]) -> bool:
        """Whether the statement that one of those lines begins shows this one too."""
        return any(each.where in others and self.code in each.code for each in self.blocks[:1])

    @property
    def function(self) -> tuple[str, int]:
        """The file and first line of the function around it. At the top level, that is line 0."""
        return self.file, self._openings[-1]

    @cached_property
    def _openings(self) -> list[int]:
        found, depth = [], _indent("".join(self._all[self.number - 1 : self.number]))
        for number in range(min(self.number, len(self._all)) - 1, 0, -1):
            if not depth:
                break
            code = self._all[number - 1].strip()
            if code and code[0] not in ")]#/*" and _indent(self._all[number - 1]) < depth:
                depth = _indent(self._all[number - 1])
                found.append(number)
                if _FUNCTION.match(code):
                    return found
        return [*found, 0]

    def _statement(self) -> str:
        """A line that ends in an opening bracket says little without those that close it."""
        first, *rest = self._all[self.number - 1 : self.number + _MAX_STATEMENT_LINES] or [""]
        code = first.strip()
        for line in rest if _UNFINISHED.search(code) else ():
            tight = code.endswith(("(", "[")) or line.lstrip().startswith((")", "]"))
            code += line.strip() if tight else f" {line.strip()}"
            if line.strip() and _indent(line) <= _indent(first):
                break
        return code


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
