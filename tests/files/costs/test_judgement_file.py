import pytest

from metacost_nb.files.costs.judgement_file import read_judgements_file
from tests.files.reading import file_of

pytestmark = pytest.mark.filterwarnings("ignore:.*(were read as worse,than,times|unjudged)")

PAIRS = "fire,ok,9\nsmoke,fire,1/4\n"
MATRIX = ",fire,smoke,ok\nfire,1,,9\nsmoke,1/4,1,?\nok,,,1\n"


def judged(content):
    return {p: v for p, v in read_judgements_file(file_of(content)).items() if p[0] != p[1]}


@pytest.mark.parametrize(
    "content",
    [
        PAIRS,
        "worse,than,times\n" + PAIRS,
        "Ann's view\n\nthis,that,how much\n" + PAIRS,
        "Times;Than;Worse\n9;ok;fire\n0,25;fire;smoke\n",
        MATRIX,
        "ok,smoke,fire,\n9,,1,fire\n,1,1/4,smoke\n1,,,ok\n",
        "Ann's view,,,\nclass,Fire,Smoke,OK\n" + MATRIX.partition("\n")[2].replace("1/4", "=1/4"),
    ],
)
def test_forms(content):
    assert judged(content) == {("fire", "ok"): 9, ("smoke", "fire"): 0.25}


def test_classes_may_be_numbers():
    assert judged("1,2,3\n2,3,2\n1,3,6\n") == {("1", "2"): 3, ("2", "3"): 2, ("1", "3"): 6}
    assert judged(",0,1\n0,1,3\n1,,1\n") == {("0", "1"): 3}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("1,3\n1/3,1\n", "should have the columns"),
        ("1,3,5\n1/3,1,2\n1/5,1/2,1\n", "should have the columns"),
        ("a,b,c\n1,3,5\n1/3,1,2\n1/5,1/2,1\n", "should have the columns"),
        (MATRIX.replace("\nok", "\nfine"), "a row for 'fine', but no column"),
        (PAIRS.replace("9", "#REF!"), "'#REF!'"),
        ("worse,than,times\n", "no judgements"),
        (PAIRS.replace("1/4", "04-Jan"), "turned a fraction into a date"),
        ("fire,ok,nine\nsmoke,fire,4\n", "'nine'"),
        (PAIRS + "fire,ok,3\n", "an earlier line gives 9"),
        (PAIRS + "Smoke,ok,3\n", "differ only in case"),
    ],
)
def test_refusals(content, message):
    with pytest.raises(ValueError, match=message):
        judged(content)
