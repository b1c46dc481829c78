"""Whatever a method used counts, and nothing else does."""

import os
import shutil
import socket
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from tissuebench.bench.freshness.agreement import Version
from tissuebench.bench.usage import footprint, modules, places, recording, states
from tissuebench.bench.usage.recording import Recording
from tissuebench.bench.util.hashing import PACKAGE_ROOT, file_digest

pytestmark = pytest.mark.linux

FILES = {
    "helper.py": "VALUE = 1",
    "tool.py": "import helper",
    "tool.sh": ". ./settings.sh",
    "tool.R": 'source("helper.R")',
    "helper.R": "value <- 1",
    "settings.sh": "VALUE=1",
    "model/weights.bin": "1",
    "../src/library.py": "",
}
POOL = """
from concurrent.futures import ProcessPoolExecutor
with ProcessPoolExecutor(1) as pool:
    pool.submit(exec, "import helper").result()
"""
# What the method does, and the file that is then written.
USES = {
    "a module": ("import helper", "helper.py"),
    "one elsewhere": ("sys.path.append('../src'); import library", "../src/library.py"),
    "one in a fork": (POOL, "helper.py"),
    "a script's import": ("sh('PYTHON tool.py')", "helper.py"),
    "a module run by name": ("sh('PYTHON -m tool')", "tool.py"),
    "an isolated Python": ("sh('PYTHON -E -S tool.py')", "helper.py"),
    "a shell's file": ("sh('sh tool.sh')", "settings.sh"),
    "R's file": ("sh('Rscript tool.R')", "helper.R"),
    "weights": ("open('model/weights.bin').read()", "model/weights.bin"),
    "weights, from C": (
        "import ctypes; ctypes.CDLL(None).fopen(b'model/weights.bin', b'r')",
        "model/weights.bin",
    ),
    "weights, by descriptor": (
        "os.open('weights.bin', os.O_RDWR, dir_fd=os.open('model', os.O_PATH))",
        "model/weights.bin",
    ),
    "weights, by its own link": (
        "sh('ln -s model link; cat link/weights.bin; rm link')",
        "model/weights.bin",
    ),
    "a source file's date": ("os.path.getmtime('tool.sh')", "tool.sh"),
    "a listing": ("glob.glob('model/*')", "model/more.bin"),
    "a listing of its own folder": ("import helper; glob.glob('*.pt')", "new.pt"),
    "a program's listing": ("import helper; sh('ls')", "new.pt"),
    "an absent file": ("os.path.exists('checkpoint')", "checkpoint"),
    "an absent module": ("try: import faster\nexcept ImportError: pass", "faster.py"),
    "a module that is shadowed": ("import colorsys", "colorsys.py"),
    "a cache that it would use": (
        "os.path.exists('cache/w') or sh('mkdir cache; echo 1 > cache/w'); open('cache/w').read()",
        "cache/w",
    ),
    "weights in a folder that it made": (
        "os.makedirs('checkpoints', exist_ok=True); os.path.exists('checkpoints/w')",
        "checkpoints/w",
    ),
    "a hidden file's listing": ("os.listdir('model')", "model/.local"),
    "a script, after a move into the folder": (
        "sh('mv $(mktemp) .; mv $(mktemp) PROJECT'); import helper; open('PROJECT/tool.sh')",
        "tool.sh",
    ),
    "weights in a folder that it failed to remove": (
        "sh('rmdir PROJECT/model || cat PROJECT/model/weights.bin')",
        "model/weights.bin",
    ),
    "weights that it failed to replace": (
        "sh('touch new; mv -n new model/weights.bin; cat model/weights.bin')",
        "model/weights.bin",
    ),
    "weights that it renamed": ("sh('mv model/weights.bin w; cat w')", "model/weights.bin"),
    "a file that it adds to and reads": ("sh('echo 1 >> seen; cat seen')", "seen"),
    "weights in a shared folder that it made": (
        "os.mkdir('PROJECT/made'); os.path.exists('PROJECT/made/w')",
        "made/w",
    ),
}
SCRATCH = """
import helper, importlib.metadata, tempfile
importlib.metadata.entry_points()
sh("PYTHON tool.py; sh tool.sh; echo 1 > out.tmp; cat out.tmp")
os.replace("out.tmp", "out.txt"), open("out.txt").read()
open("calls.txt", "a").write("called")
os.makedirs("figures", exist_ok=True)
with tempfile.TemporaryDirectory() as folder:
    shutil.copy("model/weights.bin", folder)
"""


