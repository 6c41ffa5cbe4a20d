"""The names of VGG's layers. It imports no framework, so that validation can use it."""

BLOCK_DEPTHS = {"vgg16": (2, 2, 3, 3, 3), "vgg19": (2, 2, 4, 4, 4)}


def list_layer_names(network: str) -> list[str]:
    depths = enumerate(BLOCK_DEPTHS[network], 1)
    return [f"conv{block}_{index}" for block, depth in depths for index in range(1, depth + 1)]


def check_layer(network: str, layer: str) -> None:
    if layer not in (names := list_layer_names(network)):
        raise ValueError(f"{network} has no {layer}. Its layers: {', '.join(names)}")


def count_poolings_before(layer: str) -> int:
    return int(layer[4]) - 1
