"""Map the class paths and keys in models that earlier releases saved to the current ones."""

import io
import json
import zipfile
from pathlib import Path
from typing import Any

SCHEMA = "schema.json"
CLASS_PATHS: dict[str, str] = {
    "qverdict.circuits.control.Unentangled": "qverdict.circuits.maps.unentangled.Unentangled",
    "qverdict.circuits.dressed.DressedMap": "qverdict.circuits.maps.dressed.DressedMap",
    "qverdict.circuits.imported.FrozenMap": "qverdict.circuits.importers.base.FrozenMap",
    "qverdict.circuits.reuploading.ReuploadingMap": "qverdict.circuits.maps.reuploading.ReuploadingMap",
    "qverdict.circuits.zz.ZZMap": "qverdict.circuits.maps.zz.ZZMap",
    "qverdict.evaluation.inputs.Components": "qverdict.evaluation.views.PrincipalComponents",
    "qverdict.models.boosting.Boosting": "qverdict.models.stored_trees.StoredBoosting",
    "qverdict.models.extra_trees.ExtraTrees": "qverdict.models.stored_trees.StoredForest",
    "qverdict.models.forest.Forest": "qverdict.models.stored_trees.StoredForest",
    "qverdict.models.perceptron.Perceptron": "qverdict.models.stored_network.StoredNetwork",
}
"""The current path of each stored class that has moved. Rows are added, and never removed."""
DICT_KEYS: dict[tuple[str, ...], dict[str, str]] = {
    ("qverdict.data.preprocessing.TableEncoder",): {
        "gaps_": "incomplete_columns_",
        "known_": "known_levels_",
        "shares_": "target_encodings_",
    },
    ("qverdict.data.reader.TableReader", "rules", "*"): {
        "gap_codes": "missing_sentinels",
        "tick": "checkbox_value",
    },
    ("qverdict.evaluation.champion.Champion", "blend"): {"lines": "calibrations", "cuts": "thresholds"},
}
"""The current keys of a stored class's attributes, or of a dict within them. "*" stands for every key."""


def read_migrated_model(path: Path) -> bytes:
    """Return the skops archive at ``path``, with the class paths in its schema brought up to date."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(path) as source, zipfile.ZipFile(buffer, "w") as migrated:
        for name in source.namelist():
            content = source.read(name)
            if name == SCHEMA:
                content = json.dumps(json.loads(content, object_hook=_migrate_node)).encode()
            migrated.writestr(name, content)
    return buffer.getvalue()


def _migrate_node(node: dict[str, Any]) -> dict[str, Any]:
    stored_path = f"{node.get('__module__')}.{node.get('__class__')}"
    if stored_path in CLASS_PATHS:
        node["__module__"], _, node["__class__"] = CLASS_PATHS[stored_path].rpartition(".")
    for (class_path, *key_path), new_keys in DICT_KEYS.items():
        if class_path == stored_path and node["__loader__"] == "ObjectNode":
            _rename_keys(node["content"], key_path, new_keys)
    return node


def _rename_keys(dict_node: dict[str, Any], key_path: list[str], new_keys: dict[str, str]) -> None:
    items = dict_node["content"]
    if not key_path:
        dict_node["content"] = {new_keys.get(key, key): item for key, item in items.items()}
        return
    for key in items if key_path[0] == "*" else key_path[:1]:
        _rename_keys(items[key], key_path[1:], new_keys)
