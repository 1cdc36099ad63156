"""BLEU, CIDEr-D and ROUGE-L on padded token ids, equal to pycocoevalcap's. The reward and the metrics share them.

Zero is padding. `owners[q]` is the candidate that reference `q` belongs to.
"""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn.functional import pad

ORDERS = 4
_HASH_FACTOR = 0x5851F42D4C957F2D
_CIDER_SIGMA = 6.0
_ROUGE_BETA = 1.2
_LENGTH_MARGIN = 1.05


def _grams(tokens: Tensor) -> Iterator[Tensor]:
    """For each order, [rows, T]: a 64-bit hash of the n-gram that starts at each place, or 0 where none fits."""
    grams = torch.zeros_like(tokens)
    for order in range(ORDERS):
        last = pad(tokens, (0, order))[:, order:]
        grams = ((grams ^ (grams >> 29)) * _HASH_FACTOR + last).where(last != 0, 0)
        yield grams


def _occurrences(grams: Tensor, within: Tensor) -> Tensor:
    """How often each n-gram occurs in the same row of `within`. Padding, which is most of both, is passed over."""
    rows, places = grams.nonzero(as_tuple=True)
    counts = (within.index_select(0, rows) == grams[rows, places, None]).sum(1, dtype=torch.int16)
    return torch.zeros_like(grams).index_put_((rows, places), counts.long())


def _most(values: Tensor, owners: Tensor, count: int) -> Tensor:
    index = owners.view(-1, *[1] * (values.dim() - 1)).expand_as(values)
    return values.new_zeros(count, *values.shape[1:]).scatter_reduce(0, index, values, "amax", include_self=False)


def bleu_counts(candidates: Tensor, references: Tensor, owners: Tensor) -> Tensor:
    """[rows, 10]: clipped matches and n-grams of each order, the length, and the closest reference's length."""
    matches = []
    for ours, theirs in zip(_grams(candidates), _grams(references), strict=True):
        own, allowed = _occurrences(ours, ours), _most(_occurrences(ours[owners], theirs), owners, len(ours))
        matches.append((own.minimum(allowed) / own.clamp(min=1)).sum(1).round().long())
    lengths, their_lengths = (candidates != 0).sum(1), (references != 0).sum(1)
    totals = [(lengths - order).clamp(min=0) for order in range(ORDERS)]
    base = references.shape[1] + 1  # rank by distance, then by length
    closest = -_most(-((their_lengths - lengths[owners]).abs() * base + their_lengths), owners, len(candidates)) % base
    return torch.stack([*matches, *totals, lengths, closest], dim=1)


def bleu(counts: Tensor) -> Tensor:
    """[..., 4] BLEU-1 to BLEU-4, from one sentence's counts or from a corpus's sums."""
    counts = counts.cpu().double()
    precisions = (counts[..., :ORDERS] + 1e-15) / (counts[..., ORDERS : 2 * ORDERS] + 1e-9)
    brevity = (1 - (counts[..., -1:] + 1e-9) / (counts[..., -2:-1] + 1e-15)).clamp(max=0).exp()
    return brevity * precisions.cumprod(-1) ** (1 / torch.arange(1, ORDERS + 1, dtype=torch.double))


def bleu4_contribution(counts: Tensor) -> Tensor:
    """[rounds, rows]: the first round's corpus BLEU-4, plus `rows` times its change when one sentence is swapped in."""
    totals = counts[0].sum(0) + 1  # one more of everything, so that a batch with no match still gives a direction
    # A batch's length wavers about its references', and the brevity penalty acts on one side only. Without a margin
    # questions would settle too short.
    totals[-1] = totals[-1] * _LENGTH_MARGIN
    score = bleu(totals)[-1]
    return score + counts.shape[1] * (bleu(totals - counts[0] + counts)[..., -1] - score)


class Rarity:
    """CIDEr's inverse document frequencies. A document is all the references of one candidate."""

    def __init__(self, references: Tensor, owners: Tensor) -> None:
        self.documents = owners.max().cpu().double() + 1
        self.tables = []
        for grams in _grams(references):
            rows, places = grams.nonzero(as_tuple=True)
            distinct, numbers = grams[rows, places].unique(return_inverse=True)
            once_a_document = (owners[rows] * len(distinct) + numbers).unique()
            self.tables.append((distinct.cpu(), (once_a_document % max(1, len(distinct))).bincount().cpu()))

    def __call__(self, grams: Tensor, order: int) -> Tensor:
        known, counts = self.tables[order]
        real, weights = grams[grams != 0], torch.zeros_like(grams, dtype=torch.double)
        places = torch.searchsorted(known, real).clamp(max=max(0, len(known) - 1))
        found = counts[places].where(known[places] == real, 1) if len(known) else torch.ones_like(real)
        return weights.masked_scatter_(grams != 0, (self.documents / found).log())


def cider(candidates: Tensor, references: Tensor, owners: Tensor, rarity: Rarity) -> Tensor:
    """[rows]"""
    candidates, references, owners = candidates.cpu(), references.cpu(), owners.cpu()
    similarity = torch.zeros(len(references), dtype=torch.double)
    for order, (ours, theirs) in enumerate(zip(_grams(candidates), _grams(references), strict=True)):
        own, weights = _occurrences(ours, ours)[owners], rarity(ours, order).square()[owners]
        shared = _occurrences(ours[owners], theirs)
        # Summing over places counts an n-gram once for each time that it occurs.
        product = (weights * own.minimum(shared) * shared / own.clamp(min=1)).sum(1)
        norms = (weights * own).sum(1) * (rarity(theirs, order).square() * _occurrences(theirs, theirs)).sum(1)
        similarity += product / norms.sqrt().where(norms > 0, 1)
    ours, theirs = (((tokens != 0).sum(1) - 1).clamp(min=0).double() for tokens in (candidates, references))
    similarity *= (-((ours[owners] - theirs) ** 2) / (2 * _CIDER_SIGMA**2)).exp()
    return 10 / ORDERS * similarity.new_zeros(len(candidates)).index_add(0, owners, similarity) / owners.bincount()


def rouge_l(candidates: Tensor, references: Tensor, owners: Tensor) -> Tensor:
    """[rows]"""
    common = torch.zeros_like(references)  # one row of the longest-common-subsequence table
    for tokens in candidates[owners].T:
        rows = tokens.nonzero().flatten()
        earlier, matches = common[rows], references[rows] == tokens[rows, None]
        common[rows] = earlier.maximum(pad(earlier, (1, -1)) + matches).cummax(1).values
    longest = common[:, -1].double()
    precision, recall = (
        _most(longest / (tokens != 0).sum(1).clamp(min=1), owners, len(candidates))
        for tokens in (candidates[owners], references)
    )
    return (1 + _ROUGE_BETA**2) * precision * recall / (recall + _ROUGE_BETA**2 * precision).clamp(min=1e-12)
