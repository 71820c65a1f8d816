"""No job is paid for twice, whatever happens between sending it and storing its result."""

import json
import re
import runpy
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pennylane as qml
import pytest

from qverdict import FidelityKernel, ZZMap
from qverdict.kernels import PennyLaneBackend
from qverdict.kernels.backends import jobs
from qverdict.kernels.exact import compute_fidelity_gram

SCRIPT = Path(__file__).with_name("mock_queue.py")
mock = SimpleNamespace(**runpy.run_path(str(SCRIPT), run_name="mock_queue"))
X, SHOTS = mock.X, mock.SHOTS
mock.Sampler.__module__ = "__main__"  # As in the script's run, since the store names a sampler by its module.


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    gram = mock.make_kernel(mock.Queue(tmp_path_factory.mktemp("undisturbed")))(X)
    np.testing.assert_allclose(gram, compute_fidelity_gram(ZZMap(), X), atol=0.08)
    return gram


@pytest.fixture(scope="module")
def killed(tmp_path_factory):
    """Return a function that copies the queue and the store that a kill at some stage left."""
    directory = tmp_path_factory.mktemp("killed")
    codes = subprocess.check_output([sys.executable, SCRIPT, directory], text=True, timeout=120)
    assert codes.split() == [str(-signal.SIGKILL)] * len(mock.STAGES)
    return lambda stage, copy: mock.Queue(shutil.copytree(directory / stage, copy / "queue"))


@pytest.fixture
def assert_paid_once(undisturbed):
    def check(kernel, queue):
        np.testing.assert_array_equal(kernel(X), undisturbed)
        assert (len(queue.read_bills()), kernel.backend.spent()) == (3, 6 * SHOTS)

    return check


def get_error_message(kernel):
    """Return the tag of the job that keeps the kernel from going on, and the message."""
    with pytest.raises(ValueError, match="may have been paid for, so it is not sent again") as refusal:
        kernel(X)
    return re.search(r"backend.settle\('(.*?)'", str(refusal.value))[1], str(refusal.value)


def raise_once(error, stage):
    errors = [error]

    def on_stage(reached):
        if reached == stage and errors:
            raise errors.pop()

    return on_stage


@pytest.mark.parametrize("stage", mock.STAGES[1:])
def test_a_rerun_collects_the_job_of_a_killed_process(killed, tmp_path, assert_paid_once, stage):
    queue = killed(stage, tmp_path)
    assert len(queue.read_bills()) == 2
    assert_paid_once(mock.make_kernel(queue), queue)


def test_a_job_that_left_no_trace_stays_open_until_it_is_settled(killed, tmp_path, assert_paid_once):
    queue = killed("before sending", tmp_path)
    kernel = mock.make_kernel(queue)
    tag, _ = get_error_message(kernel)
    assert len(queue.read_bills()) == 1
    kernel.backend.settle(tag, billed=False)
    assert_paid_once(kernel, queue)


@pytest.mark.parametrize("stage, hint", [("after sending", "is unknown"), ("in the queue", "is 'job1'")])
def test_a_result_can_be_handed_over_where_jobs_cannot_be_looked_up(
    killed, tmp_path, assert_paid_once, stage, hint
):
    queue = killed(stage, tmp_path)
    kernel = mock.make_kernel(queue, searchable=False)
    tag, message = get_error_message(kernel)
    assert f"its id {hint}" in message
    for wrong, expected_message in [({}, "give either"), ({"result": "done"}, "not the result of job")]:
        with pytest.raises(ValueError, match=expected_message):
            kernel.backend.settle(tag, **wrong)
    kernel.backend.settle(tag, result=queue.job("job1").result())
    assert_paid_once(kernel, queue)
    with pytest.raises(ValueError, match="tag must be that of an open job"):
        kernel.backend.settle(tag, billed=False)


def test_a_cancelled_job_stays_charged_and_frees_its_circuits(killed, tmp_path):
    queue = killed("in the queue", tmp_path)
    (queue.directory / "job1.cancelled").touch()
    with pytest.raises(ValueError, match=r"4 circuits of 400 shots to send.* 800 shots left"):
        mock.make_kernel(queue)(X)


@pytest.mark.parametrize(
    "error, stage",
    [
        (KeyboardInterrupt(), "after sending"),
        (ConnectionError(), "after sending"),
        (json.JSONDecodeError("a garbled reply", "", 0), "after sending"),
        (ValueError("looks like a refusal"), "after sending"),
        (KeyboardInterrupt(), "in the queue"),
        (ConnectionError(), "in the queue"),
    ],
)
def test_a_rerun_collects_the_job_after_an_error(tmp_path, assert_paid_once, error, stage):
    queue = mock.Queue(tmp_path, raise_once(error, stage))
    kernel = mock.make_kernel(queue)
    with pytest.raises(type(error)):
        kernel(X)
    assert kernel.backend.sampler.options.environment.job_tags == ["mine"]
    jobs._open_job_handles.clear()  # As in a new process.
    assert_paid_once(kernel, queue)


def test_the_same_process_can_wait_again_on_any_sampler(tmp_path, assert_paid_once):
    queue = mock.Queue(tmp_path, raise_once(KeyboardInterrupt(), "in the queue"))
    with pytest.raises(KeyboardInterrupt):
        mock.make_kernel(queue, searchable=False)(X)
    assert_paid_once(mock.make_kernel(queue, searchable=False), queue)


def test_a_refused_job_is_not_charged(tmp_path, assert_paid_once):
    queue = mock.Queue(tmp_path, raise_once(ValueError("no such gate"), "before sending"))
    kernel = mock.make_kernel(queue)
    with pytest.raises(ValueError, match="not charged"):
        kernel(X)
    assert kernel.backend.spent() == 2 * SHOTS
    assert_paid_once(kernel, queue)


def test_an_interrupted_pennylane_job_is_sent_again_only_to_a_simulator(tmp_path, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    def interrupted(device, name):
        backend = PennyLaneBackend(device, store=tmp_path / name, budget=10**6)
        kernel = FidelityKernel(ZZMap(), SHOTS, backend=backend)
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(device, "execute", interrupt)
            kernel(X)
        return kernel

    assert interrupted(qml.device("default.qubit"), "local")(X).shape == (3, 3)
    remote = interrupted(type("Remote", (qml.devices.DefaultQubit,), {"__module__": "vendor"})(), "remote")
    remote.backend.settle(get_error_message(remote)[0], billed=True)
    remote(X)
    assert remote.backend.spent() == 2 * 6 * SHOTS


@pytest.mark.filterwarnings("ignore:Operator .* does not define a decomposition")
def test_gates_that_a_pennylane_device_lacks_are_not_charged(tmp_path):
    backend = PennyLaneBackend(qml.device("default.qutrit", wires=2), store=tmp_path / "jobs", budget=10**6)
    with pytest.raises(qml.exceptions.DeviceError):
        FidelityKernel(ZZMap(), SHOTS, backend=backend)(X)
    assert backend.spent() == 0
