"""The image models of timm as backbones."""

from collections.abc import Sequence
from typing import Any

from mmengine.model import BaseModule, initialize
from torch import Tensor

from msyolo.errors import UserError
from msyolo.nn.depthwise import use_depthwise
from msyolo.registry import MODELS

from .choices import check_choices


@MODELS.register_module()
class TIMMBackbone(BaseModule):
    """One of timm's architectures, without its classifier.

    Building it opens nothing. Only `init_weights`, which training calls, fetches what `init_cfg` names.

    Args:
        model_name: An architecture from `timm.list_models()`, such as mobilenetv4_conv_small.
        in_channels: Image bands.
        out_indices: Which of its last four stages to return. In most models 0 to 3 are at strides 4 to 32.
        drop_path_rate: Stochastic depth.
        init_cfg: It applies to timm's model, whose tensors keep timm's names.
    """

    def __init__(
        self,
        model_name: str,
        in_channels: int = 3,
        out_indices: Sequence[int] = (1, 2, 3),
        drop_path_rate: float | None = None,
        init_cfg: Any = None,
    ) -> None:
        import timm  # it takes a second

        super().__init__(init_cfg)
        check_choices("out_indices", out_indices, range(4))
        # timm would take a hub address or a folder for a name, and open it.
        if model_name not in timm.list_models():
            raise UserError(
                f"model_name is {model_name!r:.80}, which is not one of timm.list_models(). Give the architecture "
                "alone, such as convnext_atto, and its weights as "
                "init_cfg=dict(type='msyolo.HubPretrained', repo='timm/convnext_atto.d2_in1k')."
            )
        self.model: Any = timm.create_model(
            model_name, in_chans=in_channels, num_classes=0, drop_path_rate=drop_path_rate
        )
        if not hasattr(self.model, "prune_intermediate_layers"):
            raise UserError(f"timm's {model_name} does not give its stages' maps. Choose another model_name.")
        self.indices = self.model.prune_intermediate_layers([index - 4 for index in out_indices], prune_norm=True)
        self.model_name = model_name
        use_depthwise(self.model)

    def init_weights(self) -> None:
        if self.init_cfg and not self.is_init:
            initialize(self.model, self.init_cfg)
        self._is_init = True

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        return tuple(
            self.model.forward_intermediates(x, indices=self.indices, stop_early=True, intermediates_only=True)
        )
