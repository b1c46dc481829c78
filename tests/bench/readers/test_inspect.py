import json

from cyclopts import App

from tissuebench.bench.commands.inspect import inspect


def run(*arguments):
    App(default_command=inspect, result_action="return_value")(list(map(str, arguments)))


def test_json_gives_the_totals(h5ad, capsys):
    run(h5ad(), "--json", "--label", "domain")
    summary = json.loads(capsys.readouterr().out)
    assert (summary["n_spots"], summary["n_genes"], summary["total_counts"]) == (5, 4, 180)
    assert (summary["x_range"], summary["y_range"]) == ([10, 300], [7, 200])
    assert summary["labels"] == {"domain": 3}


def test_the_table_prints_names_as_they_are(tiny, h5ad, capsys):
    obs = tiny.obs(**{"[bold]:smile:": list("aabba")})
    run(h5ad(obs=obs, X=tiny.counts / 2, layers={"umi": tiny.counts}))
    text = " ".join(capsys.readouterr().out.split())
    assert "Counts 180 from layers['umi']" in text
    assert "Could be labels domain (3 classes), [bold]:smile: (2 classes)" in text
