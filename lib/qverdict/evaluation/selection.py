"""Choose the candidates of one comparison, so that the classical side can match any classical gain.

Two rules make the comparison fair whatever the table:

1. A circuit without entanglement is a classical model, so each quantum candidate's unentangled form
   competes on the classical side, with the same inputs and the same grid.
2. Every view of the table that a quantum candidate reads is also read by logistic regression and the RBF SVM.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.dummy import DummyClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler

from qverdict.arrays import Floats, Integers
from qverdict.circuits.gates import FeatureMap
from qverdict.circuits.wrapping import as_feature_map, get_input_width, wrap_feature_map
from qverdict.data.preprocessing import MAX_INDICATORS, make_encoder
from qverdict.evaluation import default_models
from qverdict.evaluation.candidates import Candidate, check_candidate, iterate_parts
from qverdict.evaluation.default_models import Candidates
from qverdict.evaluation.efforts import Effort
from qverdict.evaluation.presentation.descriptions import describe_candidate
from qverdict.evaluation.scoring.objective import Objective
from qverdict.evaluation.splitting.groups import rank_classes
from qverdict.evaluation.views import count_encoded_columns
from qverdict.models.scaling import Standardizer

QUANTUM = "quantum champion"
CLASSICAL = "classical champion"
SAME_INPUTS = "classical champion on the same inputs"
ORDINARY = "classical champion without circuits"
NO_ENTANGLERS = ", no entanglers"
UNENTANGLED = QUANTUM + NO_ENTANGLERS
CONSTANT = "constant"
CHAMPIONS = {QUANTUM: "quantum", CLASSICAL: "classical"}
MAX_USER_QUBITS = 12
"""A user's circuit of any width is given as many columns as keep it within this."""
ANGLE_RANGES = ((0, 2 * np.pi), (-np.pi, np.pi))
AFFINE_SCALERS = (MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler)


class CandidateInfo(NamedTuple):
    """The plain data about a candidate, which a saved comparison keeps."""

    side: str
    nested: bool
    components: int | None
    grid_size: int
    tuning_rows: int
    ablation: str | None
    """The name of a quantum candidate's unentangled form: its own, if it has no entangling gate."""
    family: str
    description: str


