"""Make the shots of a seeded Qiskit simulator independent, across circuits and across jobs.

Every sampler restarts its random numbers from an integer seed for each job, and ``StatevectorSampler``
does so for each circuit. The errors of a kernel's entries would then be correlated.
"""

import copy
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from qiskit.primitives import BackendSamplerV2, BaseSamplerV2, StatevectorSampler
from qiskit.providers import BackendV2
from qiskit_aer.primitives import SamplerV2 as AerSampler

from qverdict.kernels.backends.ibm import is_ibm_sampler


def reseed_sampler(sampler: BaseSamplerV2, device: BackendV2 | None, job_index: int) -> BaseSamplerV2:
    """Return a copy of ``sampler`` whose seed also depends on ``job_index``, or itself if it has no seed.

    ``device`` is the back end that the sampler holds.
    """
    seed = next((seed for seed in _list_seeds(sampler, device) if seed is not None), None)
    if not isinstance(seed, Integral):
        return sampler
    job_seed = int(np.random.SeedSequence([abs(int(seed)), job_index]).generate_state(1)[0])
    reseeded = copy.copy(sampler)
    # Seeds and options are read-only properties, except in IBM's client-side sampler.
    if isinstance(sampler, StatevectorSampler):
        reseeded._seed = np.random.default_rng(job_seed)
    elif isinstance(sampler, AerSampler):
        reseeded._seed = job_seed
    elif isinstance(sampler, BackendSamplerV2):
        reseeded._options = replace(sampler.options, seed_simulator=job_seed)
    else:
        options = copy.deepcopy(sampler.options)
        options.simulator.seed_simulator = job_seed
        setattr(reseeded, "options" if "options" in vars(sampler) else "_options", options)
    return reseeded


def _list_seeds(sampler: BaseSamplerV2, device: BackendV2 | None) -> list[Any]:
    """Return the values of the options that can seed ``sampler``, in order of precedence."""
    device_seed = getattr(getattr(device, "options", None), "seed_simulator", None)
    if isinstance(sampler, StatevectorSampler):
        return [sampler.seed]
    if isinstance(sampler, AerSampler):
        return [sampler.seed, sampler.options.run_options.get("seed_simulator"), device_seed]
    if isinstance(sampler, BackendSamplerV2):
        return [sampler.options.seed_simulator, device_seed]
    if is_ibm_sampler(sampler):
        return [sampler.options.simulator.seed_simulator]
    return []
