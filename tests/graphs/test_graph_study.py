"""The example that repeats the paper's sweeps."""

import runpy
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
from support.inputs import ROOT


def test_the_study_covers_the_papers_ranges_and_a_corner_of_it_runs(tmp_path, monkeypatch):
    main = runpy.run_path(ROOT / "examples/task_trees/study.py")["main"]
    all_points = main.__globals__["points"]

    def corner(arguments):
        planned = pd.DataFrame(all_points(arguments))
        ranges = planned[["workers", "gbps", "microseconds"]].agg(["min", "max"])
        assert ranges.values.tolist() == [[25, 6.25, 0.5], [500, 75, 5]]
        chosen = planned.query(
            "workers == 25 and (gbps == 25 and microseconds != 2 or bytes > 5e3)"
        )
        return map(main.__globals__["Point"]._make, chosen.itertuples(index=False))

    monkeypatch.setitem(main.__globals__, "points", corner)
    # What runpy has run cannot be pickled.
    monkeypatch.setitem(main.__globals__, "ProcessPoolExecutor", lambda _: ThreadPoolExecutor(1))
    monkeypatch.setattr("sys.argv", ["study.py", "--out", str(tmp_path), "--graphs", "10"])
    main()

    runs = pd.read_csv(tmp_path / "runs.csv")
    assert list(runs["workers"]) == [25] * 9
    assert (runs["speedup"] < runs["max_speedup"]).all()
    central = runs.query("placement == 'central' and gbps == 25").set_index("microseconds")
    assert central["speedup"][0.5] > central["speedup"][5]
    assert "Speed-up against bandwidth" in (tmp_path / "study.html").read_text(encoding="utf-8")
