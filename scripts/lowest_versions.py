"""Print each requirement of pyproject.toml that has a lower bound, pinned to that bound's series."""

import re
import tomllib
from pathlib import Path

if __name__ == "__main__":
    project = tomllib.loads(Path("pyproject.toml").read_text())["project"]
    requirements = [
        *project["dependencies"],
        *(each for own in project["optional-dependencies"].values() for each in own),
    ]
    bounds = (re.match(r"([\w-]+)(?:\[.*\])?>=([\d.]+)", each) for each in requirements)
    print(*sorted({f"{found[1]}=={found[2]}.*" for found in bounds if found}), sep="\n")
