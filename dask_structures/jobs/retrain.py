"""Train a candidate on today's labels, judge it on the holdout, and enter the verdict.

Everything before that one entry is a cache or is named by its content, so a run may be killed at
any moment, and repeated.
"""

import json
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import asdict
from typing import Any

from dask_structures import __version__
from dask_structures.errors import StructuresError
from dask_structures.io.history import PROMOTED, REJECTED, Version
from dask_structures.io.job_file import Labelled, RetrainJob
from dask_structures.io.model_files import model_id
from dask_structures.io.model_lookup import DEFAULT_MODEL
from dask_structures.io.registry import Registry, now
from dask_structures.io.results import Snapshot
from dask_structures.io.run_record import HELD, NOTHING_NEW, RunRecord
from dask_structures.io.store import FEATURES, Store
from dask_structures.jobs import gate
from dask_structures.jobs.contents import Examples, contents_of, failures_of, plan_digests
from dask_structures.jobs.evaluate import score_paired
from dask_structures.jobs.faults import patiently
from dask_structures.jobs.fill import Filling, RunOptions
from dask_structures.jobs.holdout import HOLDOUT, TRAINING, Contents, Split, count_vanished
from dask_structures.jobs.label import plan_labelling
from dask_structures.jobs.progress import log
from dask_structures.jobs.train import Training, TrainSettings
from dask_structures.model.encoding import Encoding, EncodingOptions
from dask_structures.model.model import Model
from dask_structures.model.serial import fingerprint

_DIGESTS = ("digests", "holdout-digests")

Start = Callable[[int, bool], AbstractContextManager[Any]]
"""Provides the workers, given the number of images and whether the last run was cut short."""


def run_retraining(
    job: RetrainJob, registry: Registry, record: RunRecord, options: RunOptions, start: Start
) -> None:
    """Fill in the record. A verdict holds only for the registry that it was reached on."""
    while not _Attempt(job, registry, record, options).run(start):
        log.info("The registry has changed meanwhile: looking again")
        vars(record).update(vars(RunRecord(record.run, started=record.started)))


