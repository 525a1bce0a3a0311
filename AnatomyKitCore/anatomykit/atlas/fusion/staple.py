"""Multi-label STAPLE (Warfield, Zou and Wells 2004; Rohlfing et al. 2004), on the voxels in dispute."""

import torch

from anatomykit.atlas.ballots import Ballots
from anatomykit.atlas.fusion.shares import Shares, disputed, tally

ITERATIONS = 10


def staple(ballots: Ballots) -> Shares:
    """Alternate each atlas's confusion matrix and the truth, which is one of the classes voted for at a voxel."""
    count, where = ballots.class_count, disputed(ballots.votes)
    votes = ballots.votes[:, where].long()
    voting = (votes >= 0).float()
    truths = votes.clamp(min=0)  # candidate n is what atlas n votes for
    copies = sum((votes == ballot).float() for ballot in votes)
    belief = voting / voting.sum(0)
    for _ in range(ITERATIONS):
        evidence = torch.zeros_like(belief)
        for ballot, counts in zip(truths, voting):
            cells = truths * count + ballot
            confusion = torch.bincount(cells.flatten(), (belief * counts).flatten(), count**2).view(count, count) + 0.1
            evidence += (confusion / confusion.sum(1, keepdim=True)).log().flatten()[cells] * counts
        belief = torch.softmax(evidence + (voting / copies).log(), 0)
    weights = torch.zeros_like(ballots.images)
    weights[:, where] = belief
    return tally(ballots.votes, weights, count)
