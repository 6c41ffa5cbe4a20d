"""The tensors that distinguish each pretrained network from its relatives.

Each has its shape in PyTorch's layout, or None if only another variant has it.
"""

type Signature = dict[str, tuple[int, ...] | None]

_VGG: Signature = {"features.0.weight": (64, 3, 3, 3), "features.2.weight": (64, 64, 3, 3)}
_RESNET: Signature = {"conv1.weight": (64, 3, 7, 7), "bn1.running_var": (64,)}
_INCEPTION: Signature = {
    "Conv2d_1a_3x3.conv.weight": (32, 3, 3, 3),
    "Mixed_7c.branch_pool.conv.weight": (192, 2048, 1, 1),
}
SIGNATURES: dict[str, Signature] = {
    "vgg16": _VGG | {"features.17.weight": (512, 256, 3, 3), "features.28.weight": (512, 512, 3, 3)},
    "vgg19": _VGG | {"features.16.weight": (256, 256, 3, 3), "features.34.weight": (512, 512, 3, 3)},
    "resnet18": _RESNET | {"layer4.1.conv2.weight": (512, 512, 3, 3), "layer1.2.conv1.weight": None},
    "resnet50": _RESNET
    | {"layer4.2.conv2.weight": (512, 512, 3, 3), "layer4.2.conv3.weight": (2048, 512, 1, 1)}
    | {"layer3.6.conv1.weight": None},
    "efficientnet-b0": {
        "conv_stem.weight": (32, 3, 3, 3),
        "conv_head.weight": (1280, 320, 1, 1),
        "blocks.0.0.se.conv_reduce.weight": (8, 32, 1, 1),
        "blocks.0.1.conv_dw.weight": None,
    },
    "dinov2-small": {"embeddings.cls_token": (1, 1, 384), "encoder.layer.11.mlp.fc2.weight": (384, 1536)}
    | {"embeddings.register_tokens": None},
    # The two Inceptions differ only in their class count.
    "inception-torchvision": _INCEPTION | {"fc.weight": (1000, 2048)},
    "inception-2015": _INCEPTION | {"fc.weight": (1008, 2048)},
}
