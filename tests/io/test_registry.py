import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

from dask_structures.errors import StructuresError
from dask_structures.io.history import MOST_RIVALS, History
from dask_structures.io.journal import Journal
from dask_structures.io.location import Location
from dask_structures.io.registry import Registry


@pytest.mark.parametrize("where", ["disk", "s3"])
def test_one_of_many_writers_gets_an_entry(where, tmp_path, request):
    root = request.getfixturevalue("s3").store.location if where == "s3" else Location.of(tmp_path)
    journal, together = Journal(root / "raced-journal"), Barrier(3)

    def add(number, writer):
        together.wait()
        return journal.add(number, {"writer": writer})

    winners = []
    with ThreadPoolExecutor(3) as threads:
        for number in range(1, 3 if where == "s3" else 30):  # SeaweedFS keeps losers waiting
            won = list(threads.map(add, [number] * 3, range(3)))
            assert sum(won) == 1
            winners.append({"writer": won.index(True)})
    assert journal.entries() == winners


def test_a_lost_entry_is_an_error(tmp_path):
    journal = Journal(Location.of(tmp_path))
    for number in 1, 2:
        journal.add(number, {"number": number})
    shutil.rmtree(tmp_path / "000001")
    with pytest.raises(StructuresError, match="000001"):
        journal.entries()


def test_a_newer_format_is_refused_by_name(tmp_path):
    Registry.open_or_create(Location.of(tmp_path))
    stamp = json.loads((tmp_path / "registry.json").read_text())
    (tmp_path / "registry.json").write_text(json.dumps(stamp | {"format_version": 2}))
    with pytest.raises(StructuresError, match="registry of format 2"):
        Registry.open_or_create(Location.of(tmp_path))


def verdict(number, score, outcome="promoted"):
    version = {"number": number, "outcome": outcome, "model": f"m{number}"}
    version |= dict.fromkeys(["reasons", "data", "settings", "scores", "run", "time"])
    return {"event": "retrain", "inputs": "", "data": "", "version": version} | {
        "standings": {str(number): score}
    }


def test_rivals_are_the_best_and_the_current_but_none_that_failed():
    entries = [verdict(1, 0.5), verdict(2, 0.99), {"event": "rollback", "to": 1}]
    entries += [{"event": "release"}, verdict(3, 0.98, "rejected")]
    entries += [verdict(number, 0.9 - number / 100) for number in range(4, 20)]
    rivals = [rival.number for rival in History.of(entries).rivals()]
    assert rivals == [*range(4, 4 + MOST_RIVALS), 19]
