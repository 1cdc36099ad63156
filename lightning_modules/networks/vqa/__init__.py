"""VQA networks. Each is built from `(schema, hidden, dropout)`, and maps `(images, question)` to [B, A] logits."""

from collections.abc import Callable
from functools import partial

from torch import nn

from datamodules.schema import Schema
from lightning_modules.networks.vqa.ban import BilinearAttention
from lightning_modules.networks.vqa.butd import BottomUpTopDown
from lightning_modules.networks.vqa.grounded import Grounded
from lightning_modules.networks.vqa.no_image import NoImage
from lightning_modules.networks.vqa.resnet_gru import NearestWord, ResNetGru

NETWORKS: dict[str, Callable[[Schema, int, float], nn.Module]] = {
    "default": Grounded,
    "butd": BottomUpTopDown,
    "ban": BilinearAttention,
    "resnet-gru": ResNetGru,
    "resnet-gru-tuned": partial(ResNetGru, tuned=True),
    "nearest-word": NearestWord,
    "no-image": NoImage,
}
