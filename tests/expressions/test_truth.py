"""`true` and `false` in text, where a condition is wanted."""

import pytest

FLAGS = "n,ra,dec,ok,good\n1,1,0,true,T\n2,2,0,FALSE,t\n3,3,0, True ,F\n4,4,0,,T\n5,5,0,NA,f\n"


@pytest.mark.parametrize(
    ("condition", "kept"),
    [
        ("ok", "13"),
        ("not ok", "2"),
        ("~ok", "2"),
        ("ok == true", "13"),
        ("False != ok", "13"),
        ("ok in (false,)", "2"),
        ("ok and n > 1", "3"),
        ("ok & good", "1"),
        ("ok or good", "1234"),
        ("ok == (n < 2)", "12"),
        ("where(ok, n, 0) > 1", "3"),
        ("ok == 'true'", "1"),
    ],
)
def test_text_is_a_boolean_in_a_condition(cli, condition, kept):
    assert cli("select", cli.file("a.csv", FLAGS), "--where", condition).column("n") == list(kept)


def test_the_text_is_written_as_it_was(cli):
    done = cli("xmatch", cli.file("a.csv", FLAGS), "a.csv", "--radius", 1, "--where1", "not ok")
    assert done.column("ok_1") == ["FALSE"]


def test_a_condition_on_pairs_takes_text_too(cli):
    done = cli("xmatch", cli.file("a.csv", FLAGS), "a.csv", "--radius", 1, "--match-if", "ok_1 and good_2")
    assert done.column("n_1") == ["1"]


@pytest.mark.parametrize("condition", ["ok", "not ok", "ok == true", "n > 0 and ok"])
def test_any_other_word_is_named_with_its_column(cli, condition):
    done = cli("select", cli.file("a.csv", "n,ok\n1,true\n2,maybe\n"), "--where", condition)
    done.fails(2, "ok holds 'maybe'", "neither true nor false")
