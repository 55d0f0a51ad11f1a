"""AgentGauntlet's Mutator: data that parses, and is wrong."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Container, Mapping
from typing import TYPE_CHECKING, Any

from agentic_chaos.chaos.code_effects import UNCHANGED, EditResult, Injection
from agentic_chaos.chaos.effects import EditReply, Effect
from agentic_chaos.chaos.faults import builders
from agentic_chaos.chaos.faults.base import BaseFault
from agentic_chaos.chaos.hits import Site
from agentic_chaos.protocols.http import Response
from agentic_chaos.protocols.json_data import MAX_JSON_DEPTH, loads
from agentic_chaos.protocols.providers.conversation import ModelReply, Usage
from agentic_chaos.support import checks
from agentic_chaos.support.errors import UsageError, suggestion

if TYPE_CHECKING:
    from agentic_chaos.protocols.call import Call

DEFAULT_RATES = {"boolean_flip": 0.5, "numeric_shift": 0.5, "key_mangle": 0.2}
_MISSPELT_WITHIN = 32  # characters of a key's start, which bounds the work on a very long one


class MutatorFault(BaseFault):
    """Each field is changed by its rate. If chance spares them all, one is changed anyway."""

    name = "mutator"
    category = "semantic"
    summary = "Flips booleans, multiplies numbers by 10 and misspells keys."

    def __init__(
        self,
        *,
        mutation_rates: Mapping[str, float] | None = None,
        probability: float = 1.0,
        seed: int | None = None,
    ) -> None:
        super().__init__(probability, seed)
        given = {} if mutation_rates is None else mutation_rates
        if not isinstance(given, Mapping):
            raise UsageError(f"mutation_rates must map names to rates, not {given!r}.")
        self.mutation_rates = dict(DEFAULT_RATES)
        for name, rate in given.items():
            if name not in DEFAULT_RATES:
                hint = suggestion(str(name), DEFAULT_RATES)
                raise UsageError(f"Unknown mutation {name!r}.{hint}")
            self.mutation_rates[name] = checks.share(name, rate)

    def applies(self, call: Call) -> bool:
        if call.dialect is None:
            return call.protocol.expects_json and not call.streamed
        return not call.streamed or builders.may_call_tools(call) or _asks_for_json(call)

    def on_wire(self, call: Call) -> Effect | None:
        dialect = call.dialect
        if dialect and call.streamed and not _asks_for_json(call):
            return builders.edit_tool_calls(call, self._mutate_calls)
        as_data = builders.edit_tool_result(call, self.mutate)

        def edit(real: Response) -> Response | None:
            if dialect and (said := dialect.read(real)):
                mutated = self._mutate_reply(said)
                return None if mutated == said else dialect.rewrite(real, mutated)
            return as_data.edit(real)

        return EditReply(edit)

    def in_code(self, site: Site) -> Injection:
        def edit(result: Any) -> Any:
            mutated = self.mutate(result)
            return UNCHANGED if mutated is result else mutated

        return Injection(EditResult(edit), "degraded", "Result mutated", dict(self.mutation_rates))

    def mutate(self, value: Any) -> Any:
        """A changed copy, or `value` itself if no field of it can change."""
        rates: list[float] = []

        def survey(mutation: str) -> bool:
            rates.append(self.mutation_rates[mutation])
            return False

        self._copy(value, survey)
        if not any(rates):
            return value
        chosen = [self.rng.random() < rate for rate in rates]
        if not any(chosen):
            chosen[self.rng.choices(range(len(rates)), rates)[0]] = True
        verdicts = iter(chosen)
        return self._copy(value, lambda mutation: next(verdicts))

    def _copy(self, value: Any, strikes: Callable[[str], bool], depth: int = 0) -> Any:
        """`strikes` is asked about each field that could change, always in the same order."""
        if isinstance(value, bool):
            return value != strikes("boolean_flip")
        if type(value) in (int, float):
            shiftable = 0 < abs(value * 10) < math.inf
            return value * 10 if shiftable and strikes("numeric_shift") else value
        if depth > MAX_JSON_DEPTH or type(value) not in (list, dict):
            return value
        if isinstance(value, list):
            return [self._copy(item, strikes, depth + 1) for item in value]
        copy = {}
        for key, item in value.items():
            if (spellings := _misspellings(key, value)) and strikes("key_mangle"):
                misspelt = self.rng.choice(spellings)
                key = key if misspelt in copy else misspelt
            copy[key] = self._copy(item, strikes, depth + 1)
        return copy

    def _mutate_calls(self, reply: ModelReply) -> ModelReply:
        arguments = self._mutate_texts([asked.arguments for asked in reply.tool_calls])
        pairs = zip(reply.tool_calls, arguments, strict=True)
        return reply._replace(tool_calls=tuple(asked._replace(arguments=a) for asked, a in pairs))

    def _mutate_reply(self, reply: ModelReply) -> ModelReply:
        """The envelope's keys stay. Prose has no fields, so there only the token counts change."""
        mutated = self._mutate_calls(reply)._replace(text=self._mutate_texts([reply.text])[0])
        if mutated == reply and reply.usage:
            return reply._replace(usage=Usage(*self.mutate(list(reply.usage))))
        return mutated

    def _mutate_texts(self, texts: list[str]) -> list[str]:
        """Mutate, as one value, those of `texts` that spell JSON objects or arrays."""
        values = [value if isinstance(value := loads(t), dict | list) else None for t in texts]
        changes = zip(texts, values, self.mutate(values), strict=True)
        return [text if new == old else json.dumps(new) for text, old, new in changes]


def _misspellings(key: Any, taken: Container[Any]) -> list[str]:
    """`key` less one interior character, in each way that overwrites no other field."""
    if not isinstance(key, str) or len(key) <= 3:
        return []
    places = range(1, min(len(key), _MISSPELT_WITHIN) - 1)
    return [spelling for at in places if (spelling := key[:at] + key[at + 1 :]) not in taken]


def _asks_for_json(call: Call) -> bool:
    return call.dialect is not None and call.dialect.demands(call.json or {}).schema is not None
