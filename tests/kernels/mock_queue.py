"""A provider's queue in a directory, which outlives the process that submits to it. Each file is one bill.

As a script, it measures a matrix once for each stage, in a child process that is killed at that stage.
"""

import os
import pickle
import signal
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from qiskit.primitives import BaseSamplerV2, StatevectorSampler
from qiskit.providers import BackendV2, Options
from qiskit.transpiler import Target

from qverdict import FidelityKernel, ZZMap
from qverdict.kernels import QiskitBackend
from qverdict.kernels.backends.store import Store

X = np.array([[0.1, 0.2], [0.3, -0.1], [-0.2, 0.4]])
SHOTS = 400
STAGES = (
    "before sending",
    "after sending",
    "in the queue",
    "after the result",
    "while storing",
    "after storing",
)


class Queue:
    """Has the methods of IBM's service. ``on_stage`` is called at each stage of the second job."""

    def __init__(self, directory, on_stage=lambda stage: None):
        self.directory, self.on_stage, self.submitted = Path(directory), on_stage, 0

    def enter_stage(self, stage):
        if self.submitted == 2:
            self.on_stage(stage)

    def submit(self, pubs, shots, tags):
        self.submitted += 1
        self.enter_stage("before sending")
        result = StatevectorSampler(seed=np.random.default_rng(0)).run(pubs, shots=shots).result()
        job_id = f"job{len(self.read_bills())}"
        (self.directory / f"{job_id}.bill").write_bytes(pickle.dumps((tags, result)))
        self.enter_stage("after sending")
        return self.job(job_id)

    def read_bills(self):
        return {path.stem: pickle.loads(path.read_bytes()) for path in sorted(self.directory.glob("*.bill"))}

    def job(self, job_id):
        def status():
            return "CANCELLED" if (self.directory / f"{job_id}.cancelled").exists() else "DONE"

        def result():
            self.enter_stage("in the queue")
            if status() == "CANCELLED":
                raise RuntimeError("the job was cancelled")
            fetched = self.read_bills()[job_id][1]
            self.enter_stage("after the result")
            return fetched

        return SimpleNamespace(job_id=lambda: job_id, status=status, result=result)

    def jobs(self, job_tags):
        return [
            self.job(job_id) for job_id, (tags, _) in self.read_bills().items() if set(job_tags) <= set(tags)
        ]


class Device(BackendV2):
    target = Target.from_configuration(["rz", "sx", "cz", "measure"], num_qubits=2)
    max_circuits = run = None
    _default_options = Options


class Sampler(BaseSamplerV2):
    def __init__(self, queue):
        self.queue = queue
        self.options = SimpleNamespace(environment=SimpleNamespace(job_tags=["mine"]))

    def run(self, pubs, *, shots=None):
        return self.queue.submit(pubs, shots, self.options.environment.job_tags)


def make_kernel(queue, searchable=True):
    """Return a kernel whose budget covers the three jobs of ``X`` once."""
    device = Device(name="remote")
    device.service = queue if searchable else None
    store = queue.directory / "jobs.sqlite"
    backend = QiskitBackend(Sampler(queue), device, store=store, budget=6 * SHOTS, job_size=2)
    return FidelityKernel(ZZMap(), SHOTS, repair=False, backend=backend)


def kill_at_stage(stage, directory):
    def on_stage(reached):
        if reached == stage:
            os.kill(os.getpid(), signal.SIGKILL)

    def finish(store, tag, frequencies):
        def watch(statement):
            if statement.startswith("COMMIT"):
                queue.enter_stage("while storing")

        store.connection.set_trace_callback(watch)
        real_finish(store, tag, frequencies)
        store.connection.set_trace_callback(None)
        queue.enter_stage("after storing")

    queue, real_finish = Queue(directory, on_stage), Store.finish_job
    Store.finish_job = finish
    directory.mkdir()
    make_kernel(queue)(X)


if __name__ == "__main__":
    for stage in STAGES:
        if (child := os.fork()) == 0:
            kill_at_stage(stage, Path(sys.argv[1], stage))
            os._exit(0)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
