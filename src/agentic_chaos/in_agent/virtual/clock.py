"""The clocks that the agent reads."""

import gc
import sys
import time
from time import monotonic_ns, perf_counter, perf_counter_ns, time_ns
from time import time as real_time
from types import ModuleType
from typing import Any

real_monotonic = time.monotonic
real_sleep = time.sleep


class Clock:
    """The real clocks plus skipped time.

    Class methods, because like the built-ins they can be pickled or kept as class attributes.
    """

    skipped = 0.0
    ahead = 0.0
    """Moves only the date and time of day."""

    @classmethod
    def time(cls) -> float:
        return real_time() + cls.skipped + cls.ahead

    @classmethod
    def monotonic(cls) -> float:
        return real_monotonic() + cls.skipped

    @classmethod
    def perf_counter(cls) -> float:
        return perf_counter() + cls.skipped

    @classmethod
    def time_ns(cls) -> int:
        return time_ns() + int((cls.skipped + cls.ahead) * 1e9)

    @classmethod
    def monotonic_ns(cls) -> int:
        return monotonic_ns() + int(cls.skipped * 1e9)

    @classmethod
    def perf_counter_ns(cls) -> int:
        return perf_counter_ns() + int(cls.skipped * 1e9)


def patch_time() -> None:
    for name in ("time", "monotonic", "perf_counter"):
        setattr(time, name, getattr(Clock, name))
        setattr(time, f"{name}_ns", getattr(Clock, f"{name}_ns"))
    # These may have taken their own reference already.
    for module, name in (("threading", "_time"), ("queue", "time"), ("subprocess", "_time")):
        if module in sys.modules:
            setattr(sys.modules[module], name, Clock.monotonic)


def put_forward(seconds: float) -> None:
    Clock.ahead = seconds
    if not seconds:
        return
    # Given no time, these read the system's clock themselves.
    localtime, gmtime, strftime, ctime = time.localtime, time.gmtime, time.strftime, time.ctime
    vars(time).update(
        localtime=lambda when=None: localtime(Clock.time() if when is None else when),
        gmtime=lambda when=None: gmtime(Clock.time() if when is None else when),
        strftime=lambda form, when=None: strftime(form, when or time.localtime()),
        ctime=lambda when=None: ctime(Clock.time() if when is None else when),
    )


def patch_datetime(module: ModuleType) -> None:
    """Edits the built-in type itself. A subclass would fail checks for the exact type."""
    (methods,) = gc.get_referents(vars(module.datetime))

    def shifted(name: str) -> Any:
        original = methods[name]

        def method(cls: type, /, *args: Any, **kwargs: Any) -> Any:
            moment, seconds = original(cls, *args, **kwargs), Clock.skipped + Clock.ahead
            return moment + module.timedelta(seconds=seconds) if seconds else moment

        method.__name__ = name
        return classmethod(method)

    methods.update(now=shifted("now"), utcnow=shifted("utcnow"))
    if sys.version_info >= (3, 13):
        sys._clear_internal_caches()
    else:
        sys._clear_type_cache()
