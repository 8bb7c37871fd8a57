import io
from typing import NamedTuple

import numpy as np
import pytest

import metacost_nb as mc
from metacost_nb.cli.main import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture(scope="session")
def loans():
    """Bad loans are likely above 70 and possible from 40, so the costs decide the middle."""
    random = np.random.default_rng(0)
    debts = random.integers(0, 100, 150).tolist()
    rows = [
        f"C{at},{debt},{random.choice(['own', 'rent'])},"
        f"{'bad' if debt > 70 or (debt >= 40 and at % 3 == 0) else 'good'}\n"
        for at, debt in enumerate(debts)
    ]
    return "customer,debt,home,class\n" + "".join(rows)


@pytest.fixture(scope="session")
def model(loans):
    X, y = mc.read_table(io.StringIO(loans), ignore="customer")
    return mc.fit(X, y, {"bad": 9}, m=3, smoothing=0, n_jobs=1)


@pytest.fixture
def folder(tmp_path, monkeypatch, loans, model):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "loans.csv").write_text(loans)
    mc.save(model, "model.json")
    return tmp_path


@pytest.fixture
def run(folder, capsys, monkeypatch):
    def command(line, typed=""):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(typed.encode())))
        status = main(line.split() if isinstance(line, str) else line)
        return Outcome(status, *capsys.readouterr())

    return command
