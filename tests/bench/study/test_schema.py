import tomllib

import pytest

from tissuebench import bench
from tissuebench.bench.study.schema import load_study

HEAD = '[[datasets]]\nsimulator = "genes"\n[[methods]]\nname = "eags"\n'
DEEP = {
    "arrays": "x = " + "[" * 5_000 + "]" * 5_000,
    "inline tables": "x = " + "{a = " * 5_000 + "1" + "}" * 5_000,
    "arrays that the parser takes": "sweep.bandwidth = " + "[" * 300 + "]" * 300,
    "short keys in inline tables": "bandwidth = "
    + ("{" + "a." * 20 + "a = ") * 99
    + "1"
    + "}" * 99,
    "a dotted key": "bandwidth" + ".a" * 2_000 + " = 1",
}


@pytest.mark.parametrize("kind", DEEP)
def test_a_deeply_nested_file_gets_one_line(cli, tmp_path, kind):
    (tmp_path / "deep.toml").write_text(HEAD + DEEP[kind])
    status, _, errors = cli("run", "deep.toml", "--dry-run")
    assert (status, errors.count("\n")) == (2, 1)
    assert "deep.toml nests its lists, tables or keys more than 32 levels deep" in errors


@pytest.mark.parametrize("part", [".a", ' . "a.\\"b"', ".\t'a b'"])
@pytest.mark.parametrize("line", ["x{} = 1", "[x{}]"])
def test_a_long_key_never_reaches_the_parser(tmp_path, monkeypatch, line, part):
    (tmp_path / "deep.toml").write_text(line.format(part * 50_000))
    monkeypatch.setattr(tomllib, "loads", lambda text: pytest.fail("it would take gigabytes"))
    with pytest.raises(bench.InputError, match="levels deep"):
        load_study(tmp_path / "deep.toml")


def test_many_dots_and_some_nesting_are_read(tmp_path):
    (tmp_path / "study.toml").write_text(f"# {'.' * 80}\na.b.c = [[{'0.5, ' * 80}]]")
    assert load_study(tmp_path / "study.toml").content == {"a": {"b": {"c": [[0.5] * 80]}}}


def test_a_dict_that_is_deep_or_holds_itself_is_refused():
    deep, circular = (), {}
    circular.update(a=circular, b=circular)
    for _ in range(5_000):
        deep = (deep,)
    for value in (deep, circular):
        study = {"datasets": [{"simulator": "genes"}], "methods": [{"name": "eags", "x": value}]}
        with pytest.raises(bench.InputError, match="the study nests"):
            bench.plan_study(study)


def test_an_endless_number_is_refused(tmp_path):
    (tmp_path / "study.toml").write_text("seed = " + "9" * 5_000)
    with pytest.raises(bench.InputError, match="too long to read"):
        load_study(tmp_path / "study.toml")


@pytest.mark.parametrize("depth", [40, 5000])
def test_a_deeply_nested_option_gets_one_line(cli, depth):
    status, _, errors = cli("run", "quick", "--set", f"genes={'[' * depth}{']' * depth}")
    assert (status, errors.count("\n"), "--set" in errors) == (2, 1, True)
