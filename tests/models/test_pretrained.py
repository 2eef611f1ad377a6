import pytest
import torch
from mmdet.models import ResNet
from safetensors.torch import save_file
from torchvision.models import resnet18

from msyolo.errors import UserError


def start(depth, folder):
    backbone = ResNet(depth, init_cfg={"type": "msyolo.HubPretrained", "repo": str(folder)})
    backbone.init_weights()
    return backbone


def test_a_backbone_starts_as_torchvisions_network_or_not_at_all(tmp_path):
    with pytest.raises(UserError, match="holds no model"):
        start(18, tmp_path)
    source = resnet18().eval()
    save_file(source.state_dict(), tmp_path / "model.safetensors")
    backbone, image = start(18, tmp_path), torch.rand(1, 3, 32, 32)
    backbone.eval()
    torch.testing.assert_close(backbone(image)[-1], torch.nn.Sequential(*list(source.children())[:-2])(image))
    with pytest.raises(UserError, match=r"lacks \d+ tensors of ResNet"):
        start(34, tmp_path)
    with pytest.raises(UserError, match="another architecture: size mismatch for layer1"):
        start(50, tmp_path)


def test_a_failed_download_names_the_remedies(monkeypatch):
    def offline(*_):
        raise FileNotFoundError("no connection")

    monkeypatch.setattr("msyolo.models.pretrained.hf_hub_download", offline)
    with pytest.raises(UserError, match=r"(?s)no connection.*repo=FOLDER"):
        start(18, "someone/resnet18")
