"""A detector with a YOLO head as one function of tensors."""

from typing import Any

from torch import Tensor, nn

from msyolo.models.batches import pixel_terms
from msyolo.nn.folding import fold
from msyolo.nn.stems import input_channels


class YOLOFunction(nn.Module):
    """Images (B, C, H, W) in [0, 1] and a threshold -> the boxes and scores of `YOLOHead.sparse_forward`.

    It holds a folded copy of the model, and does the normalising of the model's own preprocessor. A `dense` one gives
    the same result in shapes that do not depend on the image, as a GPU and edge runtimes need. The channels are
    red, green and blue, or else the model's bands in their order.
    """

    gain: Tensor
    offset: Tensor

    def __init__(self, model: Any, dense: bool = False) -> None:
        super().__init__()
        self.model, self.dense = fold(model, split=not dense), dense
        self.channels = input_channels(model)
        mean, std, self.takes_bgr, self.padding = pixel_terms(model.data_preprocessor, self.channels)
        self.normalises = bool(mean.any() or (std != 255).any())
        self.register_buffer("gain", (255 / std)[:, None, None])
        self.register_buffer("offset", (-mean / std)[:, None, None])
        self.eval()

    def normalise(self, images: Tensor) -> Tensor:
        images = images.flip(1) if self.takes_bgr else images
        return images * self.gain + self.offset if self.normalises else images

    def forward(self, images: Tensor, score_thr: Tensor) -> tuple[Tensor, Tensor]:
        head, maps = self.model.bbox_head, self.model.extract_feat(self.normalise(images))
        if not self.dense:
            return head.sparse_forward(maps, score_thr)
        boxes, scores = head.dense_forward(maps)
        return boxes * (scores.amax(2, keepdim=True) > score_thr), scores
