"""Turn a decoder into questions: score given ones, decode greedily, sample, or search with a beam."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, pad
from torch.nn.utils.rnn import pack_padded_sequence

from datamodules.schema import END, PAD, START
from lightning_modules.networks.decoder import Context, Decoder, Layout, State

_STEPS_BETWEEN_DEVICE_SYNCS = 4


@dataclass
class Questions:
    ids: Tensor  # [B, T] without the end token, padded
    lengths: Tensor  # [B]

    @classmethod
    def up_to_end(cls, words: Tensor) -> "Questions":
        inside = ((words == END) | (words == PAD)).cumsum(1) == 0
        lengths = inside.sum(1)
        return cls(words.where(inside, PAD)[:, : int(lengths.max())], lengths)


def _forbid(logits: Tensor, first_words: int) -> Tensor:
    """A generated question has no special token but its end, and that cannot come first."""
    logits[:, :END] = -torch.inf
    logits[:first_words, END] = -torch.inf
    return logits


def log_likelihood(
    decoder: Decoder,
    context: Context,
    questions: Questions,
    generated_limit: int | None = None,
    temperature: float = 1.0,
    smoothing: float = 0.0,
) -> Tensor:
    """[B] log P(question), end token included.

    With `generated_limit`, the distribution is exactly the one that `unroll` samples from, given that many words
    and that temperature.
    """
    steps = (questions.lengths + 1).clamp(max=generated_limit or questions.ids.shape[1] + 1)
    previous = pad(questions.ids, (1, 0), value=START)
    following = pad(questions.ids, (0, 1)).scatter(1, questions.lengths[:, None], END)
    packed = pack_padded_sequence(torch.stack([previous, following], 2), steps.cpu(), True, enforce_sorted=False)
    assert packed.sorted_indices is not None
    sizes, context = packed.batch_sizes.tolist(), context.take(packed.sorted_indices)
    rows = torch.cat([torch.arange(size) for size in sizes]).to(steps.device)
    logits, _ = decoder.advance(packed.data[:, 0], sizes, context.first_state(), context, Layout(context, rows))
    if generated_limit:
        logits = _forbid(logits / temperature, first_words=sizes[0])
    losses = cross_entropy(logits, packed.data[:, 1], reduction="none", label_smoothing=smoothing)
    return -losses.new_zeros(len(steps)).index_add(0, packed.sorted_indices[rows], losses)


@contextmanager
def _generating(device: torch.device) -> Iterator[None]:
    """No gradients, and each weight cast once. The casts must not outlive this: they have no gradient either."""
    kind = device.type
    dtype, enabled = torch.get_autocast_dtype(kind), torch.is_autocast_enabled(kind)
    try:
        with torch.no_grad(), torch.autocast(kind, dtype, enabled, cache_enabled=True):
            yield
    finally:
        torch.clear_autocast_cache()


def _take(state: State, rows: Tensor) -> State:
    return state[0][rows], state[1][rows], state[2][rows], state[3][rows]


def _draw(logits: Tensor) -> Tensor:
    """One random number a row, where `multinomial` would draw one a word."""
    cumulative = logits.softmax(1).cumsum(1)
    threshold = (1 - torch.rand_like(cumulative[:, :1])) * cumulative[:, -1:]
    return torch.searchsorted(cumulative, threshold).squeeze(1)


def unroll(decoder: Decoder, context: Context, max_words: int, temperatures: Tensor) -> Questions:
    """One question a row: greedy where its temperature is 0, sampled elsewhere. Finished rows are dropped."""
    device = context.gates.device
    with _generating(device):
        live = torch.arange(len(context.gates), device=device)
        words = live.new_full((len(live), max_words), PAD)
        previous, ended = torch.full_like(live, START), torch.zeros_like(live, dtype=torch.bool)
        state, layout, sampling = context.first_state(), Layout(context, live), bool(temperatures.any())
        for step in range(max_words):
            logits, state = decoder.advance(previous, [len(live)], state, context, layout)
            logits = _forbid(logits, first_words=0 if step else len(live))
            previous = logits.argmax(1)
            if sampling:
                heat = temperatures[live]
                previous = previous.where(heat == 0, _draw(logits / heat.where(heat > 0, 1)[:, None]))
            words[live, step], ended = previous, ended | (previous == END)
            if (device.type == "cpu" or (step + 1) % _STEPS_BETWEEN_DEVICE_SYNCS == 0) and ended.any():
                (going,) = (~ended).nonzero(as_tuple=True)
                if not len(going):
                    break
                live, previous, ended, state = live[going], previous[going], ended[going], _take(state, going)
                layout = Layout(context, live)
    return Questions.up_to_end(words)


def beam_search(decoder: Decoder, context: Context, max_words: int, width: int, length_penalty: float) -> Questions:
    """The finished beam with the highest log P / length ** length_penalty. A beam that ends is not replaced."""
    count, device = len(context.gates), context.gates.device
    with _generating(device):
        owner = torch.arange(count, device=device)  # the row of each live beam
        place, room = torch.zeros_like(owner), torch.full_like(owner, width)
        words, scores = owner.new_full((count, 1), START), torch.zeros(count, device=device)
        best, best_scores = owner.new_full((count, max_words), PAD), torch.full_like(scores, -torch.inf)
        state, ranks = context.first_state(), torch.arange(width, device=device)
        for step in range(max_words):
            logits, state = decoder.advance(words[:, -1], [len(owner)], state, context, Layout(context, owner))
            logits = _forbid(logits, first_words=0 if step else count)
            options, choices = logits.log_softmax(1).topk(min(width, logits.shape[1]))
            table = options.new_full((count, width, options.shape[1]), -torch.inf)
            table[owner, place] = options + scores[:, None]
            beam_at = owner.new_zeros(count, width).index_put_((owner, place), torch.arange(len(owner), device=device))
            top, picks = table.flatten(1).topk(width)
            owner, place = (top.isfinite() & (ranks < room[:, None])).nonzero(as_tuple=True)
            scores, picks = top[owner, place], picks[owner, place]
            parents = beam_at[owner, picks // options.shape[1]]
            words = torch.cat([words[parents], choices[parents, picks % options.shape[1], None]], dim=1)

            ended = (words[:, -1] == END) | (step == max_words - 1)
            final = (scores / (step + 1) ** length_penalty).where(ended, -torch.inf)
            leader = best_scores.scatter_reduce(0, owner, final.to(best_scores.dtype), "amax")
            wins = ended & (final.to(leader.dtype) == leader[owner]) & (leader > best_scores)[owner]
            best[owner[wins], : step + 1], best_scores = words[wins, 1:], leader
            room = room.index_add(0, owner, -ended.long())
            (going,) = (~ended).nonzero(as_tuple=True)
            if not len(going):
                break
            owner, place, words, scores = owner[going], place[going], words[going], scores[going]
            state = _take(state, parents[going])
    return Questions.up_to_end(best)
