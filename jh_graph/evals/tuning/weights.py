"""Fit the votes: a conditional logit over a row's distinct answers and "none of them".

One fit, on many subsets of the candidates, serves any solvers in any order. A vote among n solvers
is scaled by n ** -overlap, since solvers share their mistakes. Each label has votes of its own,
since a model falls back on some labels when it doesn't know. The priors matter, since only a
hundred rows may be there to learn from.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit, logit, xlogy

from jh_graph.evals.tuning.replies import Bools, Floats, Replies, Row
from jh_graph.graph.policy import Groups, Stage, as_scored, net_wins, relative_length, sureness
from jh_graph.graph.votes import tally

# The mean and spread of each shared parameter's prior.
_PRIORS = {
    "overlap": (0.5, 0.125),
    "doubt": (1.5, 0.75),
    "doubt_growth": (0.0, 0.35),
    "judge": (0.4, 0.6),
    "vote": (3.0, 1.0),
    "length": (-0.5, 0.35),
    "sureness": (1.0, 0.7),
}
_OWN_SPREADS = (0.8, 0.15, 0.5)  # Of a candidate's vote, length and sureness about the shared ones.
_LABEL_SPREADS = (1.0, 1.0)  # Of a vote for one label: for all candidates, and for each.
_ROW_WEIGHT = 3.0  # A row's subsets together count as this many observations.
_FEWEST_LOGPROBS = 0.95  # The share of a candidate's answers that must have one for it to count.
# Added to the vote of a model to match. Each time that it is outvoted, the test grows noisier.
_DEFERENCE = 3.0
_CERTAIN = 10.0  # Log-odds of a reference that is right by definition.


@dataclass(frozen=True)
class Weights:
    votes: Floats  # By candidate, as are the next three.
    by_length: Floats
    by_sureness: Floats
    typical_lengths: list[int]
    by_label: dict[str, Floats]
    overlap: float
    doubt: float
    doubt_growth: float
    judge: float
    defines_right: int | None
    # By row and candidate: the chance that its answer is right, given every reply.
    chances: Floats

    def stage(self, seats: Sequence[int]) -> Stage:
        """The votes of these candidates when no others have been asked."""
        if self.defines_right in seats:
            votes = [2 * _CERTAIN if seat == self.defines_right else 0.0 for seat in seats]
            return Stage(weights=tuple(votes), doubt=_CERTAIN)
        scale = len(seats) ** -self.overlap

        def scaled(values: Floats) -> tuple[float, ...]:
            return tuple(round(float(values[seat] * scale), 3) for seat in seats)

        by_sureness, by_length = scaled(self.by_sureness), scaled(self.by_length)
        return Stage(
            weights=scaled(self.votes),
            logprob_weights=by_sureness if any(by_sureness) else (),
            length_weights=by_length if any(by_length) else (),
            label_scale=round(scale, 3) if self.by_label else 0.0,
            doubt=round(self.doubt + self.doubt_growth * float(np.log(len(seats))), 3),
        )


def fit_weights(replies: Replies, count: int, reference: int | None, has_gold: bool) -> Weights:
    """Learn from the first `count` rows."""
    defines_right = None if has_gold else reference
    rows = replies.rows[:count]
    typical, lengths = _lengths(rows)
    sure, centres, spreads = _sureness(rows)
    voters = [n for n in range(replies.candidates) if n != defines_right]
    groups = [as_scored(tally(row.solutions, replies.answer_type)) for row in rows]
    model = _Logit(replies, groups, np.stack([np.ones_like(sure), lengths, sure]), voters)
    shared, own, by_label = model.fit()
    if reference is not None:
        own[0, reference] += _DEFERENCE
    by_sureness = np.maximum(own[2], 0) / spreads
    return Weights(
        votes=own[0] - by_sureness * centres,
        by_length=np.where(lengths.std(axis=0) > 0.05, own[1], 0),
        by_sureness=by_sureness,
        typical_lengths=typical,
        by_label=dict(zip(model.labels, by_label.round(2), strict=True)),
        overlap=float(shared[0]),
        doubt=float(shared[1]),
        doubt_growth=float(shared[2]),
        judge=round(max(float(shared[3]), 0), 3) if replies.has_judge else 0.0,
        defines_right=defines_right,
        chances=model.chances(shared, own, by_label),
    )


def fit_calibration(confidence: Floats, right: Bools) -> tuple[float, float]:
    """Platt scaling: a slope and a shift of the log-odds, which keep their order."""
    odds = logit(np.clip(confidence, 1e-6, 1 - 1e-6))

    def loss(found: Floats) -> tuple[float, Floats]:
        scores, moved = found[0] * odds + found[1], (found - [1, 0]) * [2, 1]
        misses = expit(scores) - right
        total = (np.logaddexp(0, scores) - right * scores).sum() + moved @ moved / 2
        return total, np.array([misses @ odds, misses.sum()]) + moved * [2, 1]

    slope, shift = minimize(loss, [1.0, 0.0], jac=True, bounds=[(0.1, 2), (-6, 6)]).x
    return round(float(slope), 3), round(float(shift), 3)


class _Logit:
    """Arrays are indexed by row, then by subset or candidate, then by distinct answer."""

    def __init__(
        self, replies: Replies, groups: Sequence[Groups], features: Floats, voters: list[int]
    ) -> None:
        count, size = len(groups), replies.candidates
        rows = replies.rows[:count]
        self.features = features  # By kind of feature, row and candidate.
        self.gave = np.zeros((count, size, size))
        for n, row_groups in enumerate(groups):
            for answer, group in enumerate(row_groups):
                self.gave[n, [int(solution["solver"]) for solution in group], answer] = 1
        self.labels, self.named = _labels(rows, voters)
        wins = np.array([[net_wins(str(n), row.verdicts) for n in range(size)] for row in rows])
        self.wins = (self.gave * wins[:, :, None]).sum(axis=1, keepdims=True)

        self.subsets, self.judged = _subsets(voters, size, replies.has_judge)
        self.sizes = self.subsets.sum(axis=1)
        share = 1 / (self.sizes[:, None] == self.sizes).sum(axis=1)  # Every size counts alike.
        self.importance = _ROW_WEIGHT * share / share.sum()
        self.offered = self.subsets @ self.gave > 0
        right = self.subsets @ (self.gave * replies.right[:count, :, None]) > 0
        self.truth = right / np.maximum(right.sum(axis=2, keepdims=True), 1)

        priors = np.array(list(_PRIORS.values()))
        of_labels = np.tile(np.repeat(_LABEL_SPREADS, [1, size]), len(self.labels))
        self.spreads = np.r_[priors[:, 1], np.repeat(_OWN_SPREADS, size), of_labels]
        self.means = np.r_[priors[:, 0], np.zeros(len(self.spreads) - len(priors))]

    def fit(self) -> tuple[Floats, Floats, Floats]:
        start, limits = np.zeros(len(self.means)), {"maxiter": 60, "ftol": 1e-6}
        return self._unpack(
            minimize(self._loss, start, jac=True, method="L-BFGS-B", options=limits).x
        )

    def chances(self, shared: Floats, own: Floats, by_label: Floats) -> Floats:
        by_answer = self._predict(shared, own, by_label)[1][:, -1]
        return np.asarray((self.gave * by_answer[:, None, :]).sum(axis=2))

    def _unpack(self, standard: Floats) -> tuple[Floats, Floats, Floats]:
        """The shared parameters, then the candidates' own by kind of feature and by label."""
        size = self.gave.shape[1]
        values = self.means + self.spreads * standard
        shared, common, own, labels = np.split(values, [4, 7, 7 + 3 * size])
        labels = labels.reshape(-1, 1 + size)
        return shared, common[:, None] + own.reshape(3, size), labels[:, :1] + labels[:, 1:]

    def _predict(
        self, shared: Floats, own: Floats, by_label: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """The answers' summed votes, their chances, and the chance that none is right."""
        overlap, doubt, growth, judge = shared
        votes = (self.features * own[:, None, :]).sum(axis=0)
        row, seat, label = self.named
        votes[row, seat] += by_label[label, seat]
        scores = (self.subsets * self.sizes[:, None] ** -overlap) @ (self.gave * votes[:, :, None])
        odds = np.exp(np.clip(scores + judge * self.judged[:, None] * self.wins, -200, 200))
        odds *= self.offered
        none = np.exp(doubt + growth * np.log(self.sizes))
        total = odds.sum(axis=2) + none
        return scores, odds / total[:, :, None], none / total

    def _loss(self, standard: Floats) -> tuple[float, Floats]:
        """The negative log posterior and its gradient."""
        shared, own, by_label = self._unpack(standard)
        scores, chances, none = self._predict(shared, own, by_label)
        none_right = ~self.truth.any(axis=2)
        fit = xlogy(self.truth, chances).sum(axis=2) + xlogy(none_right, none)
        loss = standard @ standard / 2 - (fit * self.importance).sum()

        by_score = (chances - self.truth) * self.importance[:, None]
        by_doubt = ((none - none_right) * self.importance).sum(axis=0)
        scaled = self.subsets * self.sizes[:, None] ** -shared[0]
        by_vote = ((scaled.T @ by_score) * self.gave).sum(axis=2)
        by_own = (self.features * by_vote).sum(axis=1)
        of_labels, (row, seat, label) = np.zeros_like(by_label), self.named
        np.add.at(of_labels, (label, seat), by_vote[row, seat])
        gradient = np.r_[
            -(by_score * scores).sum(axis=(0, 2)) @ np.log(self.sizes),
            by_doubt.sum(),
            by_doubt @ np.log(self.sizes),
            (by_score * self.wins).sum(axis=(0, 2)) @ self.judged,
            by_own.sum(axis=1),
            by_own.ravel(),
            np.c_[of_labels.sum(axis=1), of_labels].ravel(),
        ]
        return loss, gradient * self.spreads + standard


def _subsets(voters: list[int], size: int, has_judge: bool) -> tuple[Floats, Floats]:
    """Some subsets of each size, and whether each hears the judge. The last knows the most."""
    random = np.random.default_rng(0)
    chosen = [[voter] for voter in voters]
    for count in range(2, len(voters)):
        chosen += [list(random.permutation(voters)[:count]) for _ in range(4)]
    chosen.append(voters)
    judged = [0.0] * len(chosen)
    if has_judge:
        chosen += [voters[:count] for count in range(2, len(voters) + 1)]
        judged += [1.0] * (len(voters) - 1)
    return np.array([np.isin(range(size), subset) for subset in chosen], float), np.array(judged)


def _labels(rows: Sequence[Row], voters: list[int]) -> tuple[list[str], NDArray[np.int64]]:
    """The labels that were given, and the row, candidate and label of each such answer."""
    given = [
        (n, seat, row.solutions[seat]["answer"] or "")
        for n, row in enumerate(rows)
        for seat in voters
        if row.solutions[seat]["kind"] == "label"
    ]
    labels = sorted({label for *_, label in given})
    places = {label: place for place, label in enumerate(labels)}
    named = np.array([(n, seat, places[label]) for n, seat, label in given], dtype=np.int64)
    return labels, named.reshape(-1, 3).T


def _lengths(rows: Sequence[Row]) -> tuple[list[int], Floats]:
    counts = [[len(solution["explanation"]) for solution in row.solutions] for row in rows]
    typical = [max(int(median), 1) for median in np.median(counts, axis=0)]
    return typical, np.array([list(map(relative_length, row, typical)) for row in counts])


def _sureness(rows: Sequence[Row]) -> tuple[Floats, Floats, Floats]:
    """Standard scores, with each candidate's centre and spread: infinite if it has no use."""
    size = len(rows[0].solutions)
    scores, centres, spreads = np.zeros((len(rows), size)), np.zeros(size), np.full(size, np.inf)
    for seat in range(size):
        answered = {n: r.solutions[seat] for n, r in enumerate(rows) if r.solutions[seat]["answer"]}
        known = {n: sureness(s["logprob"]) for n, s in answered.items() if s["logprob"] is not None}
        values = np.array(list(known.values()))
        if known and len(known) >= _FEWEST_LOGPROBS * len(answered) and values.std() > 0.01:
            centres[seat], spreads[seat] = values.mean(), max(values.std(), 0.5)
            scores[list(known), seat] = (values - centres[seat]) / spreads[seat]
    return scores, centres, spreads
