"""The published layer sizes, and our fast forms of the layers against the plain ones."""

import numpy as np
import pytest
import torch
from scipy.spatial import Delaunay
from sklearn.metrics import roc_auc_score
from torch import nn
from torch_geometric.data import Data
from torch_geometric.nn import GCNConv
from torch_geometric.transforms import FaceToEdge

from mien.model.inputs.mesh import MeshInput
from mien.model.methods import recipe_of
from mien.training.corpus import LabelledScans
from mien.training.published.heads import head_for
from mien.training.published.mesh_gcn import MeshGcn
from mien.training.published.pointnet import PointNet, Pooled
from mien.training.published.variants import Variants


def widths(module):
    return [tuple(p.shape)[::-1] for p in module.parameters() if p.ndim == 2]


def test_mesh_gcn_has_the_published_layers():
    network = recipe_of("mesh-gcn")().network(fresh=True)
    convolutions = [(3, 16), (16, 32), (32, 64), (64, 94), (94, 256)]
    assert widths(network) == [*convolutions, (256, 128), (128, 128), (128, 128), (128, 128)]
    assert [norm.num_features for norm in network.norms] == [16, 32, 64, 94, 256]


def test_pointnet_has_the_published_layers():
    network = recipe_of("pointnet")().network(fresh=True)
    tail = [(64, 128), (128, 1024), (1024, 512), (512, 256)]
    assert widths(network.input_turn) == [(3, 64), *tail, (256, 9)]
    assert widths(network.feature_turn) == [(64, 64), *tail, (256, 4096)]
    own = [network.early, network.late, network.pooled, network.dense]
    assert widths(nn.ModuleList(own)) == [(3, 64), (64, 64), (64, 64), *tail]
    assert network.dense[1].p == 0.7


@pytest.mark.parametrize("recipe", ["resnet-photo", "resnet-depth"])
def test_resnet_is_resnet_34_without_its_classifier(recipe):
    config = recipe_of(recipe).read(None, ["input.source=raw"])
    network = config.network(fresh=False).eval()
    assert sum(p.numel() for p in network.parameters()) == 21_797_672 - 513_000
    assert network(torch.zeros(1, 224, 224, 3)).shape == (1, 512)


def test_the_heads_have_the_published_layers_and_ignore_order():
    assert widths(head_for("concat", 128)) == widths(head_for("difference", 128)) == [(256, 64), (64, 1)]
    assert widths(head_for("four-op", 256)) == [(4, 32), (32, 1), (256, 1)]
    a, b = torch.randn(2, 5, 128)
    for matcher in ("concat", "difference", "four-op"):
        head = head_for(matcher, 128)
        torch.testing.assert_close(head.odds(a, b), head.odds(b, a))


def test_the_four_operation_head_is_two_convolutions():
    head, (a, b) = head_for("four-op", 256), torch.randn(2, 5, 256)
    stacked = torch.stack([a * b, a + b, (a - b).abs(), (a - b) ** 2], dim=1)[:, None]
    filtered = nn.functional.conv2d(stacked, head.filters.weight[:, None, :, None], head.filters.bias).relu()
    mixed = nn.functional.conv2d(filtered, head.mix.weight[:, :, None, None], head.mix.bias)
    torch.testing.assert_close(head.odds(a / 16, b / 16), head.dense(mixed.flatten(1))[:, 0])


def test_the_mesh_network_is_pytorch_geometric_s_own():
    torch.manual_seed(0)
    network, points = MeshGcn(graph_norm=False, dropout=0).eval(), torch.rand(200, 3)
    triangles = Delaunay(points[:, :2]).simplices
    edges = FaceToEdge()(Data(pos=points, face=torch.from_numpy(triangles.T).long())).edge_index
    tensors = MeshInput(source="raw", scale=False).tensors((points.numpy(), triangles))
    values = points - points.mean(dim=0)
    for ours, norm in zip(network.convolutions, network.norms, strict=True):
        nn.init.normal_(norm.running_mean, std=0.1)
        nn.init.normal_(norm.weight)
        plain = GCNConv(ours.in_channels, ours.out_channels, bias=False)
        plain.load_state_dict(ours.state_dict())
        values = norm(plain(values, edges)).relu()
    expected = network.dense(network.per_vertex(values).relu().amax(dim=0, keepdim=True))
    torch.testing.assert_close(network.features(*map(torch.from_numpy, tensors)), expected)
    torch.testing.assert_close(network.batch_features([tensors, tensors]), expected.repeat(2, 1))


def test_the_pooled_layer_trains_as_the_plain_one_does():
    torch.manual_seed(0)
    layer, values = Pooled(8, 20), torch.rand(3, 50, 8, requires_grad=True)
    nn.init.normal_(layer.norm.weight)
    normed = nn.functional.batch_norm(
        layer.linear(values).flatten(0, 1), None, None, layer.norm.weight, layer.norm.bias, training=True
    )
    fast, plain = layer(values), normed.relu().view(3, 50, 20).amax(dim=1)
    torch.testing.assert_close(fast, plain, atol=1e-4, rtol=1e-4)
    inputs = [values, *layer.parameters()]
    for ours, theirs in zip(
        *(torch.autograd.grad(y.square().sum(), inputs) for y in (fast, plain)), strict=True
    ):
        torch.testing.assert_close(ours, theirs, atol=1e-2, rtol=1e-3)


def test_pointnet_ignores_order_and_penalises_a_skewed_transform():
    network, points = PointNet(0).eval(), torch.rand(2, 40, 3)
    torch.testing.assert_close(network(points), network(points.flip(1)))
    with torch.no_grad():
        network.feature_turn.matrix.bias.copy_(400 * torch.eye(64).flatten())  # Twice the identity.
    network.train()(points)
    assert network.penalty().item() == pytest.approx(0.001 * 64 * 3**2)


def test_type_i_and_type_ii_augmentation():
    rng = np.random.default_rng(0)
    sitters = LabelledScans(
        [rng.random((2000, 3), "f4") for _ in range(6)], np.array([0, 0, 0, 0, 1, 1]), np.zeros(6)
    )
    for per, expected in (("person", [6, 5, 5, 5, 11, 10]), ("scan", [21] * 6)):
        variants = Variants(sitters, recipe_of("pointnet").read(None, [f"augment.per={per}"]))
        seen = {pair for _ in range(600) for pair in zip(*variants.choose(rng, 2, 2)[1:], strict=True)}
        assert np.bincount([scan for scan, _ in seen]).tolist() == expected
    np.testing.assert_array_equal(variants.example(0, 1), variants.example(0, 1))
    assert not np.array_equal(variants.example(0, 1), variants.example(0, 2))


def test_adapting_the_photo_network_whitens_how_each_person_s_photos_differ():
    torch.manual_seed(0)
    config, rng = recipe_of("resnet-photo").read(None, ["encoder.weights=none"]), np.random.default_rng(0)
    network, people = config.network(fresh=True), np.arange(8).repeat(8)
    # People differ in a faint pattern, and each one's photos in their brightness.
    pictures = 128 + rng.normal(0, 12, (8, 32, 32, 3))[people] * rng.uniform(0.3, 3, (64, 1, 1, 1))
    examples = [(picture[None].astype("f4"),) for picture in pictures + rng.normal(0, 25, (64, 1, 1, 1))]

    def told_apart():
        with torch.no_grad():
            vectors = network.eval().standardise(network.batch_features(examples))
        return roc_auc_score((people[:, None] == people).ravel(), (vectors @ vectors.T).ravel())

    before = told_apart()
    config.adapt(network, examples, people)
    assert told_apart() > max(before + 0.1, 0.9)
