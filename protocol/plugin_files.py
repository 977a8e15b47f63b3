"""Loads users' own Python files. Only a local command line or program ever names one."""

import os
import sys
import traceback
import zlib
from contextlib import redirect_stdout
from importlib.machinery import SourceFileLoader
from importlib.util import module_from_spec, spec_from_loader
from pathlib import Path

from protocol.errors import InputError
from protocol.paths import from_home

# The files loaded so far. Processes that this one starts are given the same.
LOADED: list[Path] = []
_NOT_THE_USERS = ("agents", "contextlib", "coordinator", "hushnet", "importlib", "protocol")


def load_plugin(path: str | os.PathLike[str]) -> None:
    """Run a file, so that the kinds it defines can be named in a scenario."""
    file = from_home(path).resolve()
    if not file.is_file():
        raise InputError(f"the plugin {path} is not a file")
    name = f"hushnet_plugin_{zlib.crc32(os.fsencode(file)):08x}"
    loader = SourceFileLoader(name, str(file))
    spec = spec_from_loader(name, loader)
    assert spec is not None
    module = sys.modules[name] = module_from_spec(spec)
    try:
        with redirect_stdout(sys.stderr):
            # Compiled from the source each time: a cached copy may be older than a quick edit.
            exec(loader.source_to_code(file.read_bytes(), str(file)), vars(module))
    except Exception as error:
        raise InputError(f"the plugin {path} failed to load:\n{users_traceback(error)}") from None
    if file not in LOADED:
        LOADED.append(file)


def users_traceback(error: BaseException) -> str:
    """The traceback from where hushnet first called the user's code."""
    frames = error.__traceback__
    while frames and frames.tb_frame.f_globals.get("__name__", "").split(".")[0] in _NOT_THE_USERS:
        frames = frames.tb_next
    return "".join(traceback.format_exception(type(error), error, frames)).rstrip()
