import numpy as np
import pytest

from qverdict import FidelityKernel, ProjectedKernel, ReuploadingMap, ZZMap
from qverdict.kernels import cache
from qverdict.kernels.cache import cached_gram, compute_gram_key

X = np.random.default_rng(0).normal(size=(40, 3))
KERNEL = FidelityKernel(ZZMap())


def test_a_second_call_does_not_simulate(tmp_path, monkeypatch):
    expected = KERNEL(X)
    cached_gram(KERNEL, X, folder=tmp_path)
    monkeypatch.setattr(FidelityKernel, "__call__", None)
    assert np.array_equal(
        cached_gram(FidelityKernel(ZZMap()), np.asfortranarray(X), folder=tmp_path), expected
    )


def test_key_depends_on_kernel_rows_and_code(monkeypatch):
    maps = [ZZMap(reps=1), ZZMap(entanglement="full"), ReuploadingMap(), ReuploadingMap()]
    kernels = [KERNEL, ProjectedKernel(ZZMap()), ProjectedKernel(ZZMap(), 2.0), *map(FidelityKernel, maps)]
    keys = [compute_gram_key(kernel, X) for kernel in kernels]
    keys += [
        compute_gram_key(KERNEL, X[::-1]),
        compute_gram_key(KERNEL, X, X[:5]),
        compute_gram_key(KERNEL, X[:5], X),
    ]
    monkeypatch.setattr(cache, "compute_code_digest", lambda *_: "edited")
    keys.append(compute_gram_key(KERNEL, X))
    assert len(set(keys)) == len(keys)


@pytest.mark.parametrize(
    "damage", [lambda b: b"", lambda b: b[:999], lambda b: b[:999] + bytes([b[999] ^ 1]) + b[1000:]]
)
def test_a_damaged_file_is_computed_again(tmp_path, damage):
    cached_gram(KERNEL, X, folder=tmp_path)
    [path] = tmp_path.iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert np.array_equal(cached_gram(KERNEL, X, folder=tmp_path), KERNEL(X))
    with np.load(path) as repaired:
        assert np.array_equal(repaired[path.stem], KERNEL(X))


def test_unwritable_directory_still_gives_the_matrix(tmp_path):
    (tmp_path / "file").touch()
    assert np.array_equal(cached_gram(KERNEL, X, folder=tmp_path / "file" / "cache"), KERNEL(X))


def test_sampled_kernels_are_not_cached(tmp_path):
    cached_gram(FidelityKernel(ZZMap(), shots=10), X, folder=tmp_path)
    assert not list(tmp_path.iterdir())
