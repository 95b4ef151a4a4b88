"""Plugins that are not installed: a class given as `file.py:Class`, or the class itself.

Such a plugin gets a name like `MyMethod@1a2b3c4d`, and only that name is stored in runs and models. Which file it
stands for is noted in the user's own settings, so nothing that is downloaded or copied can make acan run a file.
"""

import hashlib
import os
import re
import sys
import traceback
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from huggingface_hub import constants

from acan_data.errors import AcanError
from acan_data.system.files import write_atomically
from acan_train.plugins.identity import own_files

FILES_VARIABLE = "ACAN_PLUGINS"
_IN_A_FILE, _NAME = re.compile(r"(.+\.py):(\w+)"), re.compile(r"\w+@[0-9a-f]{8}")
_classes: dict[str, type] = {}


def is_local(name: str) -> bool:
    return bool(_NAME.fullmatch(name))


def register(plugin: Any, folder: Path | None = Path()) -> Any:
    """The name of a class, or of `file.py:Class` with the file in `folder`. Anything else is returned as it is.

    Without a `folder`, a file is refused.
    """
    if isinstance(plugin, type):
        _classes[name := f"{plugin.__name__}@{_digest(plugin.__module__)}"] = plugin
        return name
    if not (isinstance(plugin, str) and (match := _IN_A_FILE.fullmatch(plugin))):
        return plugin
    if folder is None:
        raise AcanError(
            f"A recipe in a run's folder names the Python file {match[1]}, and acan runs no code that came with a run. "
            "If you trust the file, copy the recipe to a folder of your own, and give the file's path in that copy."
        )
    path = (folder / Path(match[1]).expanduser()).resolve()
    _classes[name := f"{match[2]}@{_digest(path)}"] = _class_in(path, match[2])
    with suppress(OSError):  # Without the note, later commands say how to name the file.
        write_atomically(_note_of(name), os.fsencode(path))
    return name


def load(name: str) -> Any:
    if name not in _classes:
        class_name = name.partition("@")[0]
        files = [Path(text) for text in os.environ.get(FILES_VARIABLE, "").split(os.pathsep) if text]
        files += [Path(os.fsdecode(_note_of(name).read_bytes()))] if _note_of(name).exists() else []
        if not (holders := [path for path in files if path.is_file() and hasattr(_module(path), class_name)]):
            raise AcanError(
                f"This needs the plugin {class_name}, which is not installed. Set the environment variable "
                f"{FILES_VARIABLE} to the Python file that defines that class."
            )
        _classes[name] = _class_in(holders[0], class_name)
    return _classes[name]


def _class_in(path: Path, name: str) -> type:
    if not path.is_file():
        raise AcanError(f"The plugin's file {path} does not exist.")
    if not isinstance(found := getattr(_module(path), name, None), type):
        raise AcanError(f"{path} defines no class {name}.")
    return found


def _module(path: Path) -> ModuleType:
    """It is run again once it, or a file that it imports, was edited."""
    files = own_files(path)
    return _executed(path, tuple(filter(None, files.values())), *map(Path.read_bytes, files))


@cache
def _executed(path: Path, imported: tuple[str, ...], source: bytes, *other_sources: bytes) -> ModuleType:
    module = sys.modules[f"acan_plugin_{_digest(path)}"] = ModuleType(f"acan_plugin_{_digest(path)}")
    module.__file__ = str(path)
    for name in [name for name in sys.modules if name.partition(".")[0] in imported]:
        del sys.modules[name]  # It may be from before an edit, or from beside another plugin.
    sys.path.insert(0, str(path.parent))  # It may import the files beside it, as a script may.
    try:
        exec(compile(source, path, "exec"), vars(module))
    except Exception as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
        where = f", line {lines[-1]}," if lines else ""
        raise AcanError(f"The plugin's file {path}{where} fails with {type(error).__name__}: {error}") from error
    finally:
        sys.path.remove(str(path.parent))
        sys.path.append(str(path.parent))  # For what it imports later.
    return module


def _note_of(name: str) -> Path:
    return Path(constants.HF_HOME, "acan", "plugins", name)


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:8]