@pytest.mark.parametrize("use", USES)
def test_a_change_to_what_was_used_is_seen_and_named(project, use):
    code, file = USES[use]
    if "Rscript" in code and not shutil.which("Rscript"):
        pytest.skip("needs R")
    project.write(FILES)
    assert project.run(code.replace("PROJECT", str(project.path))).unknown == ""
    assert project.change() is None
    project.write({file: "changed"})
    folder = "model" if "model/" in file else "the study's folder"
    assert project.change().startswith(folder if "listing" in use else file)


def test_nothing_else_counts_and_the_project_may_move(project, tmp_path):
    project.write(FILES | {"calls.txt": "", "figures/old.png": ""})
    first = project.run(SCRATCH)
    project.write(dict.fromkeys(["other.py", "notes.txt", "calls.txt", "out.txt", "model/b"], "2"))
    shutil.rmtree(project.path / "figures")
    os.utime(project.path / "helper.py", (0, 0))
    assert project.change() is None
    (project.path / "figures").mkdir()
    assert project.run(SCRATCH) == first  # so a study's runs share one list

    project.path = project.path.parent.rename(tmp_path / "renamed") / project.path.name
    assert project.change() is None
    project.write({"helper.py": "VALUE = 2"})
    assert project.change() == "helper.py changed"


def test_a_copy_of_the_project_still_depends_on_the_original(project, tmp_path):
    project.write(FILES)
    project.run(f"open('{project.path}/model/weights.bin').read()")
    original, project.path = project.path, shutil.copytree(project.path, tmp_path / "copy")
    assert project.change() is None
    (original / "model/weights.bin").write_text("2")
    assert project.change() == f"{original}/model/weights.bin changed"


def test_a_link_that_is_pointed_elsewhere_is_a_change(project):
    project.write({"v1/weights": "1", "v2/weights": "2"})
    (link := project.path / "current").symlink_to("v1")
    project.run("open(os.path.realpath('current') + '/weights').read()")
    link.unlink()
    link.symlink_to("v2")
    assert project.change() == "current changed"


def test_an_installed_package_is_known_by_its_files_and_version(project, monkeypatch):
    def install(name, version, code=""):
        metadata = f"Name: {name}\nVersion: {version}"
        project.write({f"site-packages/{name}-{version}.dist-info/METADATA": metadata})
        project.write({f"site-packages/{name}.py": code})

    monkeypatch.setenv("PYTHONPATH", str(project.path / "site-packages"))
    install("wrapped", "1.0")
    project.run("import wrapped, importlib.metadata; importlib.metadata.entry_points()")
    assert project.recording.main_versions["wrapped"] == "1.0"
    install("unrelated", "2.0")
    assert project.change() is None
    install("wrapped", "1.0", "patched = True")
    assert project.change() == "the package wrapped changed"


def test_the_variables_that_decide_what_runs_count(project, monkeypatch):
    project.write({"a/library.py": "", "b/library.py": "", "a/tool": "", "b/tool": "", "c/x": ""})
    for folder in "ab":
        (project.path / folder / "tool").chmod(0o755)
    usual = os.environ["PATH"]
    shell = {"PYTHONPATH": "a", "PATH": f"{project.path}/a:{usual}", "NOISE": "secret"}

    def change_with(**variables):
        for name, value in (shell | variables).items():
            monkeypatch.setenv(name, value)
        return project.change() if variables else None

    change_with()
    usage = project.run("import library; sh('tool $NOISE $SPREAD')")
    assert "secret" not in usage.model_dump_json()
    assert change_with(UNUSED="1", PYTHONPATH="c:a", PATH=f"/absent:{shell['PATH']}") is None
    assert change_with(PYTHONPATH="b:a") == "PYTHONPATH changed"
    assert change_with(PATH=f"{project.path}/b:{usual}") == "the PATH leads to another tool"
    assert change_with(NOISE="2") == "the variable NOISE changed"
    assert change_with(SPREAD="1") == "the variable SPREAD changed"


