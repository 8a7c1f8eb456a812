"""Creates a thread's virtual environment, or points an existing one at another Python and keeps its packages.

The `venv` module is not used, because two commands may do this at once: here each file is replaced atomically.
"""

import os
import site
import sys
from pathlib import Path

environment = Path(sys.argv[1])
python_on_path = sys.argv[2]
interpreter = Path(sys.executable).resolve()
version = f"python{sys.version_info.major}.{sys.version_info.minor}"
site_packages = f"lib/{version}/site-packages"
staged = environment / f".staged-{os.getpid()}"


def write(name: str, text: str) -> None:
    staged.write_text(text)
    staged.replace(environment / name)


def link(name: str, target: object) -> None:
    staged.symlink_to(str(target))
    staged.replace(environment / name)


for folder in ("bin", site_packages):
    (environment / folder).mkdir(parents=True, exist_ok=True)
write("pyvenv.cfg", f"home = {interpreter.parent}\ninclude-system-site-packages = true\n")
write("pip.conf", "[global]\ndisable-pip-version-check = true\n")

# Python runs the lines of a .pth file that start with `import`. A toolbox that was built for another version of Python
# has no `site_packages` folder for this version, so its line adds no packages.
lines = [f"import os, site; 'TOOLBOX_DIR' in os.environ and site.addsitedir(os.environ['TOOLBOX_DIR'] + '/{site_packages}')"]
if sys.prefix != sys.base_prefix:
    # The system's Python is itself in a virtual environment, as in many images.
    lines += [f"import site; site.addsitedir({folder!r})" for folder in site.getsitepackages([sys.prefix])]
write(f"{site_packages}/toolbox.pth", "\n".join(lines) + "\n")

for name in ("python", "python3"):
    link(f"bin/{name}", interpreter)
# `python.sh` reads this link to tell whether the environment is complete and up to date, so it is created last.
link("system-python", Path(python_on_path).resolve())
