"""Starting weights from the Hugging Face hub."""

from pathlib import Path

from huggingface_hub import constants, hf_hub_download, try_to_load_from_cache
from mmengine.logging import print_log
from mmengine.model import update_init_info
from safetensors.torch import load_file
from torch import nn

from msyolo.errors import UserError
from msyolo.registry import WEIGHT_INITIALIZERS

_FILE = "model.safetensors"


@WEIGHT_INITIALIZERS.register_module()
class HubPretrained:
    """An `init_cfg` that fills a whole module from a model on the hub. What the module lacks, such as `fc`, is left.

    Args:
        repo: The model's name on the hub, or a folder that holds its model.safetensors.
    """

    def __init__(self, repo: str) -> None:
        self.repo = repo

    def __call__(self, module: nn.Module) -> None:
        weights = load_file(self._path())
        try:
            missing = module.load_state_dict(weights, strict=False).missing_keys
        except RuntimeError as error:
            raise UserError(f"{self.repo} is of another architecture: {str(error).splitlines()[1].strip()}") from None
        if missing:
            raise UserError(
                f"{self.repo} lacks {len(missing)} tensors of {type(module).__name__}, such as {missing[0]}."
            )
        for child in module.children():
            child.is_init = True  # type: ignore[assignment]  # or mmengine would go on to draw them afresh
        print_log(f"{type(module).__name__} starts from {self.repo}.", "current")
        if hasattr(module, "_params_init_info"):
            update_init_info(module, init_info=f"HubPretrained: {self.repo}")

    def _path(self) -> str | Path:
        if Path(self.repo).is_dir():
            if not Path(self.repo, _FILE).is_file():
                raise UserError(f"The folder {self.repo} holds no {_FILE} to start from.")
            return Path(self.repo, _FILE)
        constants.HF_HUB_DISABLE_TELEMETRY = True
        try:
            cached = try_to_load_from_cache(self.repo, _FILE)
            return cached if isinstance(cached, str) else hf_hub_download(self.repo, _FILE)
        except (OSError, ValueError) as error:
            raise UserError(
                f"The starting weights {self.repo} cannot be downloaded: {str(error).splitlines()[0]}\n"
                f"Put their {_FILE} in a folder and add --cfg-options model.backbone.init_cfg.repo=FOLDER, "
                "or start from scratch with model.backbone.init_cfg=None."
            ) from None
