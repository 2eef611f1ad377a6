import numpy as np
import pywt
import torch
from torch import nn

from msyolo.analysis.explain import field_side, receptive_fields, subbands_figure, without_wavelets
from msyolo.nn import WTConv


class Backbone(nn.Sequential):
    def forward(self, x):
        return (super().forward(x),)


def test_two_levels_widen_a_3x3_field_to_12x12():
    backbone = Backbone(WTConv(3, kernel_size=3, levels=2))
    image = torch.rand(1, 3, 32, 32)
    plain = without_wavelets(backbone)
    for network, side in ((backbone, 12), (plain, 3)):
        fields = receptive_fields(network, image)
        assert [np.count_nonzero(field) for field in fields.values()] == [side**2] * 2


def test_the_side_of_a_field():
    field = np.zeros((40, 60))
    assert field_side(field) == 0
    field[10:17, 20:27], field[30, 50] = 1, 0.01
    assert field_side(field) == 7
    field[9:19, 19:29] += 0.5
    assert field_side(field) == 10


def test_the_panels_show_the_bands_that_they_name():
    grey = np.random.default_rng(0).integers(0, 256, (16, 24), np.uint8)
    figure = subbands_figure(np.dstack([grey] * 3), "haar")
    shown = {axes.get_title(): axes.images[0].get_array() for axes in figure.axes}
    bands = pywt.dwtn(grey.astype(float), "haar")  # a letter per axis, y then x: approximation or detail
    np.testing.assert_allclose(shown["Level 1, LH: change along x"], bands["ad"], atol=1e-3)
    np.testing.assert_allclose(shown["Level 1, HL: change along y"], bands["da"], atol=1e-3)
    np.testing.assert_allclose(shown["Level 2, LL: the local mean"], pywt.dwtn(bands["aa"], "haar")["aa"], atol=1e-3)
