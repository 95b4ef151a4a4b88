"""What identifies a plugin: the code that it can run, among the user's own files. Comments and layout do not count."""

import ast
import hashlib
import inspect
import site
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from importlib.machinery import PathFinder
from pathlib import Path
from types import CodeType, FunctionType, ModuleType

_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
_LOOKS_UP_NAMES = {"getattr", "globals", "vars", "eval", "__dict__", "__subclasses__", "import_module"}
_LIBRARIES = [
    *map(Path, (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())),
    *(Path(__file__).parents[2] / package for package in ("acan_data", "acan_train")),
]


def code_digest(plugin: type) -> str:
    module = sys.modules.get(plugin.__module__)
    if file := getattr(module, "__file__", None):
        files, facts = own_files(Path(file)), []
    else:  # A notebook has no file.
        reached = list(_reached_from(plugin, plugin.__module__, set()))
        files = {own: "" for each in reached if isinstance(each, Path) for own in own_files(each)}
        facts = [each for each in reached if not isinstance(each, Path)]
    code = _code_in_use(list(files), {*plugin.__qualname__.split("."), *(each for each in facts if type(each) is str)})
    return hashlib.sha256(ascii((code, facts, getattr(plugin, "revision", 1))).encode()).hexdigest()[:12]


def own_files(first: Path) -> dict[Path, str]:
    """`first`, and each file of the user's that it imports, however indirectly, with the name that imports it."""
    package = next((parent for parent in reversed(first.parents) if (parent / "__init__.py").exists()), None)
    search, files, waiting = [str((package or first).parent), *sys.path], {first: ""}, [first]
    while waiting:
        for name, folders in _imports_of(waiting.pop(), search):
            for module, file in _files_of(name, folders):
                is_own = file.is_relative_to(package or first) or not any(map(file.is_relative_to, _LIBRARIES))
                if is_own and file not in files:
                    files[file] = module if folders is search else ""
                    waiting.append(file)
    return files


def _imports_of(path: Path, search: list[str]) -> Iterator[tuple[str, list[str]]]:
    """Each name that may be a module, and the folders in which it is looked for."""
    for node in ast.walk(_parsed(path)):
        if isinstance(node, ast.Import):
            yield from ((alias.name, search) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            folders = [str(path.parents[node.level - 1])] if node.level else search
            yield from ((f"{node.module or ''}.{alias.name}".lstrip("."), folders) for alias in node.names)
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith(("import_module", "__import__")):
            yield from ((str(name.value), search) for name in node.args[:1] if isinstance(name, ast.Constant))


def _files_of(name: str, folders: list[str]) -> Iterator[tuple[str, Path]]:
    """Those that importing `name` would run. None is run."""
    parts = name.split(".")
    for count, part in enumerate(parts, start=1):
        if not (spec := PathFinder.find_spec(part, folders)):
            return
        if spec.origin and spec.origin.endswith(".py"):
            yield ".".join(parts[:count]), Path(spec.origin)
        folders = list(spec.submodule_search_locations or ())


def _code_in_use(files: list[Path], mentioned: set[str]) -> list[str]:
    """The files' statements, without the functions and classes that none of the others mentions."""
    statements = [each for file in files for each in _parsed(file).body if not _is_a_main_guard(each)]
    used: set[ast.stmt] = set()
    while new := [each for each in statements if each not in used and _may_run(each, mentioned)]:
        used.update(new)
        fields = (value for each in new for node in ast.walk(each) for _, value in ast.iter_fields(node))
        mentioned = mentioned | {value for value in fields if isinstance(value, str)}
    return sorted(ast.unparse(each) for each in statements if each in used and isinstance(each, _Definition)) + [
        ast.unparse(each) for each in statements if not isinstance(each, _Definition)
    ]


def _may_run(statement: ast.stmt, mentioned: set[str]) -> bool:
    if not isinstance(statement, _Definition):
        return True
    return bool(statement.name in mentioned or statement.decorator_list or mentioned & _LOOKS_UP_NAMES)


def _is_a_main_guard(statement: ast.stmt) -> bool:
    is_a_guard = isinstance(statement, ast.If) and ast.unparse(statement.test) == "__name__ == '__main__'"
    return is_a_guard and not any(isinstance(node, ast.ClassDef) for node in ast.walk(statement))


def _parsed(path: Path) -> ast.Module:
    """Without docstrings. A file that does not parse counts as empty, since importing it gives the better message."""
    tree = ast.Module([], [])
    with suppress(SyntaxError):
        tree = ast.parse(path.read_bytes())
    for node in ast.walk(tree):
        if isinstance(body := getattr(node, "body", None), list):
            body[:] = [each for each in body if not isinstance(each, ast.Pass) and not _is_a_docstring(each)]
    return tree


def _is_a_docstring(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


def _reached_from(value: object, notebook: str, seen: set[int]) -> Iterator[object]:
    """The code and the constants that a notebook's `value` refers to, and the files of the user's that it uses."""
    if isinstance(value, int | float | str | bytes | None):
        yield value
    elif isinstance(value, list | tuple | dict):
        for each in value.items() if isinstance(value, dict) else value:
            yield from _reached_from(each, notebook, seen)
    elif isinstance(value, CodeType):
        yield value.co_code
        yield from _reached_from((*value.co_names, *value.co_consts), notebook, seen)
    elif isinstance(
        value := getattr(value, "fget", None) or getattr(value, "__func__", value), ModuleType | FunctionType | type
    ):
        if id(value) in seen:
            return
        seen.add(id(value))
        if isinstance(value, ModuleType) or value.__module__ != notebook:
            file = Path(getattr(inspect.getmodule(value), "__file__", None) or _LIBRARIES[0])
            yield from [value.__name__] if any(map(file.is_relative_to, _LIBRARIES)) else [value.__name__, file]
        elif isinstance(value, type):
            members = {name: each for name, each in vars(value).items() if name not in ("__doc__", "__firstlineno__")}
            public = {name: each for name, each in members.items() if callable(each) or not name.startswith("_")}
            yield from _reached_from([public, value.__bases__], notebook, seen)
        else:
            names = [each for each in _reached_from(value.__code__, notebook, seen) if each != value.__doc__]
            yield from names
            used = [value.__globals__.get(name) for name in names if isinstance(name, str)]
            yield from _reached_from([used, value.__defaults__], notebook, seen)
