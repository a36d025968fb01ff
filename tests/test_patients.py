import pandas as pd
import pytest

from raybench import InputError
from raybench.data.layouts.columns import split_column
from raybench.data.patients import patient_column, patient_ids


def test_spellings_of_one_id_are_one_patient():
    assert patient_ids([1, "1.0", "001", 1.0, " 1,0"]) == ["001"] * 5
    assert patient_ids(["p1", "P1", "P-01", "P 1"]) == ["P 1"] * 4
    assert patient_ids(["", None, float("nan"), "unknown", "N/A"]) == [None] * 5


def test_different_ids_stay_apart_and_keep_their_spelling():
    ids = ["1", "10", "-1", "1.10", "1.1", "11", "P1", "1-11", "11-1", "Patient 007", "0", "李", "王"]
    assert patient_ids(ids) == ids


@pytest.mark.parametrize("header", ["MRN", "pat_id", "PatientName", "group", "Subject No.", "StudyInstanceUID"])
def test_usual_patient_headers(header):
    assert patient_column(pd.DataFrame({"age": range(20), header: [n // 2 for n in range(20)]})) == header


def test_the_surest_patient_header_wins_and_a_category_is_none():
    table = pd.DataFrame({"group": ["case", "control"] * 10, "lesion_id": range(20), "PatientID": range(20)})
    assert patient_column(table) == "PatientID"
    assert patient_column(table.assign(PatientID="")) == "lesion_id"
    assert patient_column(table[["group"]]) is None
    with pytest.raises(InputError, match="PatientID, patient"):
        patient_column(table.assign(patient=1))


@pytest.mark.parametrize("header", ["phase", "fold", "dataset", "Teil"])
def test_a_split_column_is_known_by_its_values(header):
    assert split_column(pd.DataFrame({header: ["Training", "test"], "site": ["test", "b"]})) == header
    assert split_column(pd.DataFrame({header: [0, 1]})) is None
