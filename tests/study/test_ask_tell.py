import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import Bowl, line, minimize

import parsimo as ps


def test_asking_one_at_a_time_is_the_run_of_minimize():
    bowl = Bowl()
    study = ps.Study(bowl.problem(), 40, "sapo", seed=3, study="run.db")
    while trials := study.ask():
        study.tell(trials[0], bowl(trials[0].x))
    assert_array_equal(ps.load("run.db").history.X, minimize(Bowl().problem(), 40, "sapo", seed=3).history.X)
    assert study.result().stop_reason == "budget"


def test_two_holders_of_one_file_see_each_others_trials():
    first = ps.Study(line(None), 6, "random", study="run.db")
    trials = first.ask(3)
    second = ps.Study(line(None), study="run.db")
    assert second.pending == trials
    assert [trial.id for trial in second.ask(9)] == [3, 4, 5]
    second.tell(trials[2], {"y": 2})
    first.tell(5, {"y": 5})
    first.tell(trials[0], failed="the sample broke")
    assert first.ask() == []
    assert second.result().history.id.tolist() == [2, 5, 0]
    assert [trial.id for trial in second.pending] == [1, 3, 4]
    assert ps.load("run.db").history.failures[0].reason == "the sample broke"


def test_a_mistaken_tell_changes_nothing():
    study = ps.Study(Bowl().problem(), 9, "random", study=None)
    trial, other = study.ask(2)
    study.tell(trial, [1, 0])
    study.tell(trial, [1, 0])
    foreign = ps.Study(Bowl().problem(), 9, "random", seed=1, study=None).ask(2)[1]
    for arguments, message in [
        ((trial, [2, 0]), "already has another result"),
        ((other, [1, 2, 3]), "still pending"),
        ((99, [1, 0]), "no trial 99"),
        ((foreign, [1, 0]), "not the design"),
    ]:
        with pytest.raises(ps.InputError, match=message):
            study.tell(*arguments)
    assert_array_equal(study.result().history.F, [[1]])
    assert study.pending == [other]


def test_asking_far_ahead_of_any_result_gives_distinct_designs():
    trials = ps.Study(Bowl().problem(), 150, "sapo", study=None).ask(200)
    assert len(np.unique([trial.x for trial in trials], axis=0)) == 150
