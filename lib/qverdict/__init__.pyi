from . import kernels as kernels
from . import photonic as photonic
from .circuits.importers.pennylane import PennyLaneMap as PennyLaneMap
from .circuits.importers.qiskit import QiskitMap as QiskitMap
from .circuits.maps.dressed import DressedMap as DressedMap
from .circuits.maps.reuploading import ReuploadingMap as ReuploadingMap
from .circuits.maps.zz import ZZMap as ZZMap
from .data.table import load_table as load_table
from .evaluation.audit.claim import audit_claim as audit_claim
from .evaluation.comparison import compare as compare
from .evaluation.learning import learning_curve as learning_curve
from .evaluation.storage.serialization import load as load
from .evaluation.storage.serialization import save as save
from .evaluation.tables import compare_tables as compare_tables
from .kernels.fidelity import FidelityKernel as FidelityKernel
from .kernels.projected import ProjectedKernel as ProjectedKernel
from .models.photonic import PhotonicClassifier as PhotonicClassifier
from .models.svc import QuantumSVC as QuantumSVC
from .models.variational import VariationalClassifier as VariationalClassifier

__version__: str