def test_a_server_cannot_be_checked_unless_the_method_started_it(project):
    own = """
    import socket
    server = socket.create_server(("127.0.0.1", 0))
    socket.create_connection(server.getsockname())
    """
    assert project.run(own).unknown == ""
    with socket.create_server(("127.0.0.1", 0)) as server:
        usage = project.run(f"import socket; socket.create_connection({server.getsockname()})")
    assert usage.unknown == "it talks to a server"


def test_a_variable_that_only_a_library_names_counts(project, monkeypatch):
    library = "import os; os.environ.get('NOISE_LEVEL'), os.getenv('HOME'), dict(os.environ)"
    project.write({"site-packages/tool.py": library})
    project.write({"site-packages/tool-1.0.dist-info/METADATA": "Name: tool\nVersion: 1.0"})
    monkeypatch.setenv("PYTHONPATH", str(project.path / "site-packages"))
    monkeypatch.setenv("UNRELATED", "1")
    project.run("import tool")
    monkeypatch.setenv("UNRELATED", "2")
    monkeypatch.setenv("HOME", "/elsewhere")
    assert project.change() is None
    for name in ("TOOL_ONLY_READ_FROM_C", "NOISE_LEVEL"):
        monkeypatch.setenv(name, "1")
        assert project.change() == f"the variable {name} changed"


def test_a_look_at_a_file_reads_little_and_a_growing_one_changes_nothing(project):
    project.write({"atlas.h5ad": "", "job.log": "1", "progress.txt": "1"})
    os.truncate(project.path / "atlas.h5ad", 2**40)  # reading this whole would take an hour
    code = f"""
    list(map(os.path.isfile, os.listdir()))
    # Through a descriptor's name, so that it looks like another job's writing.
    descriptor = os.open("{project.path}/progress.txt", os.O_PATH)
    open(f"/proc/self/fd/{{descriptor}}", "a").write("2")
    """
    project.run(code)
    project.write({"job.log": "12", "progress.txt": "123"})
    assert (project.recording.changed_meanwhile, project.change()) == (None, None)
    os.truncate(project.path / "atlas.h5ad", 2**30)
    assert project.change() == "atlas.h5ad changed"


def test_python_alone_sees_modules_and_files(project):
    project.write(FILES)
    usage = project.run("import helper; open('model/weights.bin'); open('a', 'w')", traced=False)
    own = {Path(place).name for place in usage.files if place.startswith(str(project.path))}
    assert own == {"mine.py", "helper.py", "weights.bin"}


def test_a_file_changed_after_it_was_read_never_passes_for_the_new_one(project):
    project.write(FILES)
    project.run("import helper")
    project.write({"helper.py": "VALUE = 22"})
    late = Recording(replace(project.recording.footprint))
    project.usage = late.usage
    assert late.changed_meanwhile == project.change().removesuffix(" changed") == "helper.py"


def test_an_edit_that_keeps_size_and_date_is_run_and_seen(project):
    project.write(FILES)
    subprocess.run([sys.executable, "-m", "py_compile", project.path / "helper.py"], check=True)
    before, status = file_digest(project.path / "helper.py"), (project.path / "helper.py").stat()
    project.write({"helper.py": "VALUE = 2"})
    os.utime(project.path / "helper.py", ns=(status.st_atime_ns, status.st_mtime_ns))
    assert file_digest(project.path / "helper.py") != before
    project.run("""sh('PYTHON -c "import helper; assert helper.VALUE == 2"')""")


