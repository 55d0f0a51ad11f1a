"""The programs that a command runs around its Python. No hook sees what they do."""

import os
import re
import shlex
import shutil
from collections.abc import Iterator, Sequence
from itertools import dropwhile

_PYTHON = re.compile(r"(?:python|pypy)[\d.]*[tw]?(?:\.exe)?|pyw?(?:\.exe)?|.*\.py")
_WITHOUT_HOOKS = re.compile(r"-[bBdOqsu]*[EIS][a-zA-Z]*")
_SHELL = re.compile("(?:ba|da|z|k|a)?sh")
_INLINE = re.compile("-[a-z]*c[a-z]*")
# These only start the rest of their command line.
_RUNNER = re.compile(
    r"(?:uvx?|poetry|pipenv|pipx|pdm|hatch|rye|pixi|conda|(?:micro)?mamba|pyenv|asdf|mise|direnv"
    r"|dotenv|doppler|op|env|exec|time|timeout|nice|nohup|stdbuf|taskset|xvfb-run)(?:\.exe)?"
)
_HARMLESS = re.compile(
    r"cd|export|unset|set|source|\.|exit|wait|shift|read|local|ulimit|umask|true|false|:|test|\[\[?"
    r"|for|fi|done|\}|echo|printf|sleep|pwd|dirname|basename|realpath|readlink|date|cat|tee|head"
    r"|tail|grep|cut|tr|sort|wc|jq|mktemp|mkdir|trap"
)
_BEFORE_A_PROGRAM = re.compile(r"\w+=.*|if|then|elif|else|while|until|do|!|\{", re.DOTALL)
_SEPARATORS = "();|&\n"
_COMMENT = re.compile(r"(?m)(?:^|[ \t])#[^\n'\"]*$|^[ \t]*#.*|\\\n|\d?>&[\d-]|&(?=>)")
_HERE_DOCUMENT = re.compile(r"""(?ms)<<-? ?['"]?(\w+)['"]?([^\n]*)\n.*?^\t*\1$""")
_MAX_SCRIPT_CHARACTERS = 1 << 16


def unhooked_programs(command: Sequence[str], cwd: str | None) -> list[str]:
    return list(dict.fromkeys(_in_command(command, cwd or "", ())))


def _in_command(words: Sequence[str], cwd: str, within: tuple[str, ...]) -> Iterator[str]:
    program, *rest = words
    name = os.path.basename(program)
    if _PYTHON.fullmatch(name) or (name.startswith("$") and "python" in name.lower()):
        if rest and _WITHOUT_HOOKS.fullmatch(rest[0]):
            yield f"{name} {rest[0]}"
    elif _RUNNER.fullmatch(name):
        started = list(dropwhile(lambda word: not _is_interpreted(word), rest))
        if started:
            yield from _in_command(started, cwd, within)
    elif _SHELL.fullmatch(name):
        operand = next((word for word in rest if not word.startswith("-")), "")
        flags = rest[: rest.index(operand)] if operand else []
        if any(map(_INLINE.fullmatch, flags)):
            yield from _in_script(operand, cwd, within)
        else:
            yield from _in_file(os.path.join(cwd, operand), cwd, within, by_shell=True)
    elif not _HARMLESS.fullmatch(name):
        path = os.path.join(cwd, program) if os.path.dirname(program) else shutil.which(program)
        yield from _in_file(path or program, cwd, within, by_shell=False)


def _is_interpreted(word: str) -> bool:
    name = os.path.basename(word)
    return bool(_PYTHON.fullmatch(name) or _SHELL.fullmatch(name)) or name.endswith(".sh")


def _in_file(path: str, cwd: str, within: tuple[str, ...], *, by_shell: bool) -> Iterator[str]:
    text = ""
    if os.path.isfile(path) and os.access(path, os.R_OK) and path not in within:
        with open(path, encoding="utf-8", errors="replace") as file:
            text = file.read(_MAX_SCRIPT_CHARACTERS)
    shebang = text.partition("\n")[0] if text.startswith("#!") else ""
    interpreters = [os.path.basename(word) for word in shebang.split()]
    # Installers start a Python script this way where the interpreter's path is long.
    if text.startswith("#!/bin/sh\n'''exec'"):
        return
    if text and (by_shell or any(map(_SHELL.fullmatch, interpreters))):
        yield from _in_script(text, cwd, (*within, path))
    elif not any(_PYTHON.fullmatch(each) or each == "uv" for each in interpreters):
        yield os.path.basename(path)


def _in_script(text: str, cwd: str, within: tuple[str, ...]) -> Iterator[str]:
    commands = _COMMENT.sub(" ", _HERE_DOCUMENT.sub(r"\2", text))
    lexer = shlex.shlex(commands + "\n", posix=True, punctuation_chars=_SEPARATORS)
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    words: list[str] = []
    try:
        for word in lexer:
            if not word or word.strip(_SEPARATORS):
                words.append(word)
                continue
            if words := list(dropwhile(_BEFORE_A_PROGRAM.fullmatch, words)):
                yield from _in_command(words, cwd, within)
            words = []
    except ValueError:
        yield "a shell script"
