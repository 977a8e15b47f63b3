"""Writes the bytecode that light-agent.py reads. Run it with `python -OO -X no_debug_ranges`.

Beside docstrings, it leaves out the hints that only a type checker reads. The hints of a function
take as much memory as a small function.
"""

import ast
import pkgutil
from importlib import import_module
from importlib.machinery import SourceFileLoader

# An agent imports these inside functions.
LATE_IMPORTS = """asyncio.log encodings.idna numpy.ma numpy.random psutil pydantic.type_adapter
zmq.auth.thread"""


class WithoutHints(ast.NodeTransformer):
    def __init__(self, path):
        # The classes of that module only describe dictionaries. Any other class may be a model.
        self.keeps_fields = not path.endswith("pydantic_core/core_schema.py")

    def visit_AnnAssign(self, node):
        return node if self.keeps_fields or node.value else ast.copy_location(ast.Pass(), node)

    def visit_FunctionDef(self, node):
        if any(getattr(one, "id", "") == "overload" for one in node.decorator_list):
            return ast.copy_location(ast.Pass(), node)
        node.returns = None
        return self.generic_visit(node)

    def visit_arg(self, node):
        node.annotation = None
        return node


def source_to_code(loader, source, path, *_, **__):
    return compile(WithoutHints(path).visit(ast.parse(source)), path, "exec", dont_inherit=True)


# Importing a module writes its bytecode, and that of everything that it imports.
SourceFileLoader.source_to_code = source_to_code
import_module("hushnet.cli.main").build_parser()
for package in ("hushnet.agents", "hushnet.protocol"):
    for module in pkgutil.walk_packages(import_module(package).__path__, f"{package}."):
        import_module(module.name)
for name in LATE_IMPORTS.split():
    import_module(name)
