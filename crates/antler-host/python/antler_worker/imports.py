"""Finds the objects that `langgraph.json` and `config.yaml` name, as `module:name` or `./file.py:name`."""

import importlib
import importlib.util
import sys
from pathlib import Path
from types import ModuleType
from typing import Any


def add_to_path(folder: Path, dependencies: list[str]) -> None:
    """Makes the project and its local dependencies importable, even if they are not installed."""
    candidates = [(folder / name).resolve() for name in [".", *dependencies]]
    roots = [root for root in candidates if root.is_dir()]
    unique_roots = [str(root) for root in dict.fromkeys(roots)]
    # An empty entry stands for the current directory, and is dropped.
    sys.path[:] = unique_roots + [entry for entry in sys.path if entry]
    sys.path += [str(root / "src") for root in roots if (root / "src").is_dir()]
    # A folder that is itself a package is imported from its parent.
    sys.path += [str(root.parent) for root in roots if (root / "__init__.py").is_file()]


def resolve(reference: str, folder: Path) -> Any:
    location, _, name = reference.rpartition(":")
    if not location:
        raise ValueError(f"expected module:name or ./file.py:name, not `{reference}`")
    is_file = location.endswith(".py") or "/" in location
    module = import_file((folder / location).resolve(), folder) if is_file else importlib.import_module(location)
    if not hasattr(module, name):
        raise AttributeError(f"{location} has nothing named `{name}`")
    return getattr(module, name)


def import_file(file: Path, folder: Path) -> ModuleType:
    """Imports a file as a module. Checkpoints refer to classes by module name, so that name depends only on the file's
    path within the project.
    """
    if not file.is_file():
        raise FileNotFoundError(f"there is no file {file}")
    root = import_root(file, folder)
    if str(root) not in sys.path:
        sys.path.append(str(root))
    name = ".".join(file.relative_to(root).with_suffix("").parts).removesuffix(".__init__")
    if imports_as(name, file):
        return importlib.import_module(name)
    # Another module has that name, or a folder's name is not one that Python can import.
    name = "antler_project_" + name.replace(".", "_")
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, file)
        if not (spec and spec.loader):
            raise ImportError(f"{file} is not a Python file")
        sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(sys.modules[name])
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def import_root(file: Path, folder: Path) -> Path:
    """Returns the parent of the file's outermost package, or else the project's `src` folder, or else the project
    folder.
    """
    root = file.parent
    while (root / "__init__.py").is_file() and root != folder and root != root.parent:
        root = root.parent
    if root != file.parent:
        return root
    return next((base for base in (folder / "src", folder) if file.is_relative_to(base)), root)


def imports_as(name: str, file: Path) -> bool:
    """Whether `import name` would load `file`. This runs none of the project's code."""
    top_level, *submodules = name.split(".")
    try:
        spec = importlib.util.find_spec(top_level) if top_level else None
    except ValueError:
        return False
    if spec is None:
        return False
    if not submodules:
        return bool(spec.origin) and Path(spec.origin or "").resolve() == file
    packages = [Path(location).resolve().joinpath(*submodules) for location in spec.submodule_search_locations or []]
    return any(file in (package.with_name(package.name + ".py"), package / "__init__.py") for package in packages)


def install_command(error: ModuleNotFoundError, folder: Path) -> str:
    """The command that most likely installs what is missing."""
    if (folder / "uv.lock").exists():
        return "uv sync"
    if (folder / "pyproject.toml").exists():
        return f"{sys.executable} -m pip install -e {folder}"
    if (folder / "requirements.txt").exists():
        return f"{sys.executable} -m pip install -r {folder / 'requirements.txt'}"
    top_level = (error.name or "PACKAGE").partition(".")[0]
    return f"{sys.executable} -m pip install {top_level.replace('_', '-')}"
