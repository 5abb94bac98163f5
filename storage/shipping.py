"""The code that a folder carries for `trust_remote_code=True`.

transformers cannot reach a subfolder, so `memory/trie.py` ships as `memory_trie_amn.py`, with its imports rewritten.
"""

import re
from pathlib import Path

_RELATIVE_IMPORT = re.compile(r"(?m)^( *from )(\.+)([\w.]+)(?= import )")


def shipped_code() -> dict[str, str]:
    """The model's file and all that it reaches by relative imports, by file name. Flat code gives itself again.

    transformers copies by the same rule, so a model that was loaded as remote code has every one of these beside it.
    """
    here = Path(__file__).absolute()
    root = here.parent if here.stem.endswith("_amn") else here.parents[1]
    code: dict[str, str] = {}

    def ship(path: Path) -> str:
        module = "_".join(path.relative_to(root).with_suffix("").parts).removesuffix("_amn") + "_amn"

        def flat_import(match: re.Match[str]) -> str:
            target = path.parents[len(match[2]) - 1].joinpath(*match[3].split(".")).with_suffix(".py")
            return f"{match[1]}.{ship(target)}"

        if (name := f"{module}.py") not in code:
            code[name] = ""  # ends a cycle
            code[name] = _RELATIVE_IMPORT.sub(flat_import, path.read_text("utf-8"))
        return module

    ship(root / "modeling_amn.py")
    return code