class _Attempt:
    def __init__(
        self, job: RetrainJob, registry: Registry, record: RunRecord, options: RunOptions
    ) -> None:
        self.job, self.registry, self.record, self.options = job, registry, record, options
        train = dict(job.train)
        self.train = TrainSettings(train.pop("preset", DEFAULT_MODEL), **train)
        self.settings = _describe(job, self.train)
        self.history = patiently(registry.history)
        self.current = current = self.history.current
        self.encoding = patiently(registry.model, current).encoding if current else None
        # The encoding holds these options already, and to apply them again could change its id.
        is_settled = current and current.settings["masks"] == self.settings["masks"]
        self.said = EncodingOptions() if is_settled else job.encoding
        if self.encoding:
            _check_same_classes(self.encoding, self.said)
        record.current, record.metric = current.number if current else None, job.gate.metric

    def run(self, start: Start) -> bool:
        """False if another run, or a rollback, wrote to the registry first."""
        job, attribute = self.job, self.job.encoding.attribute
        attribute = attribute or (self.encoding.attribute if self.encoding else None)
        places = [job.data, job.holdout] if isinstance(job.holdout, Labelled) else [job.data]
        sets = [Examples.of(place, job.selection, attribute) for place in places]
        self.labelled = sum(len(examples.images) for examples in sets)
        with start(self.labelled, self._was_cut_short()):
            split = self._split(sets)
            # Limits on the data are checked by now, and have no say in a verdict.
            judged_by = job.gate.metric, job.gate.tolerance, job.gate.floors, job.gate.min_skill
            inputs = fingerprint([split.fingerprint, self.settings | {"gate": judged_by}])
            if inputs == self.history.inputs:
                self._report_nothing_new()
                return True
            if self.history.held:
                self.record.outcome = HELD
                self.record.reasons = ["there are changes, but a rollback holds until released"]
                return True
            candidate = self._fit(sets[0].named(split.training))
            own, rivals = self._score(candidate, sets[-1].named(split.holdout))
        return self._enter(candidate, own, rivals, split, inputs)

    def _was_cut_short(self) -> bool:
        caches = (Store(self.registry.cache(name), FEATURES) for name in (*_DIGESTS, "features"))
        return any(patiently(cache.was_cut_short) for cache in caches)

    def _split(self, sets: list[Examples]) -> Split:
        found = []
        for examples, name in zip(sets, _DIGESTS, strict=False):
            plan = plan_digests(examples, self.registry.cache(name), self.options)
            found.append(contents_of(self._fill(plan, "digest-images")))
        self._check_vanished(found)
        last = self._read_split(self.history.data)
        if isinstance(self.job.holdout, Labelled):
            split = last.with_own_set(*found)
        else:
            split = last.with_share(found[0], self.job.holdout)
        counts = {TRAINING: len(split.training), HOLDOUT: len(split.holdout)}
        kept_apart = sum(map(len, found)) - sum(counts.values())
        self.record.images = counts | {"kept_apart": kept_apart} | split.changes_since(last)
        if not split.holdout:
            raise StructuresError(
                "the holdout is empty, since it takes no image that has been trained on: "
                "label new images"
            )
        if not split.training:
            raise StructuresError("every labelled image is held out: label others to train on")
        return split

    def _read_split(self, identifier: str | None) -> Split:
        if identifier is None:
            return Split()
        return Split.from_json(patiently(self.registry.read_data, identifier))

    def _check_vanished(self, found: list[Contents]) -> None:
        """Against the current version's images, so that failing twice does not make it right."""
        before = self._read_split(self.current.data["fingerprint"] if self.current else None)
        sides = [before.training, before.holdout]
        if len(found) == 1:
            sides = [before.training | before.holdout]
        for side, today in zip(sides, found, strict=True):
            gone = count_vanished(side, today)
            if gone > self.job.gate.max_vanished * len(side):
                raise StructuresError(
                    f"{gone} of {len(side)} labelled images of version {self.record.current} have "
                    "vanished, or their masks have: restore them, or raise gate.max_vanished"
                )

    def _fill(self, plan: Filling, name: str) -> Snapshot:
        plan.run(name)
        return self._filled(plan)

    def _filled(self, plan: Filling) -> Snapshot:
        """The store that a plan has filled, if few enough of its images failed."""
        snapshot = patiently(Snapshot.open, plan.store.place, plan.store.kind)
        made = snapshot.recipe["id"], snapshot.attributes.get("listing")
        if made != (plan.recipe["id"], plan.listing):
            raise StructuresError(f"another run is using {self.registry.place}: run again later")
        root, unreadable = plan.images.root, self.record.unreadable
        assert root is not None
        unreadable |= {str(root / name): why for name, why in failures_of(snapshot).items()}
        if len(unreadable) > self.job.gate.max_unreadable * self.labelled:
            raise StructuresError(
                "{} of {} labelled images cannot be used, such as {}: {}. Mend or remove them, "
                "or raise gate.max_unreadable".format(
                    len(unreadable), self.labelled, *next(iter(unreadable.items()))
                )
            )
        return snapshot

    def _fit(self, examples: Examples) -> Model:
        cache = self.registry.cache("features")
        training = Training(*examples, self.said, self.train, cache, self.options, self.encoding)
        log.info("Classes: %s", training.encoding.describe())
        gate.check_floors(self.job.gate, training.encoding.classes)
        model, summary = training.run()
        self._filled(training.filling)
        self.record.images["cached"] = summary.unchanged
        return model

    def _score(
        self, candidate: Model, holdout: Examples
    ) -> tuple[dict[str, Any], dict[int, dict[str, Any]]]:
        """The candidate's figures and its rivals', on the same images under today's masks."""
        rivals, own = self.history.rivals(), model_id(candidate)
        models = {rival.model: patiently(self.registry.model, rival) for rival in rivals}
        probabilities = self.job.gate.metric == "average_precision" or None
        stores = {}
        for identifier, model in (models | {own: candidate}).items():
            place = self.registry.holdout_labels(identifier)
            plan = plan_labelling(holdout.images, place, model, self.options, probabilities)
            stores[identifier] = self._fill(plan, "label-holdout")
        masks = dict(zip(holdout.images.names, holdout.masks, strict=True))
        masks |= {name: None for store in stores.values() for name in failures_of(store)}
        figures = {
            identifier: gate.figures_of(
                score_paired(store, masks, candidate.encoding), candidate.classes
            )
            for identifier, store in stores.items()
        }
        for name, of_class in figures[own]["per_class"].items():
            if not of_class["sites"]:
                log.warning("the holdout has no %r sites, so that class is not judged", name)
        return figures[own], {rival.number: figures[rival.model] for rival in rivals}

    def _enter(
        self,
        candidate: Model,
        own: dict[str, Any],
        rivals: dict[int, dict[str, Any]],
        split: Split,
        inputs: str,
    ) -> bool:
        record, history, rules = self.record, self.history, self.job.gate
        record.scores = own
        if (best := gate.best_of(rules, rivals)) is not None:
            record.best_earlier = {"version": best, "scores": rivals[best]}
        reasons = gate.objections(rules, own, rivals)
        standings = {number: figures[rules.metric] for number, figures in rivals.items()}
        version, twin = None, self._twin(model_id(candidate), passes=not reasons)
        if twin is None:
            version = Version(
                len(history.versions) + 1,
                REJECTED if reasons else PROMOTED,
                reasons,
                model_id(candidate),
                {"fingerprint": split.fingerprint}
                | {side: record.images[side] for side in (TRAINING, HOLDOUT)},
                self.settings,
                own,
                record.run,
                now(),
            )
            standings[version.number] = own[rules.metric]
            patiently(self.registry.keep_model, candidate)
        patiently(self.registry.write_data, split.fingerprint, split.to_json())
        entry = {"event": "retrain", "inputs": inputs, "data": split.fingerprint}
        outcome = {"standings": standings, "version": version and asdict(version)}
        if not patiently(self.registry.append, history, entry | outcome):
            return False
        if version:
            self._report(version)
        elif twin:
            record.outcome = NOTHING_NEW
            record.reasons = [f"the model is that of version {twin.number} ({history.state(twin)})"]
            record.reasons += reasons
        return True

    def _twin(self, identifier: str, passes: bool) -> Version | None:
        """The version, if any, that makes this model with this verdict no news."""
        history = self.history
        is_current = self.current is not None and self.current.model == identifier
        for version in reversed(history.versions):
            if version.model != identifier:
                continue
            if version == self.current and passes:
                return version
            if version.number in history.rolled_back and not is_current:
                return version
            if version.outcome == REJECTED and version == history.versions[-1] and not passes:
                return version
        return None

    def _report_nothing_new(self) -> None:
        """A run that was killed just after its verdict never told it, so this one does."""
        last = self.history.versions[-1]
        file = self.registry.record_file(last.run)
        is_as_left = last.outcome == REJECTED or (last == self.current and not self.history.held)
        if is_as_left and not patiently(file.fs.exists, file.path):
            self.record.run, self.record.scores = last.run, last.scores
            self._report(last)
        else:
            self.record.outcome = NOTHING_NEW

    def _report(self, version: Version) -> None:
        record = self.record
        record.outcome, record.reasons = version.outcome, version.reasons
        record.version = version.number
        if version.outcome == PROMOTED:
            record.current = version.number


def _check_same_classes(encoding: Encoding, said: EncodingOptions) -> None:
    try:
        encoding.reused(said)
    except StructuresError as error:
        raise StructuresError(f"{error}: for other classes, start another registry") from None


def _describe(job: RetrainJob, train: TrainSettings) -> dict[str, Any]:
    """All settings in JSON, without the places, which may move and may hold credentials."""
    settings = {
        "train": {"preset": train.preset_name} | train.for_provenance(),
        "masks": asdict(job.encoding),
        "selection": asdict(job.selection),
        "gate": asdict(job.gate),
        "release": __version__,
    }
    return json.loads(json.dumps(settings))