@dataclass(frozen=True, eq=False)
class CandidateSelector:
    """Builds the two sides and the controls, for one table and one objective."""

    table: pd.DataFrame
    codes: Integers
    n_rows: int
    """The table size that the grids are made for, which ``train_size`` lowers."""
    effort: Effort
    objective: Objective

    @cached_property
    def n_columns(self) -> int:
        """The width of the encoded table that the quantum side reads."""
        return count_encoded_columns(self.table, len(self.objective.classes), 0)

    def select_candidates(
        self, given: Mapping[str, Any], photonic: bool = False
    ) -> tuple[Candidates, dict[str, CandidateInfo]]:
        """Return every candidate and its data. ``given`` holds the model arguments of ``compare``."""
        quantum = self._read_models("quantum", given["quantum"])
        if given["quantum"] is None:
            quantum = self._make_default_quantum()
        quantum = merge_candidates(quantum, self._read_models("extra quantum", given["extra_quantum"]))
        ablations, ablation_names = self._make_ablations(quantum)

        classical = self._read_models("classical", given["classical"])
        controls = self._read_models("control", given["controls"])
        if given["classical"] is None:
            competing = {name: replace(candidate, nested=True) for name, candidate in ablations.items()}
            classical = merge_candidates(self._make_default_classical(quantum), competing)
        elif given["controls"] is None:
            controls = ablations
        classical = merge_candidates(
            classical, self._read_models("extra classical", given["extra_classical"])
        )
        classical = {name: _apply_classical_defaults(candidate) for name, candidate in classical.items()}
        if photonic:
            network, dense_network = default_models.make_photonic_candidates()
            quantum = merge_candidates(quantum, network)
            controls = merge_candidates(controls, dense_network)
        controls = merge_candidates(controls, {CONSTANT: self._make_constant()})

        candidates = dict.fromkeys([*CHAMPIONS, SAME_INPUTS, ORDINARY, UNENTANGLED], Candidate(None))
        sides: dict[str, str] = {}
        for side, members in {"quantum": quantum, "classical": classical, "control": controls}.items():
            if not members:
                raise ValueError(f"{side} must hold at least one model")
            candidates = merge_candidates(candidates, members)
            sides |= dict.fromkeys(members, side)
        candidates = {name: candidates[name] for name in sides}
        info = {}
        for name, candidate in candidates.items():
            ablation = ablation_names.get(name)
            if ablation != name and (ablation not in candidates or candidates[ablation].entangled):
                ablation = None
            info[name] = CandidateInfo(
                side=sides[name],
                nested=candidate.nested,
                components=candidate.components,
                grid_size=len(candidate.settings),
                tuning_rows=candidate.tuning_rows,
                ablation=ablation,
                family=candidate.family or name,
                description=describe_candidate(candidate),
            )
        return candidates, info

    @cached_property
    def _class_weight(self) -> Any:
        return self.objective.get_class_weight(rank_classes(self.codes))

    @cached_property
    def _numeric_values(self) -> Floats | None:
        """The table as a matrix if it has no category or missing value: every fold encodes it alike."""
        if (self.table.dtypes == "category").any() or self.table.isna().any(axis=None):
            return None
        return make_encoder().fit_transform(self.table)

    def _make_default_quantum(self) -> Candidates:
        widths = default_models.get_default_widths(self.n_rows, self.n_columns)
        class_count = len(self.objective.classes)
        candidates = default_models.make_quantum_candidates(
            widths, self.effort, self._class_weight, class_count
        )
        if None not in widths:
            return candidates
        values = self._numeric_values
        has_angle_inputs = values is not None and any(
            low - 1e-6 <= values.min() and values.max() <= high + 1e-6 for low, high in ANGLE_RANGES
        )
        variants = default_models.make_zz_variants(
            candidates["fidelity kernel"], self.n_columns, has_angle_inputs
        )
        return candidates | variants

    def _make_ablations(self, quantum: Mapping[str, Candidate]) -> tuple[Candidates, dict[str, str]]:
        """Return the unentangled forms, and for each candidate that has a circuit the name of its form."""
        ablations = {}
        ablation_names: dict[str, str] = {}
        for name, candidate in quantum.items():
            feature_maps = candidate.find_circuits()
            if not feature_maps:
                continue
            linear_name = name.removesuffix(default_models.FULL_ENTANGLEMENT)
            width = candidate.components or self.n_columns
            if candidate.family and linear_name in ablation_names:  # The two differ only in their entanglers.
                ablation_names[name] = ablation_names[linear_name]
            elif any(has_entanglers(feature_map, width) for feature_map in feature_maps):
                ablation_names[name] = name + NO_ENTANGLERS
                family = (candidate.family or name) + NO_ENTANGLERS
                ablations[name + NO_ENTANGLERS] = replace(
                    candidate,
                    entangled=False,
                    family=family,
                    scaled=bool(candidate.scaled),
                    all_levels=bool(candidate.all_levels),
                )
            else:
                ablation_names[name] = name
        return ablations, ablation_names

    def _make_default_classical(self, quantum: Mapping[str, Candidate]) -> Candidates:
        """Return the baselines on the whole table, and the matched baselines on each quantum view."""
        matched = default_models.make_matched_baselines(self.effort, self._class_weight)
        widths = {candidate.components for candidate in quantum.values()}
        widths.update(default_models.get_default_widths(self.n_rows, self.n_columns))
        candidates = default_models.copy_to_widths(matched, [*sorted(filter(None, widths)), None])
        if count_encoded_columns(self.table, len(self.objective.classes), MAX_INDICATORS) > self.n_columns:
            for name, baseline in matched.items():
                candidates[f"{name}, target-encoded"] = replace(baseline, all_levels=False, family=name)
        for name, candidate in quantum.items():
            if _has_preprocessing(candidate):
                candidates |= _copy_behind_preprocessing(matched, name, candidate)
            elif getattr(candidate.estimator, "standardize", True) is False and not candidate.scaled:
                unscaled = default_models.copy_unscaled(matched)
                for copy_name, copy in default_models.copy_to_widths(
                    unscaled, [candidate.components]
                ).items():
                    family = copy_name.partition(default_models.UNSCALED)[0]
                    candidates[copy_name] = replace(copy, all_levels=False, family=family)
        return candidates | default_models.make_full_table_baselines(
            self.n_rows, self.effort, self._class_weight
        )

    def _make_constant(self) -> Candidate:
        """Return the best dummy baseline. For two classes, its threshold picks the class."""
        model = DummyClassifier()
        costs, proportions = self.objective.costs, self.objective.class_proportions
        if self.objective.positive is None and costs is not None:
            frequencies = np.bincount(self.codes) if proportions is None else proportions
            model.set_params(strategy="constant", constant=int(np.argmax(frequencies * costs)))
        return Candidate(model, nested=False)

    def _read_models(self, role: str, given: Any) -> Candidates:
        """Validate a user's models. A bare circuit becomes every candidate that it can be."""
        if given is None:
            return {}
        candidates: Candidates = {}
        is_named = isinstance(given, Mapping)
        for name, item in given.items() if is_named else [(f"{role} model", given)]:
            if role.endswith("quantum") and isinstance(wrap_feature_map(item), FeatureMap):
                added = self._expand_circuit(name if is_named else "own", as_feature_map(item))
            else:
                added = {str(name): self._choose_inputs(check_candidate(str(name), item))}
            candidates = merge_candidates(candidates, added)
        return candidates

    def _expand_circuit(self, prefix: str, feature_map: FeatureMap) -> Candidates:
        fixed_width = get_input_width(feature_map)
        width = fixed_width or self.n_columns
        if fixed_width is None and width > MAX_USER_QUBITS:
            grows_with_width = feature_map.circuit(MAX_USER_QUBITS + 1).n_qubits > MAX_USER_QUBITS
            width = MAX_USER_QUBITS if grows_with_width else width
        if width > self.n_columns:
            raise ValueError(
                f"the circuit takes {width} features, but the encoded table has only {self.n_columns} columns"
            )
        models = default_models.make_circuit_candidates(feature_map, width, self.effort, self._class_weight)
        models = {f"{prefix} {name}": candidate for name, candidate in models.items()}
        values = self._numeric_values
        reads_whole_table = width == self.n_columns and (values is not None or fixed_width is None)
        candidates = default_models.copy_to_widths(models, [None if reads_whole_table else width])
        if reads_whole_table and values is not None and _accepts_values(feature_map, values):
            names = {f"{prefix} fidelity kernel", f"{prefix} variational circuit"}
            candidates |= default_models.copy_unscaled(
                {name: models[name] for name in models if name in names}
            )
        return candidates

    def _choose_inputs(self, candidate: Candidate) -> Candidate:
        """Give a pipeline the raw columns if it names them, and a narrow circuit principal components."""
        if candidate.components is not None:
            return candidate
        if candidate.encoded is None and _selects_columns_by_label(candidate.estimator):
            return replace(candidate, encoded=False)
        if candidate.encoded is not False and not isinstance(candidate.estimator, Pipeline):
            for feature_map in candidate.find_circuits():
                width = get_input_width(feature_map) or self.n_columns
                if width < self.n_columns and not _accepts_width(feature_map, self.n_columns):
                    return replace(candidate, components=width)
        return candidate


