"""Save a fitted model, and load it without running code from the file."""

import io
import json
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sklearn

from qverdict import __version__
from qverdict.circuits.importers.base import freeze_imported_maps
from qverdict.files import write_atomically
from qverdict.kernels.backends.base import Backend
from qverdict.models.migrations import read_migrated_model

FORMAT_VERSION = 3
MANIFEST = "qverdict.json"
MAX_BYTES = 2**31

TRUSTED = (
    "qverdict.circuits.maps.unentangled.Unentangled",
    "qverdict.circuits.maps.dressed.DressedMap",
    "qverdict.circuits.importers.base.FrozenMap",
    "qverdict.circuits.maps.reuploading.ReuploadingMap",
    "qverdict.circuits.maps.zz.ZZMap",
    "qverdict.data.preprocessing.TableEncoder",
    "qverdict.data.reader.TableReader",
    "qverdict.evaluation.candidates.RBFKernel",
    "qverdict.evaluation.champion.Champion",
    "qverdict.evaluation.views.PrincipalComponents",
    "qverdict.kernels.fidelity.FidelityKernel",
    "qverdict.kernels.projected.ProjectedKernel",
    "qverdict.kernels.training.AlignmentTraining",
    "qverdict.models.photonic.DenseTwin",
    "qverdict.models.photonic.PhotonicClassifier",
    "qverdict.models.scaling.AngleScaler",
    "qverdict.models.scaling.Standardizer",
    "qverdict.models.stored_network.StoredNetwork",
    "qverdict.models.stored_trees.StoredBoosting",
    "qverdict.models.stored_trees.StoredForest",
    "qverdict.models.svc.QuantumSVC",
    "qverdict.models.variational.VariationalClassifier",
    "qverdict.photonic.layer.BeamSplitter",
    "qverdict.photonic.layer.Displacement",
    "qverdict.photonic.layer.Kerr",
    "qverdict.photonic.layer.Rotation",
    "qverdict.photonic.layer.Squeezer",
    "numpy.dtype",
    "numpy.random.mtrand.RandomState",
    "sklearn.calibration._CalibratedClassifier",
    "sklearn.calibration._SigmoidCalibration",
    "sklearn.metrics._scorer._PassthroughScorer",
    "sklearn.model_selection._split.KFold",
    "sklearn.model_selection._split.StratifiedKFold",
)
"""The types that a file may hold besides skops's own list. Rebuilding them only stores data.

Saved files name them by these paths, so moving one needs a row in ``migrations.CLASS_PATHS``.
"""


def save_model(model: Any, path: str | Path) -> None:
    """Write a model, or a pipeline that holds one."""
    from skops import io as skops

    if not hasattr(model, "get_params"):
        raise ValueError(f"model must be a scikit-learn estimator or pipeline, got {type(model).__name__}")
    if any(isinstance(part, Backend) for part in model.get_params().values()):
        raise ValueError(
            "a model with a back end cannot be saved, since a device cannot be serialised: use backend=None"
        )
    try:
        content = skops.dumps(freeze_imported_maps(model), compression=zipfile.ZIP_DEFLATED)
        skops.loads(content, skops.get_untrusted_types(data=content))  # Verify that it loads.
    except Exception as error:  # pickle and skops raise many kinds, for a lambda, a lock or an open file.
        raise ValueError(f"this model cannot be saved: {error}") from error
    buffer = io.BytesIO(content)
    with zipfile.ZipFile(buffer, "a") as archive:
        versions = {"qverdict": __version__, "scikit-learn": sklearn.__version__}
        archive.writestr(MANIFEST, json.dumps({"format_version": FORMAT_VERSION, "versions": versions}))

    with write_atomically(path) as file:
        file.write(buffer.getbuffer())


def load_model(path: str | Path, trusted: Sequence[str] = ()) -> Any:
    """Return the model that :func:`save_model` wrote."""
    from skops import io as skops

    path = Path(path).expanduser()
    check_archive(path, MANIFEST, FORMAT_VERSION)
    with report_damage(path):
        content = read_migrated_model(path)
        unknown_types = set(skops.get_untrusted_types(data=content)) - {*TRUSTED, *trusted}
        if not unknown_types:
            return skops.loads(content, [*TRUSTED, *trusted])
    raise ValueError(
        f"'{path}' holds types that are not known to be safe; "
        f"if you trust its source, pass trusted={sorted({*unknown_types, *trusted})}"
    )


def check_archive(path: Path, manifest: str, known_version: int) -> int:
    """Return a file's format version, refusing a file that is damaged, too large or in a later format."""
    with path.open("rb") as file, report_damage(path), zipfile.ZipFile(file) as archive:
        size = sum(member.file_size for member in archive.infolist())
        version = int(json.loads(archive.read(manifest))["format_version"]) if size <= MAX_BYTES else 0
    if size > MAX_BYTES:
        raise ValueError(f"'{path}' unpacks to {size:,} bytes, above the limit of {MAX_BYTES:,}")
    if version > known_version:
        raise ValueError(
            f"'{path}' has format version {version}, and this qverdict reads version {known_version}: "
            "upgrade it"
        )
    return version


@contextmanager
def report_damage(path: Path) -> Iterator[None]:
    """Report any failure within the block as damage to the file."""
    try:
        yield
    except Warning:  # The user has turned warnings into errors, which are not damage.
        raise
    except ImportError as error:
        raise ValueError(f"'{path}' holds a class whose module cannot be imported: {error}") from error
    except Exception as error:  # zipfile, json and NumPy raise many kinds for a damaged file.
        raise ValueError(f"'{path}' is damaged, or is not a file that qverdict.save wrote") from error
