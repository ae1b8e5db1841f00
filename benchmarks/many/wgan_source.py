"""`auto` with a quarter of its spreading handed to RVEA-WG's network, to see whether that pays."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from parsimo.algorithms.auto.front import FrontSearch
from parsimo.algorithms.auto.front.elites import directions
from parsimo.algorithms.auto.front.guided import Surrogate
from parsimo.core.algorithm import Algorithm, Proposal
from parsimo.models import wgan
from parsimo.models.distances import distances
from parsimo.operators.genetic import polynomial_mutation
from parsimo.operators.reference_vectors import unit_rows

SHARE, BATCH, EPOCHS, OVERSAMPLING = 0.25, 30, 40, 40
KINDS = ("wgan", "screened", "conditioned")


class State(NamedTuple):
    search: tuple
    gan: wgan.WGAN
    owed: float = 0.0


@dataclass(frozen=True)
class WithWGAN(Algorithm):
    """wgan: samples of a network trained on the elites.
    screened: of many samples, those that the RBF model expects to lead in some direction.
    conditioned: the network learns each design together with its direction. For each reference vector, the
    samples that it labels with the nearest directions are kept, and then screened.
    """

    kind: str

    def initial(self, run, rng):
        return FrontSearch().initial(run, rng)

    def start(self, run, rng):
        width = run.n_var + run.n_obj * (self.kind == "conditioned")
        return State(FrontSearch().start(run, rng), wgan.untrained(width, rng))

    def update(self, state, told, run, rng):
        return state._replace(search=FrontSearch().update(state.search, told, run, rng))

    def final_population(self, state, run):
        return FrontSearch().final_population(state.search, run)

    def propose(self, state, run, n, rng):
        if state.owed < BATCH:
            proposal = FrontSearch().propose(state.search, run, n, rng)
            earned = SHARE / (1 - SHARE) * len(proposal.X) * ("source" in proposal.tags)
            proposal.state = State(proposal.state, state.gan, state.owed + earned)
            return proposal
        spreading, elites = state.search.spreading.sorted(run)
        recent, frame = run.take(np.setdiff1d(spreading.recent[-300:], elites.id)), spreading.frame

        def rows(points):
            labels = [unit_rows(frame.apply(points.F))] * (self.kind == "conditioned")
            return np.hstack([points.X, *labels])

        gan = wgan.trained(state.gan, wgan.lessons(rows(elites), rows(recent), EPOCHS, 256, rng))
        X = wgan.sample(gan, BATCH * (1 if self.kind == "wgan" else OVERSAMPLING), rng)
        towards = directions(run.n_obj)
        if self.kind == "conditioned":
            X = X[np.unique(np.argsort(distances(towards.vectors, X[:, run.n_var :]))[:, :5]), : run.n_var]
        X = polynomial_mutation(X, rng)
        if self.kind != "wgan":
            known = elites + recent
            Z = abs(Surrogate(known.X, known, frame).predict(X)[0])
            lead = towards.distances(Z) / towards.distances(frame.apply(elites.F)).min(axis=0)
            X = X[np.argsort(lead.min(axis=1))[:BATCH]]
        return Proposal(X, State(state.search._replace(spreading=spreading), gan, state.owed - BATCH))
