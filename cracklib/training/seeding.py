"""First weights that two different networks share, in the layers that they have in common.

Layers normally draw their weights one after another from one stream of random numbers, so adding a
layer changes every later one. Here the stream starts afresh for each weight, from its name.
"""

from collections.abc import Callable

import torch
from torch import nn
from torch.nn.modules.module import register_module_parameter_registration_hook as on_new_weight

from cracklib.models import unwrapped
from cracklib.training.identity import digest


def build_seeded[Network: nn.Module](
    build: Callable[[], Network], seed: int, by_layer: bool = False
) -> Network:
    """What `build` gives for this seed. The caller's own random numbers are left as they were."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        if not by_layer:
            return build()
        names = iter(_names_in_order_made(build))

        def reseed(*_: object) -> None:
            if name := next(names, None):
                torch.manual_seed(int(digest([f"{seed}/{name}".encode()]), 16))

        torch.manual_seed(seed)
        with on_new_weight(reseed):
            return build()


def _names_in_order_made(build: Callable[[], nn.Module]) -> list[str | None]:
    """A weight has its full name only once the network stands, so this takes a trial build.

    None is for a weight that was thrown away, or that is given to a second layer.
    """
    made: list[nn.Parameter] = []
    with on_new_weight(lambda _module, _name, weight: made.append(weight)):
        network = unwrapped(build())
    names = {weight: name for name, weight in network.named_parameters()}
    return [names.pop(weight, None) for weight in made]
