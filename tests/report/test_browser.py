import pytest
from selenium.webdriver.support.wait import WebDriverWait

import dask_structures as dst
from dask_structures.jobs.cluster import local_cluster
from tests.browser import chromium, console_errors

_COLUMN = """return [...document.querySelectorAll('#table tbody tr')]
    .filter(row => row.offsetHeight).map(row => row.cells[arguments[0]].textContent)"""
_TASK_NAMES = """return (window.Bokeh?.documents ?? []).flatMap(page => [...page.all_models])
    .flatMap(model => [...(model.data?.name ?? [])])"""


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("profile")) as driver:
        yield driver


def test_the_report_draws_sorts_and_filters(browser, stripes, tmp_path):
    file = tmp_path / "report.html"
    dst.write_report(stripes[0], file, stripes[1] / "masks")
    browser.get(file.as_uri())
    widths = browser.execute_script("return [...document.images].map(image => image.naturalWidth)")
    assert len(widths) == 32 and all(widths)

    name, confidence, _, wild, *_ = browser.find_elements("css selector", "#table th button")
    name.click()
    assert browser.execute_script(_COLUMN, 0) == list(stripes[0])
    wild.click()
    assert browser.execute_script(_COLUMN, 3)[:2] == ["100.0%", "93.8%"]
    confidence.click()
    confidence.click()
    assert browser.execute_script(_COLUMN, 0)[0] == "03.png"
    browser.find_element("id", "filter").send_keys("5.PNG")
    assert sorted(browser.execute_script(_COLUMN, 0)) == ["05.png", "15.png"]
    assert console_errors(browser) == []


def test_work_shows_by_name_on_the_dashboard(browser, towns, tmp_path):
    steps = {"compute-features", "tree-statistics", "mixture-statistics", "label"}
    names = {step.replace("-", "_") for step in steps}
    with local_cluster(1, 0) as client:
        browser.get(client.dashboard_link)
        wait = WebDriverWait(browser, 60, 0.2)
        wait.until(lambda _: browser.execute_script("return window.Bokeh?.documents[0]?.is_idle"))
        corpus = dst.open_images(towns / "images", towns / "masks")
        model = dst.StructureClassifier("manmade-paper").fit(corpus)
        dst.label(corpus, tmp_path / "labels.zarr", model)
        wait.until(lambda _: "label" in browser.execute_script(_TASK_NAMES))
        assert names <= set(browser.execute_script(_TASK_NAMES))
        assert console_errors(browser) == []
        browser.get("about:blank")
        spans = client.cluster.scheduler.extensions["spans"].spans_search_by_name
        assert steps <= {name for path in spans for name in path}
