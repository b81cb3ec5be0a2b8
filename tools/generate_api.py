"""Write the files that are made from owencat's options and docstrings. Run it with `make api`."""

import subprocess
import sys
from pathlib import Path

from api_keywords import keywords_module
from api_reference import reference_page

import owencat

ROOT = Path(__file__).parents[1]
NOTICE = "Written by `make api`. Do not edit it; see tools/generate_api.py."


def package_stub() -> str:
    """The package imports its names when they are first used, which type checkers cannot follow."""
    imports = [
        f"from owencat.{home} import {name} as {name}" for name, home in owencat._HOMES.items()
    ]
    version = "from owencat.version import __version__ as __version__"
    return "\n".join([f'"""{owencat.__doc__}"""', *imports, version])


def tidied(path: str, source: str) -> str:
    """The source as `make lint` wants it, with its imports sorted and the unused ones removed."""
    source = f"# {NOTICE}\n{source}\n"
    for command in (["check", "--fix-only", "--select", "I,F401"], ["format"]):
        source = subprocess.check_output(
            [sys.executable, "-m", "ruff", *command, "--quiet", "--stdin-filename", path],
            input=source,
            encoding="utf-8",
            cwd=ROOT,
        )
    return source


def generated_files() -> dict[Path, str]:
    """Each file, and the text that it should have."""
    modules = {
        "src/owencat/__init__.pyi": package_stub(),
        "src/owencat/api/keywords.py": keywords_module(),
    }
    files = {ROOT / path: tidied(path, source) for path, source in modules.items()}
    return files | {ROOT / "docs/api.md": f"<!-- {NOTICE} -->\n\n{reference_page()}"}


if __name__ == "__main__":
    for path, text in generated_files().items():
        path.write_text(text, encoding="utf-8", newline="\n")