def test_a_childs_own_sitecustomize_still_runs(project, monkeypatch):
    project.write({"site/sitecustomize.py": "import sys; sys.customised = True"})
    monkeypatch.setenv("PYTHONPATH", str(project.path / "site"))
    project.run("""sh('PYTHON -c "import sys; sys.customised"')""")
    project.write({"site/sitecustomize.py": ""})
    assert project.change() == "site/sitecustomize.py changed"


def test_only_our_own_code_is_read_without_its_comments(tmp_path, monkeypatch):
    code = (PACKAGE_ROOT / "methods/builtin/pca.py").read_text()
    commented = code.replace("ignores position", "ignores place") + "# a note\n"
    texts = code, commented, code.replace("= 50", "= 40")

    def distinct():
        for number, text in enumerate(texts):
            (tmp_path / f"{number}.py").write_text(text)
        first, *others = (states.state_of("read", f"{tmp_path}/{n}.py") for n in range(3))
        return [other != first for other in others]

    assert distinct() == [True, True]
    monkeypatch.setattr(states, "OUR_FOLDERS", (f"{tmp_path}/",))
    assert distinct() == [False, True]


def test_versions_differ_by_what_they_share_wherever_it_lay(project, monkeypatch):
    project.write(FILES | {"../same/library.py": "", "../other/library.py": "VALUE = 2"})

    def usage(copy, library):
        project.path = shutil.copytree(project.path, project.path.with_name(copy))
        monkeypatch.setenv("PYTHONPATH", str(project.path.with_name(library)))
        return project.run("import helper, library")

    version = Version([])
    assert version.admit(usage("a", "src")) is version.admit(usage("b", "same")) is None
    assert version.admit(other := usage("c", "other")) == "library.py"
    assert version.admit(other, "a variant that asks for it") is None
    project.write({"helper.py": "VALUE = 2"})
    assert version.admit(usage("d", "src")) == "helper.py"


def test_a_large_file_is_not_read_again_while_its_stamp_holds(project, monkeypatch):
    monkeypatch.setattr(states, "LARGE_BYTES", 1)
    project.write({"model/weights.bin": "\0"})
    project.run("open('model/weights.bin')")
    read = []
    monkeypatch.setattr(
        states, "file_digest", lambda path: read.append(Path(path).name) or file_digest(path)
    )
    assert (project.change(), "weights.bin" in read) == (None, False)
    project.write({"model/weights.bin": "2"})
    assert project.change() == "model/weights.bin changed"


def test_a_stamp_does_not_vouch_for_a_file_that_changed_after_it_was_read(project, monkeypatch):
    monkeypatch.setattr(states, "LARGE_BYTES", 1)
    project.write({"model/weights.bin": "\0"})
    entries = project.attempt("open('model/weights.bin')").entries
    project.write({"model/weights.bin": "other"})
    run = SimpleNamespace(method=SimpleNamespace(base=str(project.path)))
    project.usage = project.steps.recording(run, entries, []).usage
    assert project.change() == "model/weights.bin changed"


def test_an_editable_install_that_hides_a_module_is_a_change(project):
    project.write({"site-packages/wrapped.py": "", "checkout/wrapped.py": "", "other/else.py": ""})
    project.run("sys.path.append(os.path.abspath('site-packages')); import wrapped")
    project.write({"site-packages/easy.pth": str(project.path / "other")})
    assert project.change() is None
    project.write({"site-packages/easy.pth": str(project.path / "checkout")})
    assert project.change() == "the package wrapped changed"


def test_packages_may_lie_in_several_folders_of_which_some_do_not_exist(project, monkeypatch):
    """As in a conda environment, where the user's own folder comes first."""
    names = ["absent", "user", "main"]
    folders = [str(project.path / name / "site-packages") for name in names]
    for module in (footprint, modules, places, recording):
        monkeypatch.setattr(module, "SITES", folders)
    project.write({"user/site-packages/shared/a.py": "", "main/site-packages/shared/b.py": ""})
    project.write({"main/site-packages/library.py": ""})
    project.run(f"sys.path += {folders}; import library, shared.a, shared.b")
    assert project.change() is None
    project.write({"user/site-packages/library.py": "newer = True"})
    assert project.change() == "the package library changed"
