"""`hushnet`, for an agent that has no plugins, with less private memory and a quicker start.

The entrypoint runs this with `python -OO`, which loads what compile-light.py wrote. That and the
settings below hold for the whole process, so they would also change what a user's code does.
"""

import gc
import os
import sys
from importlib import import_module
from types import ModuleType

# The libraries that import these work without them. CURVE does not use OpenSSL.
ABSENT = "ssl _hashlib _interpreters _pickle _uuid bz2 compression.zstd ctypes lzma"
# NumPy imports its modules `numpy.lib._*_impl` only to list their functions.
UNLISTED = """arraypad arraysetops function_base histograms index_tricks nanfunctions npyio
polynomial shape_base stride_tricks twodim_base type_check ufunclike utils"""


class Unlisted(ModuleType):
    """Takes a module's place until something other than its list of names is needed."""

    __all__ = ()

    def __getattr__(self, name):
        if name.startswith("__"):
            raise AttributeError(name)
        if sys.modules[self.__name__] is self:
            del sys.modules[self.__name__]
        return getattr(import_module(self.__name__), name)


# The start makes fewer objects than this and almost no garbage, so it needs no collection.
gc.set_threshold(100_000)
# Pydantic would otherwise look for its plugins, and for the system's time zones.
os.environ.update(PYDANTIC_DISABLE_PLUGINS="1", PYTHONTZPATH="")
sys.modules.update(dict.fromkeys(ABSENT.split()))
if sys.version_info >= (3, 15):
    sys.set_lazy_imports("all")
    # `mtrand` is the legacy generator, which hushnet never uses.
    for name in ("numpy.random.mtrand", *(f"numpy.lib._{n}_impl" for n in UNLISTED.split())):
        sys.modules[name] = Unlisted(name)

from hushnet.cli.main import main  # noqa: E402

sys.exit(main())
