import re
import subprocess
import sys

from tissuebench.bench.execution.runner import SCORING_CODE
from tissuebench.bench.hashing import PACKAGE_ROOT
from tissuebench.bench.reach import reached
from tissuebench.bench.study.methods import our_code

START = """
from typing import TYPE_CHECKING
import numpy, tissuebench.a.absolute
from . import sibling, member
if TYPE_CHECKING:
    from . import typed
else:
    from . import otherwise
NEEDS = ("tissuebench.a.needed", "tissuebench. is prose")
def late():
    from ..b.deep.leaf import name
"""


def reached_from(*patterns):
    files = [file for pattern in patterns for file in PACKAGE_ROOT.glob(pattern)]
    return {str(file.relative_to(PACKAGE_ROOT)) for file in reached(files)}


def test_every_form_of_import_is_followed(tmp_path):
    wanted = {
        "a/start.py": START,
        "a/__init__.py": "from .eager import *",
        "a/sibling.py": "from .start import late",
        "b/deep/leaf.py": "from tissuebench.b import broken",
        "b/broken.py": "def (",
    }
    empty = ["a/absolute", "a/eager", "a/needed", "a/otherwise", "b/__init__", "b/deep/__init__"]
    wanted |= {f"{name}.py": "" for name in empty}
    for name, text in (wanted | {"a/typed.py": "", "a/numpy.py": "", "b/other.py": ""}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert reached([tmp_path / "a/start.py"], tmp_path) == sorted(tmp_path / n for n in wanted)


def test_a_method_depends_on_its_own_code_and_a_users_on_all():
    hergast = {"methods/builtin/hergast.py", "methods/nn/hergast.py", "methods/dic.py"}
    assert hergast < reached_from(*our_code("hergast-released"))
    assert hergast < reached_from(*our_code("mine.py:embed"))
    assert not hergast & reached_from(*our_code("eags"))
    assert not hergast & reached_from(SCORING_CODE)


def test_nothing_that_scoring_loads_is_missed():
    modules = [
        f"tissuebench.bench.scoring.{file.stem}"
        for file in PACKAGE_ROOT.glob("bench/scoring/[a-z]*.py")
    ]
    code = f"""import sys, {", ".join(modules)}
print(*(m.__file__ for n, m in sys.modules.items() if n.startswith("tissuebench.")), sep="\\n")"""
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).splitlines()
    assert set(loaded) <= {str(PACKAGE_ROOT / name) for name in reached_from(SCORING_CODE)}
    assert "methods/communities.py" in reached_from(SCORING_CODE)  # imported only when it clusters


def test_methods_find_code_and_data_in_no_way_that_reading_them_misses():
    hidden = re.compile(r"import_module|__import__|__file__|importlib|(builtin|shipped)_methods")
    files = PACKAGE_ROOT.glob("methods/**/*.py")
    assert {file.name for file in files if hidden.search(file.read_text())} == {
        "__init__.py",
        "registry.py",
    }
