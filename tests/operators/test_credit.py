import numpy as np

from parsimo.operators.credit import Credit


def turns(credit, gains, available, rounds=300):
    counts = np.zeros(len(gains))
    for _ in range(rounds):
        source = credit.next_source(np.array(available))
        counts[source] += 1
        credit = credit.charged(source, 1, memory=30).rewarded(np.eye(len(gains))[source] * gains)
    return credit, counts / rounds


def test_the_budget_follows_the_gains_when_they_move_and_nobody_starves():
    credit, before = turns(Credit.even(3), [1.0, 0, 0], [True] * 3)
    after = turns(credit, [0, 0, 1e-3], [True] * 3, rounds=600)[1]
    assert before[0] > 0.7 and after[2] > 0.6
    assert min(*before, *after) > 0.05


def test_without_gains_the_available_sources_share_equally():
    assert turns(Credit.even(3), [0, 0, 0], [True, False, True])[1].tolist() == [0.5, 0, 0.5]
