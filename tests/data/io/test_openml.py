"""OpenML, against mock responses. No test opens a connection."""

import hashlib
import io
import json
from urllib.error import HTTPError

import pandas as pd
import pytest

from qverdict import load_table
from qverdict.data.io import limits, openml

FILE = "https://openml.invalid/loans.arff"
ARFF = b"""@relation loans
@attribute code numeric
@attribute y {0,1}
@attribute ratio integer
@attribute rate {'10%','20%'}
@attribute city { 'Paris, FR', NA }
@attribute day date "MM.dd.yyyy"
@data
1,0,1.91,'10%','Paris, FR',02.01.2024
2,1,3,'20%',NA,03.01.2024
{0 3, 1 1, 5 04.01.2024}
"""


@pytest.fixture(autouse=True)
def responses(monkeypatch, tmp_path):
    description = {
        "url": FILE,
        "md5_checksum": hashlib.md5(ARFF).hexdigest(),
        "default_target_attribute": "y",
        "row_id_attribute": "code",
    }
    responses = {
        FILE: ARFF,
        f"{openml.DESCRIPTION_URL}7": json.dumps({"data_set_description": description}).encode(),
    }

    def urlopen(url, timeout):
        if url not in responses:
            raise HTTPError(url, 412, "Unknown dataset", None, None)
        return io.BytesIO(responses[url])

    monkeypatch.setenv("SCIKIT_LEARN_DATA", str(tmp_path))
    monkeypatch.setattr(openml, "urlopen", urlopen)
    return responses


def test_table_is_read_as_declared_and_cached(responses):
    table = load_table("openml:7")
    assert table.X.to_dict("list") == {
        "ratio": [1.91, 3, 0],
        "rate": ["10%", "20%", "10%"],
        "city": ["Paris, FR", "NA", "Paris, FR"],
        "day": list(pd.to_datetime(["2024-02-01", "2024-03-01", "2024-04-01"])),
    }
    assert (table.name, table.y.tolist()) == ("openml:7", [0, 1, 1])
    assert table.notes == ["Dropped 'code', which OpenML marks as not for learning."]
    responses.clear()
    assert load_table("openml:7", "city").y.tolist() == ["Paris, FR", "NA", "Paris, FR"]


def update_description(responses, **fields):
    response = json.loads(responses[f"{openml.DESCRIPTION_URL}7"])
    response["data_set_description"] |= fields
    responses[f"{openml.DESCRIPTION_URL}7"] = json.dumps(response).encode()


def test_deactivated_table_gives_openmls_warning(responses):
    update_description(responses, status="deactivated", warning="labels are wrong")
    with pytest.warns(UserWarning) as caught:
        table = load_table("openml:7")
    assert [str(warning.message) for warning in caught] == table.notes[1:]
    assert "labels are wrong" in table.notes[1]
    assert "deactivated" in table.notes[2]


def test_two_targets_are_refused_until_one_is_named(responses):
    update_description(responses, default_target_attribute="y,rate")
    with pytest.raises(ValueError, match="has the targets 'y', 'rate': name one"):
        load_table("openml:7")
    assert list(load_table("openml:7", "y").X) == ["ratio", "city", "day"]


def test_truncated_download_is_not_cached(responses):
    responses[FILE] = ARFF[:-26]
    with pytest.raises(ValueError, match="does not match its checksum"):
        load_table("openml:7")
    responses[FILE] = ARFF
    assert len(load_table("openml:7").X) == 3


def test_download_stops_at_the_limit(monkeypatch, tmp_path):
    monkeypatch.setattr(limits, "MAX_BYTES", 100)
    with pytest.raises(ValueError, match="more than the limit of 100 bytes"):
        load_table("openml:7")
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


@pytest.mark.parametrize("response", [None, b"<html>Sign in</html>", b"{}"])
def test_failed_request_is_reported(responses, response):
    if response:
        responses[f"{openml.DESCRIPTION_URL}8"] = response
    with pytest.raises(ValueError, match="OpenML table 8 could not be fetched"):
        load_table("openml:8")


def test_table_name_other_than_a_number_is_refused():
    with pytest.raises(ValueError, match="named by its number"):
        load_table("openml:credit")
