"""The photonic training step against Piquasso's loss and gradient, and its cost at other sizes.

Each side runs in a new process, so that a first step includes its compilation.
"""

import sys
import time
from importlib.util import find_spec

import cloudpickle
import numpy as np
import pandas as pd
import pytest
from joblib.externals.loky import ProcessPoolExecutor
from sklearn.base import clone

CUTOFF, BATCH, LAYERS = 10, 24, 4
N_SEEDS, STEPS = 8, 3000


def run_in_new_process(function, *arguments):
    cloudpickle.register_pickle_by_value(sys.modules[__name__])  # A worker cannot import a test file.
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(function, *arguments).result()


def measure_seconds(function, repeats=1):
    """Return the wall-clock seconds and the CPU seconds."""
    times = []
    for _ in range(repeats):
        started = np.array([time.perf_counter(), time.process_time()])
        function()
        times.append([time.perf_counter(), time.process_time()] - started)
    return np.min(times, axis=0)


def make_table(n_rows):
    X = np.random.default_rng(0).normal(size=(n_rows, 10))
    return X, (X[:, 0] > 0.7).astype(int)


def draw_weak_circuits():
    """Piquasso cuts the total photon number and we cut each mode's, so only weak states can agree."""
    rng = np.random.default_rng(0)
    values, layers = rng.normal(size=(BATCH, 14)), rng.normal(size=(LAYERS, 18))
    values[:, [0, 2]] *= 0.01
    values[:, [8, 10]] *= 0.1
    layers[:, [4, 6]] *= 0.01
    layers[:, [12, 14]] *= 0.05
    return values, layers, np.eye(2)[rng.integers(2, size=BATCH)]


def time_piquasso():
    import jax
    import piquasso as pq

    connector = pq.JaxConnector()

    def compute_probabilities(x, layers):
        def apply_stage(v, gate, kerr):
            pq.Q(0, 1) | pq.Beamsplitter(v[0], v[1])
            for mode in (0, 1):
                pq.Q(mode) | pq.Phaseshifter(v[2 + mode])
                pq.Q(mode) | gate(v[4 + 2 * mode], v[5 + 2 * mode])
                if kerr:
                    pq.Q(mode) | pq.Kerr(v[8 + mode])

        with pq.Program() as program:
            pq.Q() | pq.Vacuum()
            pq.Q(0) | pq.Squeezing(x[0], x[1])
            pq.Q(1) | pq.Squeezing(x[2], x[3])
            apply_stage(x[4:], pq.Displacement, kerr=True)
            for v in layers:
                apply_stage(v[:8], pq.Squeezing, kerr=False)
                apply_stage(v[8:], pq.Displacement, kerr=True)
        config = pq.Config(cutoff=CUTOFF, validate=False)
        state = pq.PureFockSimulator(d=2, config=config, connector=connector).execute(program).state
        return state.fock_probabilities[1:3]  # (1, 0) and (0, 1)

    def compute_loss(values, layers, labels):
        target_probabilities = (jax.vmap(compute_probabilities, (0, None))(values, layers) * labels).sum(
            axis=1
        )
        return ((1 - target_probabilities) ** 2).mean()

    step, batch = jax.jit(jax.value_and_grad(compute_loss, (0, 1))), jax.device_put(draw_weak_circuits())
    first = measure_seconds(lambda: jax.block_until_ready(step(*batch)))
    later = measure_seconds(lambda: jax.block_until_ready([step(*batch) for _ in range(100)]), 5) / 100
    return first, later, jax.device_get(step(*batch))


def time_qverdict(cutoff, n_rows=1_000_000):
    """Time whole fits: checks, batches, dense layers, the circuit, the paper's loss and Adam."""
    from qverdict import PhotonicClassifier

    model, (X, y) = PhotonicClassifier.published("paper", cutoff=cutoff, random_state=0), make_table(984)
    first = measure_seconds(lambda: model.set_params(n_steps=1).fit(X, y))
    later = measure_seconds(lambda: model.set_params(n_steps=500).fit(X, y), 5) / 500
    many = make_table(n_rows)[0]
    one_row, started = measure_seconds(lambda: model.predict(X[:1]), 20), time.perf_counter()
    probabilities = model.predict_proba(many)
    elapsed = time.perf_counter() - started
    np.testing.assert_allclose(probabilities[-100:], model.predict_proba(many[-100:]), atol=1e-6)
    return first, later, one_row[0], elapsed, model.loss_curve_


def time_parallel_seeds():
    """Time one step of one model, among many that train side by side."""
    from qverdict.models.photonic import PhotonicClassifier, fit_together
    from qverdict.threads import get_thread_limit

    models = [PhotonicClassifier.published("paper", n_steps=STEPS, random_state=k) for k in range(N_SEEDS)]
    alone = clone(models[-1]).fit(*make_table(984))
    together = measure_seconds(lambda: fit_together(models, [make_table(984)] * N_SEEDS), 3)
    np.testing.assert_array_equal(models[-1].weights_, alone.weights_)
    return together / (N_SEEDS * STEPS), min(get_thread_limit(), N_SEEDS)


def compute_loss_and_gradient():
    import jax

    from qverdict.photonic.circuit import compute_amplitudes, encode_rows

    def compute_loss(values, layers, labels):
        amplitudes = compute_amplitudes(encode_rows(values, CUTOFF), layers, np.array([CUTOFF, 1]))
        return ((1 - (abs(amplitudes) ** 2 * labels).sum(axis=1)) ** 2).mean()

    with jax.enable_x64(True):
        return jax.device_get(jax.jit(jax.value_and_grad(compute_loss, (0, 1)))(*draw_weak_circuits()))


@pytest.mark.skipif(find_spec("piquasso") is None, reason="needs the bench extra")
def test_training_step(publish):
    *peer, (peer_loss, peer_gradients) = run_in_new_process(time_piquasso)
    ours, (loss, gradients) = run_in_new_process(time_qverdict, CUTOFF, 1)[:2], compute_loss_and_gradient()
    difference = max(abs(a - b).max() for a, b in zip(gradients, peer_gradients, strict=True))
    assert loss == pytest.approx(peer_loss, abs=1e-8)
    assert difference < 1e-6 and abs(gradients[1]).max() > 0.01
    together, n_threads = run_in_new_process(time_parallel_seeds)
    steps = ["first", "later", f"{N_SEEDS} seeds on {n_threads} threads"]
    peer, ours = np.array([*peer, peer[1]]), np.array([*ours, together])
    frame = pd.DataFrame({"step": steps, "piquasso_seconds": peer[:, 0], "our_seconds": ours[:, 0]})
    frame[["speedup", "processor_speedup"]] = peer / ours
    publish("photonic_step", frame.assign(our_processor_seconds=ours[:, 1], gradient_difference=difference))


def test_cutoffs(publish):
    columns = ["first_step_seconds", "later_step_seconds", "one_row_seconds", "million_rows_seconds"]
    rows = []
    for cutoff in (2, 5, 10, 20):
        first, later, *predicting, losses = run_in_new_process(time_qverdict, cutoff)
        assert len(losses) == 500 and losses[-50:].mean() < losses[:10].mean(), f"cutoff={cutoff}"
        rows.append((cutoff, first[0], later[0], *predicting))
    frame = pd.DataFrame(rows, columns=["cutoff", *columns])
    publish("photonic_scaling", frame)