def merge_candidates(first: Mapping[str, Candidate], second: Mapping[str, Candidate]) -> Candidates:
    """Return the candidates of both mappings, whose names must differ."""
    if duplicates := [name for name in second if name in first]:
        raise ValueError(f"the name {duplicates[0]!r} is taken: give each model one of its own")
    return {**first, **second}


def _apply_classical_defaults(candidate: Candidate) -> Candidate:
    all_levels = candidate.components is None if candidate.all_levels is None else candidate.all_levels
    return replace(candidate, scaled=candidate.scaled is not False, all_levels=all_levels)


def _has_preprocessing(candidate: Candidate) -> bool:
    """Return whether a candidate is a pipeline whose first steps do more than rescale each column."""
    if not isinstance(candidate.estimator, Pipeline):
        return False
    return not all(isinstance(step, AFFINE_SCALERS) for _, step in candidate.estimator.steps[:-1])


def _copy_behind_preprocessing(baselines: Candidates, name: str, candidate: Candidate) -> Candidates:
    """Return each baseline in place of the last step of the pipeline ``candidate``."""
    *steps, (last_step, _) = candidate.estimator.steps
    steps_grid = {key: values for key, values in candidate.grid.items() if key.split("__")[0] != last_step}
    copies = {}
    for baseline_name, baseline in baselines.items():
        model = Pipeline([("scale", Standardizer()), ("model", baseline.estimator)])
        grid = {f"{last_step}__model__{key}": values for key, values in baseline.grid.items()}
        copies[f"{baseline_name}, inputs of {name}"] = replace(
            baseline,
            estimator=Pipeline([*steps, (last_step, model)]),
            grid=steps_grid | grid,
            components=candidate.components,
            scaled=bool(candidate.scaled),
            all_levels=bool(candidate.all_levels),
            encoded=candidate.encoded,
            family=baseline_name,
        )
    return copies


def _selects_columns_by_label(model: Any) -> bool:
    """Return whether a model has a ``ColumnTransformer`` that needs the names or dtypes of a DataFrame."""
    transformers = (part for part in iterate_parts(model) if isinstance(part, ColumnTransformer))
    for *_, columns in (entry for transformer in transformers for entry in transformer.transformers):
        labels = [columns.start, columns.stop] if isinstance(columns, slice) else np.ravel(columns).tolist()
        if any(isinstance(label, str) or callable(label) for label in labels):
            return True
    return False


def has_entanglers(feature_map: FeatureMap, n_columns: int) -> bool:
    """Return whether a circuit has a multi-qubit gate. One that cannot be built at this width may have."""
    width = get_input_width(feature_map) or n_columns
    if not _accepts_width(feature_map, width):
        return True
    return any(len(gate.qubits) > 1 for gate in feature_map.circuit(width).gates)


def _accepts_width(feature_map: FeatureMap, n_columns: int) -> bool:
    try:
        feature_map.circuit(n_columns)
    except ValueError:
        return False
    return True


def _accepts_values(feature_map: FeatureMap, values: Floats) -> bool:
    """Return whether the circuit's angles are defined for every row. An arcsine, for one, has a range."""
    weights = feature_map.get_weights(values.shape[1])
    try:
        for rows in np.array_split(values, 1 + len(values) // 1024):
            feature_map.angles(rows, weights)
    except ValueError:
        return False
    return True
