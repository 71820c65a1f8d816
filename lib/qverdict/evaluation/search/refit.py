"""After the verdict: a side's champion, tuned and fitted on the whole table as it was in each fold."""

from statistics import mode
from typing import Any

import numpy as np
import pandas as pd

from qverdict.checks import check_choice
from qverdict.evaluation.champion import Champion
from qverdict.evaluation.cross_validation import CrossValidationResults
from qverdict.evaluation.efforts import EFFORTS
from qverdict.evaluation.scoring.ensemble import EnsembleBuilder
from qverdict.evaluation.search.fitting import FoldEvaluator, group_by_view
from qverdict.evaluation.splitting.folds import make_fold
from qverdict.evaluation.splitting.groups import Split, make_metadata, rank_classes
from qverdict.evaluation.views import check_table


def find_most_common_params(result: CrossValidationResults, name: str) -> dict[str, Any]:
    """Return the hyperparameters that a model chose in the most folds."""
    chosen = [result.fit_results[name, index].tuning.params for index in range(len(result.folds))]
    descriptions = list(map(repr, chosen))
    return chosen[descriptions.index(mode(descriptions))]


def refit_champion(
    result: CrossValidationResults, name: str, X: Any, y: Any, groups: Any, times: Any, reader: Any
) -> Champion:
    """Tune, weight and fit on all these rows. See ``Comparison.refit``."""
    if not result.candidates:
        raise ValueError("a saved comparison holds no models: refit before saving, and save the champion too")
    check_choice("the model's name", name, [*result.teams, *result.candidate_info])
    table = check_table(X)
    duplicates = result.metadata.duplicates
    copies = duplicates.coincidental == 0 if duplicates.is_user_choice else None
    metadata = make_metadata(X, y, groups, times, copies)
    if metadata.classes != result.metadata.classes:
        raise ValueError(
            f"y must have the classes {list(result.metadata.classes)}, got {list(metadata.classes)}"
        )
    names = result.teams.get(name, (name,))
    candidates = {model: result.candidates[model] for model in names}
    tuning_limits = {candidate.tuning_rows for candidate in candidates.values() if candidate.nested}
    effort = EFFORTS[result.design.effort]
    all_rows = Split(train=np.arange(len(table)), test=np.arange(0))
    fold = make_fold(metadata, all_rows, effort.n_inner, tuning_limits, result.folds[0].seed)

    objective = result.objective
    class_ranks = rank_classes(result.metadata.codes)
    fitted_models = {}
    tuning_results = {}
    for view, group in group_by_view(candidates).items():
        inputs = table if view.encoded else pd.DataFrame(X)
        evaluator = FoldEvaluator(inputs, fold, view, objective, effort.n_extensions, class_ranks)
        for model, candidate in group.items():
            fitted_models[model], tuning_results[model], _ = evaluator.fit_candidate(model, candidate)
    builder = EnsembleBuilder(tuning_results, objective, fold.class_proportions)
    ensemble = builder.build_ensemble(builder.select_weights(names), candidates[names[0]].nested)
    members = {model: tuple(fitted_models[model]) for model in ensemble.weights}
    classes = list(metadata.classes)
    return Champion(
        members, ensemble._asdict(), classes, objective.positive, objective.threshold_metric, reader
    )
