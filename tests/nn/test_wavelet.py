import numpy as np
import pytest
import pywt
import torch

from msyolo.nn import BASES, WaveletTransform


def algorithm_1(image):
    channels, height, width = image.shape
    low, high = np.array([1, 1]) / np.sqrt(2), np.array([1, -1]) / np.sqrt(2)
    out = np.zeros((4 * channels, height // 2, width // 2))
    for c in range(channels):
        spec_l, spec_h = np.zeros((2, height // 2, width))
        for i in range(height // 2):
            for j in range(width):
                spec_l[i][j] = low[0] * image[c][2 * i][j] + low[1] * image[c][2 * i + 1][j]
                spec_h[i][j] = high[0] * image[c][2 * i][j] + high[1] * image[c][2 * i + 1][j]
        for i in range(height // 2):
            for j in range(width // 2):
                for band, (taps, spec) in enumerate([(low, spec_l), (high, spec_l), (low, spec_h), (high, spec_h)]):
                    out[4 * c + band][i][j] = taps[0] * spec[i][2 * j] + taps[1] * spec[i][2 * j + 1]
    return out


def test_haar_is_algorithm_1():
    x = torch.randn(1, 3, 6, 10, dtype=torch.float64)
    np.testing.assert_allclose(
        torch.stack(WaveletTransform()(x), 2).flatten(0, 2), algorithm_1(x[0].numpy()), atol=1e-12
    )


@pytest.mark.parametrize("basis", BASES)
def test_each_level_is_pywavelets_away_from_the_borders(basis):
    x = torch.randn(2, 2, 96, 112)
    ll = x.double().numpy()
    for bands in WaveletTransform(basis).decompose(x, 2):
        ll, (along_y, along_x, both) = pywt.dwt2(ll, basis, "periodization")
        for ours, theirs in zip(bands, (ll, along_x, along_y, both), strict=True):
            assert ours.shape == theirs.shape
            np.testing.assert_allclose(ours[..., 8:-8, 8:-8], theirs[..., 8:-8, 8:-8], atol=1e-5)


@pytest.mark.parametrize("basis", BASES)
def test_inverse_is_pywavelets_away_from_the_borders(basis):
    ll, lh, hl, hh = torch.randn(4, 1, 2, 24, 20)
    theirs = pywt.idwt2((ll.numpy(), (hl.numpy(), lh.numpy(), hh.numpy())), basis, "periodization")
    ours = WaveletTransform(basis).inverse((ll, lh, hl, hh), (48, 40))
    np.testing.assert_allclose(ours[..., 8:-8, 8:-8], theirs[..., 8:-8, 8:-8], atol=1e-5)


def round_trip(transform, x, levels):
    """The deepest level holds all of LL, so the others add none."""
    *finer, deepest = transform.decompose(x, levels)
    return transform.reconstruct([*((0 * ll, *details) for ll, *details in finer), deepest], x.shape[-2:])


@pytest.mark.parametrize("basis", BASES)
def test_two_levels_invert_on_an_odd_map(basis):
    x, transform = torch.randn(1, 2, 101, 103), WaveletTransform(basis)
    restored = round_trip(transform, x, 2)
    torch.testing.assert_close(restored[..., 45:-45, 45:-45], x[..., 45:-45, 45:-45], atol=1e-5, rtol=0)


@pytest.mark.parametrize("size", [(1, 1), (25, 25), (7, 18)])
@pytest.mark.parametrize("levels", [1, 6])
def test_haar_inverts_up_to_the_borders(size, levels):
    x, transform = torch.randn(2, 3, *size), WaveletTransform()
    torch.testing.assert_close(round_trip(transform, x, levels), x)


def test_filters_are_not_stored():
    assert not WaveletTransform("db4").state_dict()


def test_an_unknown_basis_is_named():
    with pytest.raises(ValueError, match=r"'db5'.*haar, db4"):
        WaveletTransform("db5")
