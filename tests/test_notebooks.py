import os
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))


def execute(notebook, folder):
    """Run it in a new kernel of this Python, and return all its outputs."""
    environment = {key: value for key, value in os.environ.items() if key != "MPLBACKEND"}
    environment["IPYTHONDIR"] = str(folder / "ipython")
    NotebookClient(notebook, timeout=300).execute(cwd=str(folder), env=environment)
    return [output for cell in notebook.cells for output in cell.get("outputs", ())]


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_runs_without_warnings(path, tmp_path):
    notebook = nbformat.read(path, 4)
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in notebook.cells)
    outputs = execute(notebook, tmp_path)
    assert {"image/png", "text/html"} <= {kind for one in outputs for kind in one.get("data", ())}
    assert not [one.text for one in outputs if "Warning:" in one.get("text", "")]


def test_progress_shows_in_a_notebook(tmp_path):
    code = """
import time
from dask_structures.jobs.progress import progress_bar
with progress_bar("label", 1, "image") as bar:
    for tile in range(9):
        time.sleep(0.25)
        bar.update(1 / 9)
"""
    outputs = execute(nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)]), tmp_path)
    states = "".join(output.text for output in outputs).split("\r")[1:]
    assert all(state.startswith("label: ") for state in states)
    assert any("| 0.78/1 [" in state for state in states)
    assert states[-1].startswith("label: 100%") and "| 1/1 [" in states[-1]
