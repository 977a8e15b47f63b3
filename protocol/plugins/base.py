"""The base class of plugins. It records their source and checks the names of their methods."""

import difflib
import inspect
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import CodeType
from typing import Any, ClassVar

from hushnet.protocol.config.base import Kinded, Section
from hushnet.protocol.errors import DuplicateKindWarning, InputError
from hushnet.protocol.plugins.loading import LOADED, LOADING, PluginFile
from hushnet.protocol.plugins.source_digest import content_digest, functions_digest

# For each class, by its name in messages: the digests of its methods and of its files.
Fingerprints = dict[str, dict[str, str]]


class Plugin(Section):
    """The base of Problem, Algorithm, Trigger and Codec."""

    kind: ClassVar[str]
    # The file that `load_plugin` was running when the class was defined.
    plugin_file: ClassVar[PluginFile | None] = None

    def __init_subclass__(cls, **options: Any) -> None:
        cls.plugin_file = None if cls.is_built_in() else LOADING.get()
        super().__init_subclass__(**options)
        if cls.plugin_file:
            cls.plugin_file.classes.append(cls)
        if "kind" in options and not cls.is_built_in():
            # The source may be edited later, so the digests are taken now.
            _class_digests(cls)

    @classmethod
    def check_replacement(cls, new: type[Any]) -> None:
        """Allow a file or a notebook's cell to replace its own kinds when it runs again."""
        if cls.plugin_file and cls.plugin_file is new.plugin_file:
            raise ValueError(f"{cls.__name__} and {new.__name__} have the same kind, {cls.kind!r}")
        if _origin(cls) != _origin(new):
            warnings.warn(
                f"{_origin(new)} defines the kind {cls.kind!r}, and so does {_origin(cls)}",
                DuplicateKindWarning,
                stacklevel=1,
            )

    def model_post_init(self, context: Any) -> None:
        if not self.is_built_in():
            _refuse_misspelt_names(type(self))


def plugin_classes(sections: Iterable[tuple[str, object]]) -> list[type[Plugin]]:
    """The users' classes in a scenario."""
    return _users_only(type(section) for _, section in sections)


def fingerprints(classes: Iterable[type[Plugin]]) -> Fingerprints:
    return {f"{_base(one).__name__.lower()} {one.kind!r}": _fingerprint(one) for one in classes}


def loaded_fingerprints() -> Fingerprints:
    parts = Kinded.__subclasses__()
    return fingerprints(_users_only(one for part in parts for one in part.kinds.values()))


def compare_fingerprints(wanted: Mapping[str, Mapping[str, str]], found: Fingerprints) -> str:
    """What is wrong with the plugins that were found, or "" if they are the wanted ones."""
    for name, digests in wanted.items():
        if name not in found:
            return f"the plugin for the {name} is missing; name its file with --plugin"
        # A class from a notebook has no file, so only the digests that both have are compared.
        other = [key for key, digest in digests.items() if found[name].get(key, digest) != digest]
        if other:
            where = "" if other[0] in ("methods", "source") else f", in {other[0]}"
            return f"the plugin for the {name} has other code than the run's{where}"
    return ""


def files_to_load(classes: Iterable[type[Plugin]]) -> list[PluginFile]:
    """What another process must load to get these classes as they are here."""
    needed = {c.plugin_file for one in classes for c in one.__mro__ if issubclass(c, Plugin)}
    # A file that defines no class was loaded for its side effects, so it is needed too.
    needed |= {file for file in LOADED if not file.classes and file.path.exists()}
    order = {file.path: place for place, file in enumerate(LOADED)}
    files = sorted(filter(None, needed), key=lambda file: order.get(file.path, 0))
    for file in files:
        file.require_unchanged()
    return files


def _users_only(classes: Iterable[type]) -> list[type[Plugin]]:
    return [one for one in classes if issubclass(one, Plugin) and not one.is_built_in()]


def _origin(cls: type[Plugin]) -> str:
    """The file that defines the class, or else its module's name."""
    return getattr(sys.modules.get(cls.__module__), "__file__", None) or cls.__module__


def _base(cls: type[Plugin]) -> type[Plugin]:
    return next(base for base in Plugin.__subclasses__() if issubclass(cls, base))


def _users_classes(cls: type[Plugin]) -> list[type]:
    others = (one for one in cls.__mro__ if one not in _base(cls).__mro__)
    return [one for one in others if not one.__module__.startswith("hushnet.")]


def _methods(cls: type[Plugin]) -> dict[str, Callable[..., Any]]:
    """The user's own methods, without their decorators."""
    methods: dict[str, Callable[..., Any]] = {}
    for one in reversed(_users_classes(cls)):
        for name, member in sorted(vars(one).items()):
            function = inspect.unwrap(getattr(member, "fget", member))
            # From 3.14, Python adds a function that evaluates the class's annotations.
            written = inspect.isfunction(function) and function.__name__ != "__annotate__"
            if written and function.__module__ == one.__module__:
                methods[f"{one.__name__}.{name}"] = function
    return methods


def _fingerprint(cls: type[Plugin]) -> dict[str, str]:
    files = cls.plugin_file.digests if cls.plugin_file else {}
    by_name: dict[str, list[str]] = {}
    # Folders differ between machines, so a file is known by its name.
    for file, digest in files.items():
        by_name.setdefault(file.name, []).append(digest)
    return _class_digests(cls) | {name: " ".join(sorted(found)) for name, found in by_name.items()}


@cache
def _class_digests(cls: type[Plugin]) -> dict[str, str]:
    members = (item for one in _users_classes(cls) for item in sorted(vars(one).items()))
    constants = [(k, v) for k, v in members if k[0] != "_" and isinstance(v, int | float | str)]
    digests = {"methods": functions_digest(_methods(cls).values(), constants)}
    # A script or a notebook also has unrelated code, so its whole source is not digested.
    if cls.__module__ != "__main__":
        with suppress(OSError, InputError, SyntaxError):
            digests["source"] = content_digest(Path(_origin(cls)))
    return {key: digest for key, digest in digests.items() if digest}


@cache
def _refuse_misspelt_names(cls: type[Plugin]) -> None:
    """A name is misspelt if nothing uses it and it resembles one that hushnet would use."""
    base, functions = _base(cls), _methods(cls)
    methods = {name.rpartition(".")[2]: function for name, function in functions.items()}
    nearby = (
        one for method in functions.values() for one in (method, *method.__globals__.values())
    )
    used = {name for one in nearby if inspect.isfunction(one) for name in _names_in(one.__code__)}
    written = {name for one in _users_classes(cls) for name in vars(one)}
    unset = [name for name in vars(base) if name[0] != "_" and name not in written]
    inherited = next(one for one in cls.__mro__ if issubclass(one, Plugin) and one.is_built_in())
    candidates = {*methods, *cls.__class_vars__, *cls.model_fields} - {
        *dir(inherited),
        *inherited.model_fields,
    }
    for name in sorted(candidates - used):
        close = difflib.get_close_matches(name.lower(), unset, n=1, cutoff=0.8)
        if close and name[0] != "_" and (name in methods or close == ["vectorised"]):
            raise ValueError(
                f"nothing uses {cls.__name__}.{name}. Did you mean {close[0]!r}? "
                "If not, start its name with _"
            )


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)
