"""The quad-tree prior, by EM over all the label maps, from majority-vote trees."""

from dask_structures.jobs.progress import progress_bar
from dask_structures.jobs.training_set import Group, TrainingSet
from dask_structures.model.em import Fit, run_em
from dask_structures.model.stages import register_stage
from dask_structures.model.tree import TreePrior, TreeStatistics, summarise_trees

register_stage("tree-statistics")(TreeStatistics)


def fit_tree(data: TrainingSet) -> Fit[TreePrior]:
    with progress_bar("fit-tree", None, "step") as bar:

        def summarise(prior: TreePrior | None) -> TreeStatistics:
            bar.update()
            return data.reduce("tree-statistics", _summarise, data.n_classes, prior)

        voted = summarise(None).maximise()
        return run_em(voted, summarise, TreeStatistics.maximise, max_iter=50, tol=1e-5)


def _summarise(n_classes: int, prior: TreePrior | None, group: Group) -> TreeStatistics:
    return summarise_trees(group.label_maps(), n_classes, prior)
