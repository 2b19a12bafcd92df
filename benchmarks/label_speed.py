"""`label` on linked Corel photos, start-up and store included, against merely decoding them.

python -m benchmarks.label_speed ../shared/data/corel
"""

import argparse
import shutil
import tempfile
from pathlib import Path
from statistics import median

from benchmarks.measure import CORES, decode_seconds, link_files, run, verdict

TARGETS = {"manmade-paper": 1.35, "manmade": 2.5}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corel", type=Path)
    parser.add_argument("--images", type=int, default=40_000)
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args()
    photos = sorted(given.corel.glob("*/images/*.jpg"))
    cases = [(model, how) for model in TARGETS for how in ("--threads", "--processes")]
    cases.append(("manmade-paper", "--workers=1"))
    times: dict[object, list[float]] = {case: [] for case in ["decode", *cases]}
    with tempfile.TemporaryDirectory() as scratch:
        images, store = Path(scratch, "images"), Path(scratch, "labels.zarr")
        links = link_files(photos, images, given.images)
        for model in TARGETS:
            run("label", photos[0], Path(scratch, f"compiled-{model}"), "--model", model)
        for _ in range(given.rounds):
            times["decode"].append(decode_seconds(links))
            for model, how in cases:
                done = run("label", images, store, "--model", model, how)
                assert f"Labelled {given.images:,} images" in done.output
                times[model, how].append(done.seconds)
                shutil.rmtree(store)

    took = {case: median(values) for case, values in times.items()}
    print(f"{given.images:,} photos on {CORES} cores, medians of {given.rounds} rounds")
    verdict("a process pool decodes them with Pillow", took["decode"], unit="s")
    for model, how in cases[:-1]:
        what = f"label --model {model} {how}: {took[model, how]:.1f} s"
        verdict(what, took[model, how] / took["decode"], most=TARGETS[model])
    speed_up = took[cases[-1]] / took[cases[0]]
    verdict(f"{CORES} workers against 1", speed_up, least=0.9 * CORES)


if __name__ == "__main__":
    main()
